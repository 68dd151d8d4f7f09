"""When a graph is worth its seconds of tracing and optimising. Until then, the same code runs op by op."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

# What running op by op adds, in seconds on a small machine, and the total at which a graph would have been as quick.
_A_CALL, _A_ROW, _A_PAIR = 0.04, 0.0004, 0.000004
PATIENCE = 1.5


class Patience:
    """Counts what running op by op has cost. It reads no clock, so the same requests always take the same way."""

    def __init__(self) -> None:
        self._spent = 0.0

    def lasts(self, rows: int, pairs: int) -> bool:
        """Whether a call that scores so many `pairs` still runs op by op."""
        self._spent += _A_CALL + rows * _A_ROW + pairs * _A_PAIR
        return self._spent <= PATIENCE


class SharedTrace:
    """A function that all graphs share one trace of. Outside a graph it runs op by op, and `traced` runs the trace."""

    def __init__(self, function: Callable[..., Any], specs: Sequence[Any]) -> None:
        self._function, self.traced = function, tf.function(function, input_signature=specs, autograph=False)

    def __call__(self, *arguments: Any) -> Any:
        return (self._function if tf.executing_eagerly() else self.traced)(*arguments)
