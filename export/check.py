"""Checks that an exported version answers as its run did, with no tdar_tf: only TensorFlow and the stock protos.

    python export/check.py models/shop/1          # in a session of whichever TensorFlow is installed
    python export/check.py models/shop/1 --cpp    # through TF Serving's C++ load path (needs g++ and Linux)

The requests and the expected answers are the version's own warm-up records.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

SOURCE = Path(__file__).resolve().with_name("load_check.cc")


def answers_in_python(version, requests):
    tf.config.experimental.enable_tensor_float_32_execution(False)  # A GPU would round more than the check allows.
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(version)).signature_def
        for request in requests:
            signature = signatures[request.model_spec.signature_name]
            feeds = {signature.inputs[name].name: tf.make_ndarray(value) for name, value in request.inputs.items()}
            yield session.run({name: info.name for name, info in signature.outputs.items()}, feeds)


def answers_in_cpp(version, requests):
    with tempfile.TemporaryDirectory() as scratch:
        calls = [Path(scratch, str(i), request.model_spec.signature_name) for i, request in enumerate(requests)]
        for call, request in zip(calls, requests, strict=True):
            (call / "inputs").mkdir(parents=True)
            for name, value in request.inputs.items():
                (call / "inputs" / name).write_bytes(value.SerializeToString())
        on_the_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
        if subprocess.run([build_program(), version, *calls], env=on_the_cpu).returncode:
            sys.exit("The C++ load path failed.")
        for call in calls:
            files = (call / "outputs").iterdir()
            yield {file.name: tf.make_ndarray(TensorProto.FromString(file.read_bytes())) for file in files}


def build_program():
    """Compiles against the installed wheel, once for each source and TensorFlow."""
    library = tf.sysconfig.get_lib()
    command = ["g++", "-DNDEBUG", "-w", *tf.sysconfig.get_compile_flags(), str(SOURCE), f"-L{library}"]
    command += [f"-Wl,-rpath,{library}", "-Wl,--no-as-needed"]
    command += ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    key = hashlib.sha256(repr((SOURCE.read_text(), command, tf.__version__)).encode()).hexdigest()[:16]
    program = SOURCE.with_name(".build_cache") / f"load_check-{key}"
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        unfinished = program.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-o", unfinished], check=True)
        unfinished.rename(program)
    return program


def agrees(name, response, actual):
    """Equal within rounding. Items may swap places only where their scores all but tie, as at the cut they might."""
    expected = tf.make_ndarray(response.outputs[name])
    if expected.shape != actual.shape:
        return False
    if expected.dtype.kind == "f":
        return np.allclose(actual, expected, rtol=1e-4, atol=1e-5)
    swaps = np.argwhere(expected != actual)
    if name != "item_id":
        return len(swaps) == 0
    scores = tf.make_ndarray(response.outputs["score"]).astype(np.float64)
    with_cut = np.hstack([scores, scores[:, -1:]])
    return all(np.isclose(with_cut[row], scores[row, rank], rtol=1e-4, atol=1e-5).sum() > 1 for row, rank in swaps)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version", type=Path, help="one version's folder, such as models/shop/1")
    parser.add_argument("--cpp", action="store_true", help="load and run it in C++")
    options = parser.parse_args(arguments)
    warmup = options.version / "assets.extra" / "tf_serving_warmup_requests"
    if not warmup.is_file():
        parser.error(f"{warmup} is missing. Give one version's folder, such as models/shop/1.")

    logs = [PredictionLog.FromString(record.numpy()).predict_log for record in tf.data.TFRecordDataset(str(warmup))]
    answers = (answers_in_cpp if options.cpp else answers_in_python)(options.version, [log.request for log in logs])
    (meta_graph,) = SavedModel.FromString((options.version / "saved_model.pb").read_bytes()).meta_graphs
    verdicts = {name: [] for name, signature in meta_graph.signature_def.items() if signature.inputs}
    for log, answer in zip(logs, answers, strict=True):
        same = all(name in answer and agrees(name, log.response, answer[name]) for name in log.response.outputs)
        verdicts[log.request.model_spec.signature_name].append(same)

    print(f"TensorFlow {tf.__version__}, {'C++' if options.cpp else 'Python'}")
    for name, same in sorted(verdicts.items()):
        print(f"{name}: {sum(same)} of {len(same)} answers agree")
    return 0 if all(same and all(same) for same in verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
