"""One user's top items, with only the stock stubs (tensorflow-serving-api): client.py USER [HOST:PORT]"""

import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

request = predict_pb2.PredictRequest(
    model_spec={"name": "tdar"}, inputs={"user_id": tf.make_tensor_proto([sys.argv[1]])}
)
with grpc.insecure_channel(sys.argv[2] if len(sys.argv) > 2 else "127.0.0.1:8500") as channel:
    outputs = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=10).outputs
for item, score in zip(outputs["item_id"].string_val, outputs["score"].float_val, strict=True):
    if item:
        print(f"{item.decode()!r}\t{score:.4f}")
