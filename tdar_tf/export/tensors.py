"""NumPy arrays to and from the TensorProtos of TF Serving's protocol."""

from collections.abc import Mapping

import tensorflow as tf
from numpy.typing import ArrayLike
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from tdar_tf.retrieval.contract import Arrays

# TF Serving answers in these fields, never in `tensor_content`, and clients in other languages read them directly.
_FIELDS = {
    tf.string: "string_val",
    tf.float32: "float_val",
    tf.float64: "double_val",
    tf.int32: "int_val",
    tf.int64: "int64_val",
    tf.bool: "bool_val",
}
# Copying holds the GIL, and other requests run between two copies.
_VALUES_AT_ONCE = 10_000


def to_arrays(tensors: Mapping[str, TensorProto]) -> Arrays:
    return {name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}


def predict_request(model_name: str, signature: str, inputs: Mapping[str, ArrayLike]) -> PredictRequest:
    """Python's integers travel as int32, and its text as UTF-8."""
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    return PredictRequest(model_spec={"name": model_name, "signature_name": signature}, inputs=tensors)


def predict_response(outputs: Arrays) -> PredictResponse:
    response = PredictResponse()
    for name, array in outputs.items():
        tensor, dtype = response.outputs[name], tf.as_dtype(array.dtype)
        tensor.dtype = dtype.as_datatype_enum
        for size in array.shape:
            tensor.tensor_shape.dim.add(size=size)
        field, values = getattr(tensor, _FIELDS[dtype]), array.ravel()
        for start in range(0, len(values), _VALUES_AT_ONCE):
            field.extend(values[start : start + _VALUES_AT_ONCE].tolist())
    return response
