"""A gRPC client for the embedded server and for TF Serving."""

from collections.abc import Callable, Mapping
from typing import Self

import grpc
from google.protobuf.message import Message
from numpy.typing import ArrayLike
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tdar_tf.errors import InputError
from tdar_tf.export.tensors import predict_request, to_arrays
from tdar_tf.retrieval.contract import Arrays, refusal

_ADVICE = {
    grpc.StatusCode.UNAVAILABLE: "No server answers at {address}. Start one with `tdar serve BASE`, or give its gRPC "
    "address as HOST:PORT.",
    grpc.StatusCode.DEADLINE_EXCEEDED: "The server at {address} did not answer in time.",
    grpc.StatusCode.NOT_FOUND: "The server at {address} has no such model or version. Check the model name.",
}


class Client:
    """Calls any signature of a served model. Whatever goes wrong is an `InputError` that says what.

    with Client("127.0.0.1:8500") as client:
        client.predict("serving_default", {"user_id": ["A2X9"]})["item_id"]
    """

    def __init__(self, address: str, model_name: str = "tdar", version: int | None = None, timeout: float = 30) -> None:
        self._address = address
        self._model_name = model_name
        self._version = version
        self._timeout = timeout
        # Users' ids go straight to the server, not through a web proxy that the environment names.
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        self._channel = grpc.insecure_channel(address, options)
        self._predictions = PredictionServiceStub(self._channel)

    def predict(self, signature: str, inputs: Mapping[str, ArrayLike]) -> Arrays:
        """The signature's outputs. Text comes back as UTF-8 bytes, as it does from TensorFlow."""
        request = predict_request(self._model_name, signature, inputs)
        return to_arrays(self._call(self._predictions.Predict, request).outputs)

    def signatures(self) -> dict[str, SignatureDef]:
        request = GetModelMetadataRequest(metadata_field=["signature_def"])
        packed = self._call(self._predictions.GetModelMetadata, request).metadata["signature_def"]
        listed = SignatureDefMap.FromString(packed.value).signature_def
        return {name: signature for name, signature in listed.items() if signature.inputs}

    def versions(self) -> dict[int, str]:
        """The state of each version that the server has seen, such as `{2: "AVAILABLE", 1: "END"}`."""
        response = self._call(ModelServiceStub(self._channel).GetModelStatus, GetModelStatusRequest())
        return {entry.version: ModelVersionStatus.State.Name(entry.state) for entry in response.model_version_status}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    def _call(self, method: Callable[..., Message], request: Message) -> Message:
        request.model_spec.name = self._model_name
        if self._version is not None:
            request.model_spec.version.value = self._version
        try:
            return method(request, timeout=self._timeout)
        except grpc.RpcError as error:
            advice = _ADVICE.get(error.code(), "The server at {address} refused the request.")
            raise InputError(f"{advice.format(address=self._address)} ({refusal(error.details())})") from error
