"""TF Serving's Predict, GetModelMetadata and GetModelStatus, shared by gRPC and REST."""

import math
from collections.abc import Collection

import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef, TensorInfo
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, GetModelStatusResponse
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from tdar_tf.export.tensors import predict_response, to_arrays
from tdar_tf.retrieval.contract import Arrays, refusal
from tdar_tf.serving.refusal import MAX_REQUEST_BYTES, Refusal
from tdar_tf.serving.watcher import Version, Watcher

DEFAULT_SIGNATURE: str = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY

# TensorFlow numbers its errors as gRPC does.
_STATUS_CODES = {code.value[0]: code for code in StatusCode}


def predict(watcher: Watcher, request: PredictRequest) -> PredictResponse:
    name = request.model_spec.signature_name or DEFAULT_SIGNATURE
    with watcher.use(request.model_spec) as version:
        signature = find_signature(version, name)
        check_names(request.inputs.keys(), signature, optional=signature.defaults.keys())
        wanted = list(request.output_filter) or list(signature.outputs)
        if len(set(wanted) & set(signature.outputs)) != len(wanted):
            raise Refusal(f"output_filter must name distinct outputs of {sorted(signature.outputs)}.")
        for input_name, tensor in request.inputs.items():
            _check_tensor(input_name, tensor, signature.inputs[input_name])
        try:
            inputs = to_arrays(request.inputs)
        except ValueError as error:
            raise Refusal(f"An input's values do not fit its shape: {error}") from error
        outputs = run(version, name, inputs)
    response = predict_response({output: outputs[output] for output in wanted})
    response.model_spec.name = request.model_spec.name
    response.model_spec.signature_name = name
    response.model_spec.version.value = version.number
    return response


def model_metadata(watcher: Watcher, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
    if set(request.metadata_field) != {"signature_def"}:
        raise Refusal('metadata_field must be ["signature_def"].')
    with watcher.use(request.model_spec) as version:
        spec = {"name": request.model_spec.name, "version": {"value": version.number}}
        response = GetModelMetadataResponse(model_spec=spec)
        response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=version.servable.signatures))
    return response


def model_status(watcher: Watcher, request: GetModelStatusRequest) -> GetModelStatusResponse:
    return GetModelStatusResponse(model_version_status=watcher.statuses(request.model_spec))


def find_signature(version: Version, name: str) -> SignatureDef:
    # The op that fills the lookup tables is listed among the signatures, but it takes no request.
    signatures = version.servable.signatures
    if name not in signatures or not signatures[name].inputs:
        known = ", ".join(sorted(key for key, signature in signatures.items() if signature.inputs))
        raise Refusal(
            f'Serving signature key "{name}" not found. The model has {known}.', StatusCode.FAILED_PRECONDITION
        )
    return signatures[name]


def check_names(given: Collection[str], signature: SignatureDef, optional: Collection[str] = ()) -> None:
    extra = sorted(set(given) - set(signature.inputs))
    missing = sorted(set(signature.inputs) - set(given) - set(optional))
    if extra or missing:
        raise Refusal(f"The inputs do not match the signature. Missing but required: {missing}. Sent extra: {extra}.")


def run(version: Version, signature_name: str, inputs: Arrays) -> Arrays:
    expected = version.servable.signatures[signature_name].inputs
    for name, array in inputs.items():
        shape = expected[name].tensor_shape
        sizes = [dimension.size for dimension in shape.dim]
        fits = len(sizes) == array.ndim and all(
            size in (-1, found) for size, found in zip(sizes, array.shape, strict=True)
        )
        if not (fits or shape.unknown_rank):
            raise Refusal(f"Input {name} must have the shape {tf.TensorShape(shape)}, but has {array.shape}.")
    try:
        return version.servable.run(signature_name, inputs)
    except tf.errors.OpError as error:
        raise Refusal(refusal(error.message), _STATUS_CODES[error.error_code]) from None


def _check_tensor(name: str, tensor: TensorProto, info: TensorInfo) -> None:
    dtype = tf.as_dtype(info.dtype)
    if tensor.dtype != info.dtype:
        raise Refusal(f"Input {name} must be of type {dtype.name}.")
    sizes = [dimension.size for dimension in tensor.tensor_shape.dim]
    if len(sizes) > 8 or min(sizes, default=0) < 0:
        raise Refusal(f"Input {name} must have a known shape of at most 8 dimensions.")
    # The last value of a TensorProto is repeated to fill its shape, so a few bytes can ask for gigabytes.
    repeats = math.prod(max(size, 1) for size in sizes) - len(tensor.string_val)
    value_bytes = dtype.size + (len(tensor.string_val[-1]) if tensor.string_val else 0)
    if repeats * value_bytes > MAX_REQUEST_BYTES:
        raise Refusal(f"Input {name}, of shape {sizes}, is over the limit of {MAX_REQUEST_BYTES} bytes.")
