"""A SavedModel loaded as TF Serving loads it: into a session of its own.

It calls the bindings beneath `tf.compat.v1.saved_model.load` and `Session.run`. The first of those holds the GIL, and
so every request, while it imports the whole graph, and the second costs a small request as much as the model does.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError, Message
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.protobuf.config_pb2 import CallableOptions, ConfigProto
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, SignatureDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.client import pywrap_tf_session as native

from tdar_tf.errors import InputError
from tdar_tf.export.tensors import to_arrays
from tdar_tf.retrieval.contract import Arrays

_INIT_OP = "__saved_model_init_op"
_OPTIMISERS = ("pruning", "function", "constfold", "common_subgraph_elimination", "dependency")
_FILE_ERRORS = (tf.errors.NotFoundError, tf.errors.DataLossError, tf.errors.OutOfRangeError)


class _Prepared(NamedTuple):
    handle: int
    inputs: list[str]
    outputs: list[str]
    defaults: Arrays


class Servable:
    """Runs a version's signatures, from any thread. `close` frees its weights and tables.

    With `inline`, a call's ops run one after another on the caller's thread. That halves the time of a small request,
    and keeps it from queueing behind a large one's ops. Otherwise they are scheduled as TF Serving schedules them.
    """

    def __init__(self, version: Path, inline: bool = False) -> None:
        with reading("saved_model.pb"):
            model = SavedModel.FromString((version / "saved_model.pb").read_bytes())
            (meta_graph,) = (each for each in model.meta_graphs if each.meta_info_def.tags == [tf.saved_model.SERVING])
        # Copies, since a part of a message keeps the whole of it in memory.
        self.signatures: dict[str, SignatureDef] = {
            name: SignatureDef.FromString(signature.SerializeToString())
            for name, signature in meta_graph.signature_def.items()
        }
        self._prepared: dict[str, _Prepared] = {}
        self._graph = _import_graph(meta_graph.graph_def)
        options = native.TF_NewSessionOptions(config=_config(inline))
        self._session = native.TF_NewSession(self._graph, options)
        native.TF_DeleteSessionOptions(options)
        try:
            native.ExtendSession(self._session)
            self._initialise(meta_graph, version)
        except BaseException:
            self.close()
            raise

    def run(self, signature_name: str, inputs: Arrays) -> Arrays:
        """A signature's graph is optimised at its first call. No shape is checked but by the graph."""
        if signature_name not in self._prepared:
            signature = self.signatures[signature_name]
            feeds, fetches = sorted(signature.inputs), sorted(signature.outputs)
            handle = self._prepare(
                feed=[signature.inputs[name].name for name in feeds],
                fetch=[signature.outputs[name].name for name in fetches],
            )
            self._prepared[signature_name] = _Prepared(handle, feeds, fetches, to_arrays(signature.defaults))
        handle, feeds, fetches, defaults = self._prepared[signature_name]
        inputs = defaults | inputs
        values = native.TF_SessionRunCallable(self._session, handle, [inputs[name] for name in feeds], None)
        return {name: np.asarray(value) for name, value in zip(fetches, values, strict=True)}

    def close(self) -> None:
        native.TF_CloseSession(self._session)
        native.TF_DeleteSession(self._session)
        del self._session, self._graph

    def _initialise(self, meta_graph: MetaGraphDef, version: Path) -> None:
        assets = {each.tensor_info.name: version / "assets" / each.filename for each in meta_graph.asset_file_def}
        saver = meta_graph.saver_def
        with reading("variables/"):
            self._run_once(saver.restore_op_name, {saver.filename_tensor_name: version / "variables" / "variables"})
        with reading("assets/"):
            self._run_once(self.signatures[_INIT_OP].outputs[_INIT_OP].name, assets)

    def _run_once(self, op: str, paths: Mapping[str, Path]) -> None:
        handle = self._prepare(feed=paths.keys(), target=[op.partition(":")[0]])
        feeds = [np.array(os.fsencode(path), object) for path in paths.values()]
        native.TF_SessionRunCallable(self._session, handle, feeds, None)
        native.TF_SessionReleaseCallable(self._session, handle)

    def _prepare(self, **nodes: Iterable[str]) -> int:
        with _buffer(CallableOptions(**nodes)) as options:
            return native.TF_SessionMakeCallable(self._session, options)


@contextmanager
def reading(part: str | Path) -> Iterator[None]:
    """Names the part of a version that cannot be read, which TensorFlow's own errors leave to be guessed."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, DecodeError, *_FILE_ERRORS) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{part} is missing or damaged, as in a copy that has not finished: {cause}") from error


def _config(inline: bool) -> ConfigProto:
    config = ConfigProto(allow_soft_placement=True, gpu_options={"allow_growth": True})
    # The optimiser's other passes, and its second round, double the time to load and make no request quicker.
    config.graph_options.rewrite_options.optimizers.extend(_OPTIMISERS)
    config.graph_options.rewrite_options.meta_optimizer_iterations = 1
    if inline and not tf.config.get_visible_devices("GPU"):  # This executor takes a graph on one device.
        config.inter_op_parallelism_threads = -1
        config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"
        config.experimental.disable_functional_ops_lowering = True
    return config


def _import_graph(graph_def: GraphDef) -> Any:
    """Nearly all nodes are in functions. They go in last, as the import holds the GIL while it looks through them."""
    graph, options = native.PyGraph(), native.TF_NewImportGraphDefOptions()
    with _buffer(GraphDef(node=graph_def.node, versions=graph_def.versions)) as nodes:
        native.TF_DeleteImportGraphDefResults(native.TF_GraphImportGraphDefWithResults(graph, nodes, options))
    native.TF_DeleteImportGraphDefOptions(options)
    for function_def in graph_def.library.function:
        function = native.TF_FunctionImportFunctionDef(function_def.SerializeToString())
        native.TF_GraphCopyFunction(graph, function, None)
        native.TF_DeleteFunction(function)
    return graph


@contextmanager
def _buffer(message: Message) -> Iterator[Any]:
    buffer = native.TF_NewBufferFromString(message.SerializeToString())
    try:
        yield buffer
    finally:
        native.TF_DeleteBuffer(buffer)
