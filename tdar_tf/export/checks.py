"""What a written SavedModel must pass before it is published."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tdar_tf.errors import InputError
from tdar_tf.export.servable import Servable
from tdar_tf.export.tensors import predict_request, to_arrays
from tdar_tf.export.warmup import read_warmup
from tdar_tf.retrieval.contract import Arrays

_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
# Each session holds the weights, so a large model gets only one.
_RELOADED_BYTES = 1 << 29

Requests = list[tuple[str, Arrays]]


def check_weights(version: Path) -> None:
    """Reads the written file, and so sees every variable, those inside a user's own layer included."""
    weights = tf.train.load_checkpoint(str(version / "variables" / "variables"))
    for name, dtype in weights.get_variable_to_dtype_map().items():
        if dtype.is_floating and not np.isfinite(weights.get_tensor(name)).all():
            raise InputError(
                f"The weights {name.partition('/.')[0]} hold NaN or infinity, so nothing was exported. "
                "Train again with a lower learning rate."
            )


def check_ops(version: Path) -> None:
    """Refuses what would answer in this process and fail in stock TF Serving, which has no Python and no XLA."""
    (meta_graph,) = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs
    functions = meta_graph.graph_def.library.function
    if any(node.op in _PYTHON_OPS for function in functions for node in function.node_def):
        raise InputError("The model calls back into Python, which TF Serving cannot. Write it with TensorFlow's ops.")
    if any("_XlaMustCompile" in function.attr and function.attr["_XlaMustCompile"].b for function in functions):
        raise InputError("The model needs XLA, which is off in TF Serving. Remove jit_compile=True from its layers.")


@contextmanager
def checking_answers(version: Path, requests: Requests) -> Iterator[None]:
    """Loads the version afresh and asks it, while the block writes the run's own answers as the warm-up records.

    Optimising the graphs takes most of the time, and a session does one at a time, so each core gets a session.
    """
    widths = {name: len(inputs) for name, inputs in requests}
    # More inputs mean a larger graph, and the sessions end together if those go first.
    signatures = iter(sorted(widths, key=widths.__getitem__, reverse=True))
    size = sum(file.stat().st_size for file in (version / "variables").iterdir())
    sessions = max(min(os.cpu_count() or 1, len(widths), _RELOADED_BYTES // size), 1)

    def ask() -> dict[int, Arrays]:
        with closing(Servable(version)) as servable:
            return {
                place: servable.run(name, to_arrays(predict_request("", name, inputs).inputs))
                for signature in signatures
                for place, (name, inputs) in enumerate(requests)
                if name == signature
            }

    with ThreadPoolExecutor(sessions) as pool:
        asked = [pool.submit(ask) for _ in range(sessions)]
        yield
    answers = sorted(answer for each in asked for answer in each.result().items())
    for call, (_, answer) in zip(read_warmup(version), answers, strict=True):
        if wrong := differing_outputs(call.outputs, answer):
            raise InputError(
                f"The reloaded model does not answer as the run does ({call.signature}: {', '.join(wrong)}), "
                "so nothing was exported. Its scores must be finite, and the same each time."
            )


def differing_outputs(expected: Arrays, actual: Arrays) -> list[str]:
    """The outputs that differ by more than rounding, which can also swap two items whose scores all but tie."""
    return [name for name in sorted(expected | actual) if not _same(name, expected, actual)]


def _same(name: str, expected: Arrays, actual: Arrays) -> bool:
    if name not in expected or name not in actual or expected[name].shape != actual[name].shape:
        return False
    if expected[name].dtype.kind == "f":
        return bool(np.isfinite(actual[name]).all() and _close(actual[name], expected[name]).all())
    same = expected[name] == actual[name]
    if name == "item_id":
        scores = expected["score"].astype(np.float64)
        # The last item may have tied with the first one that was cut off.
        ties_next = _close(scores, np.append(scores[:, 1:], scores[:, -1:], axis=1))
        ties_previous = np.pad(ties_next[:, :-1], [(0, 0), (1, 0)])
        same |= ties_next | ties_previous
    return bool(same.all())


def _close(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isclose(first, second, rtol=1e-4, atol=1e-5)
