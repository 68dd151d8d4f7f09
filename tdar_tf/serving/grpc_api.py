"""The gRPC side of the embedded server."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor

import grpc
from google.protobuf.message import Message
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from tdar_tf.serving import service
from tdar_tf.serving.lanes import MAX_WAITING, SMALL_ROWS, SMALL_THREADS, Lanes, weigh
from tdar_tf.serving.refusal import MAX_REQUEST_BYTES, Refusal
from tdar_tf.serving.watcher import Watcher

# A call keeps its thread while it waits in a lane, so full lanes must leave some over.
PREDICT_THREADS = 2 * MAX_WAITING + SMALL_THREADS

Method = Callable[[Message, grpc.ServicerContext], Message]


def grpc_server(
    watcher: Watcher, lanes: Lanes, predicting: ThreadPoolExecutor, reporting: ThreadPoolExecutor
) -> grpc.Server:
    """Status and metadata have the `reporting` threads to themselves."""

    def predict(request: PredictRequest, context: grpc.ServicerContext) -> Message:
        rows = max((dim.size for each in request.inputs.values() for dim in each.tensor_shape.dim[:1]), default=0)
        weight = weigh(request.ByteSize(), rows)
        if weight <= SMALL_ROWS:  # It has a thread already, and another would only add to its time.
            return service.predict(watcher, request)
        answer = lanes.submit(weight, lambda: service.predict(watcher, request))
        if not context.add_callback(answer.cancel):
            answer.cancel()
        try:
            return answer.result()
        except CancelledError:
            raise Refusal("The client has gone.", grpc.StatusCode.CANCELLED) from None

    # The methods that are not set answer UNIMPLEMENTED.
    predictions = prediction_service_pb2_grpc.PredictionServiceServicer()
    predictions.Predict = _method(predict, predicting)
    predictions.GetModelMetadata = _method(lambda request, _: service.model_metadata(watcher, request), reporting)
    models = model_service_pb2_grpc.ModelServiceServicer()
    models.GetModelStatus = _method(lambda request, _: service.model_status(watcher, request), reporting)

    # By default gRPC shares a busy port with the process that holds it, and each then gets some of the requests.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_REQUEST_BYTES)]
    server = grpc.server(reporting, options=options)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(predictions, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(models, server)
    return server


def _method(answer: Method, threads: ThreadPoolExecutor) -> Method:
    def method(request: Message, context: grpc.ServicerContext) -> Message:
        try:
            return answer(request, context)
        except Refusal as refusal:
            context.abort(refusal.code, str(refusal))

    method.experimental_thread_pool = threads  # type: ignore[attr-defined]
    return method
