"""Warm-up records: the requests that a server replays before it serves a version, with the run's own answers."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf
from tensorflow.python.util import deprecation
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tdar_tf.export.tensors import predict_request, predict_response, to_arrays
from tdar_tf.retrieval.contract import Arrays

WARMUP_FILE = Path("assets.extra/tf_serving_warmup_requests")


class Call(NamedTuple):
    signature: str
    inputs: Arrays
    outputs: Arrays


def write_warmup(version: Path, calls: Iterable[Call]) -> None:
    with tf.io.TFRecordWriter(str(version / WARMUP_FILE)) as writer:
        for call in calls:
            # A server replays the records on the version that holds them, whatever model they name.
            request = predict_request("", call.signature, call.inputs)
            record = PredictionLog(predict_log={"request": request, "response": predict_response(call.outputs)})
            writer.write(record.SerializeToString())


def read_warmup(version: Path) -> list[Call]:
    """The recorded calls; none if the SavedModel has no warm-up file."""
    if not (version / WARMUP_FILE).exists():
        return []
    with deprecation.silence():  # Its successor, a dataset, starts the eager runtime, which a server has no use for.
        records = list(tf.compat.v1.io.tf_record_iterator(str(version / WARMUP_FILE)))
    logs = [PredictionLog.FromString(record).predict_log for record in records]
    return [
        Call(log.request.model_spec.signature_name, to_arrays(log.request.inputs), to_arrays(log.response.outputs))
        for log in logs
    ]
