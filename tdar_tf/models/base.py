"""What all the models share: `compile`, `fit`, `evaluate` and saving."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import keras
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.layers.part import Configured
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.training.batches import BatchSource
from tdar_tf.training.loop import check_weights, epoch_reader, for_this_worker, train_epoch
from tdar_tf.training.row_adam import RowAdam
from tdar_tf.training.steps import StepRunner
from tdar_tf.training.strategy import agree

Validator = Callable[["Model"], dict[str, float]]


def descend(optimizer: keras.optimizers.Optimizer, gradients: Sequence[Any], weights: Sequence[keras.Variable]) -> None:
    """One update of the weights that have a gradient."""
    if pairs := [pair for pair in zip(gradients, weights, strict=True) if pair[0] is not None]:
        optimizer.apply_gradients(pairs)


class Model(Configured, keras.Model):
    """A Keras model that is built by its constructor, trains under any strategy, and gives a scorer.

    `train_step` returns scalar logs, each its replica's share of the global batch's mean (see `global_mean`).
    """

    def __init__(self) -> None:
        super().__init__()
        self.built = True

    def scorer(self, words: bool = True) -> Scorer:
        """A snapshot for the Recommender. Without `words` it only ranks known users, and is quicker to make."""
        raise NotImplementedError

    def compile(self, optimizer: Any = 0.01, steps_per_execution: int = 32, run_eagerly: bool = False) -> None:
        """`optimizer` is a learning rate for `RowAdam`, or any Keras optimizer or its name."""
        with self.distribute_strategy.scope():
            is_rate = isinstance(optimizer, int | float)
            self.optimizer = RowAdam(float(optimizer)) if is_rate else keras.optimizers.get(optimizer)
            self.optimizer.build(self._optimized_weights())
        self.steps_per_execution, self.run_eagerly, self.jit_compile = steps_per_execution, run_eagerly, False
        self.train_function: StepRunner | None = None
        self.compiled = True

    def _optimized_weights(self) -> list[keras.Variable]:
        return self.trainable_weights

    @property
    def optimizers(self) -> list[keras.optimizers.Optimizer]:
        return [self.optimizer]

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        optimizer = keras.optimizers.serialize(self.optimizer)
        return {"optimizer": optimizer, "steps_per_execution": self.steps_per_execution}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**config)

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            self.train_function = StepRunner(self.train_step, self.distribute_strategy, self.run_eagerly)

    def fit(
        self,
        x: BatchSource | tf.data.Dataset,
        *,
        epochs: int = 1,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_data: Validator | None = None,
        validation_freq: int = 1,
        steps_per_epoch: int | None = None,
        max_steps: int | None = None,
        initial_epoch: int = 0,
        verbose: int | str = "auto",
    ) -> keras.callbacks.History:
        """As in Keras, but for two arguments.

        Args:
            validation_data: a `Validation`, or any function from the model to metrics. They are logged with `val_`
                before their names.
            max_steps: a budget of steps over all epochs. The epoch in which it runs out is validated and is the last.

        Raises:
            DivergedError: if a loss or a weight becomes NaN or infinite. No callback sees that epoch.
        """
        if not self.compiled:
            raise InputError("Call compile() before fit().")
        if validation_data is not None and not callable(validation_data):
            raise InputError("validation_data must be a Validation(train, held_out), since models validate by ranking.")
        steps, batches_of = epoch_reader(x, steps_per_epoch)
        budget = epochs * steps if max_steps is None else min(max_steps, epochs * steps)
        epochs = -(-budget // steps)
        hooks = keras.callbacks.CallbackList(
            for_this_worker(callbacks or []),
            add_history=True,
            add_progbar=verbose != 0,
            model=self,
            verbose=verbose,
            epochs=epochs,
            steps=steps,
        )
        self.make_train_function()
        # A callback that restores a backup sets `_initial_epoch`.
        self.stop_training, self._initial_epoch = False, None
        hooks.on_train_begin()
        logs: dict[str, float] = {}
        for epoch in range(self._initial_epoch or initial_epoch, epochs):
            if self.stop_training:
                break
            hooks.on_epoch_begin(epoch)
            logs = dict(train_epoch(self, islice(batches_of(epoch), budget - epoch * steps), hooks))
            check_weights(self)
            if validation_data is not None and (epoch + 1) % validation_freq == 0:
                logs |= {f"val_{name}": value for name, value in self.evaluate(validation_data).items()}
            hooks.on_epoch_end(epoch, logs)
        self.optimizer.finalize_variable_values(self._optimized_weights())
        hooks.on_train_end(logs)
        return self.history

    def evaluate(self, x: Validator) -> dict[str, float]:
        """The metrics of a `Validation`. All workers get the same figures, so that they stop together."""
        metrics = x(self)
        return dict(zip(metrics, agree(self.distribute_strategy, list(metrics.values())), strict=True))
