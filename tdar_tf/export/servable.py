"""A SavedModel loaded as TF Serving loads it: into a session of its own."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow.python.util import deprecation

from tdar_tf.export.tensors import to_arrays
from tdar_tf.retrieval.contract import Arrays


class Servable:
    """Runs a version's signatures, from any thread. `close` frees its weights and tables."""

    def __init__(self, version: Path) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with deprecation.silence(), self._session.graph.as_default():
                meta_graph = tf.compat.v1.saved_model.load(self._session, [tf.saved_model.SERVING], str(version))
        except BaseException:
            self.close()
            raise
        # Copies, since a part of a message keeps the whole of it in memory.
        self.signatures: dict[str, SignatureDef] = {
            name: SignatureDef.FromString(signature.SerializeToString())
            for name, signature in meta_graph.signature_def.items()
        }

    def run(self, signature_name: str, inputs: Arrays) -> Arrays:
        signature = self.signatures[signature_name]
        inputs = to_arrays(signature.defaults) | inputs
        feeds = {info.name: inputs[name] for name, info in signature.inputs.items()}
        values = self._session.run([info.name for info in signature.outputs.values()], feeds)
        return {
            name: np.asarray(value, tf.as_dtype(info.dtype).as_numpy_dtype)
            for (name, info), value in zip(signature.outputs.items(), values, strict=True)
        }

    def close(self) -> None:
        self._session.close()
        del self._session  # A closed session keeps its variables until it is deleted.
