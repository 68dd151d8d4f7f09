"""The gRPC side of the embedded server."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.message import Message
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from tdar_tf.serving import service
from tdar_tf.serving.refusal import MAX_REQUEST_BYTES, Refusal
from tdar_tf.serving.watcher import Watcher


def grpc_server(watcher: Watcher, workers: ThreadPoolExecutor) -> grpc.Server:
    # By default gRPC shares a busy port with the process that holds it, and each then gets some of the requests.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_REQUEST_BYTES)]
    server = grpc.server(workers, options=options)
    servicer = _Servicer(watcher)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, server)
    return server


class _Servicer(prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer):
    """The methods that are not here answer UNIMPLEMENTED."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def Predict(self, request: Message, context: grpc.ServicerContext) -> Message:
        return self._answer(service.predict, request, context)

    def GetModelMetadata(self, request: Message, context: grpc.ServicerContext) -> Message:
        return self._answer(service.model_metadata, request, context)

    def GetModelStatus(self, request: Message, context: grpc.ServicerContext) -> Message:
        return self._answer(service.model_status, request, context)

    def _answer(
        self, method: Callable[[Watcher, Message], Message], request: Message, context: grpc.ServicerContext
    ) -> Message:
        try:
            return method(self._watcher, request)
        except Refusal as refusal:
            context.abort(refusal.code, str(refusal))
