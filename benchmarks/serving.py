"""One user's top-10 from `tdar serve`, in a process of its own, over gRPC and REST on loopback.

To measure a model of your own: `python -m benchmarks.serving models/shop/1 [--requests N]`.
"""

import argparse
import itertools
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import grpc
import numpy as np
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from benchmarks.factors import factorise, indexed_recommender, interactions
from benchmarks.table import Row, print_cells, timed
from tdar_tf.export.saved_model import export_model
from tdar_tf.export.succession import exported_users
from tdar_tf.export.tensors import predict_request

REQUESTS = 50_000
LATENCY_REQUESTS = 5_000
CLIENTS = 4
VERSION_CHANGES = 3


def rows(data: Path | None) -> Iterator[Row]:
    liked = interactions(users=50_000, items=100_000, pairs=1_500_000)
    recommender, label = indexed_recommender(liked, *factorise(liked, 128))
    with tempfile.TemporaryDirectory() as base:
        yield from measure(export_model(recommender, base), f"inner product, {label}")


def measure(
    version: Path, label: str, requests: int = REQUESTS, targets: tuple[float, float] = (5, 15)
) -> Iterator[Row]:
    """Serves copies of a version, whose folder is left as it is. `targets` are the median and the tail, in ms."""
    users = exported_users(version).sample(5000, with_replacement=True, seed=0)
    asks = itertools.cycle([predict_request("tdar", "serving_default", {"user_id": [user]}) for user in users])
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        copies = [shutil.copytree(version, base / f"next-{number}") for number in range(VERSION_CHANGES)]
        shutil.copytree(version, base / "1")
        with _server(base) as (process_id, predict, rest_address):

            def ask(_: int = 0) -> tuple[float, int | None]:
                """The milliseconds taken and the version that answered, if any did."""
                request, started = next(asks), time.perf_counter()
                try:
                    answered_by = predict(request, timeout=30).model_spec.version.value
                except grpc.RpcError:
                    answered_by = None
                return (time.perf_counter() - started) * 1000, answered_by

            alone = [ask() for _ in range(200 + min(requests, LATENCY_REQUESTS))][200:]
            if any(number is None for _, number in alone):
                raise RuntimeError("A request failed with no version change.")
            median, tail = np.percentile([taken for taken, _ in alone], [50, 99])
            yield Row(f"one user's top-10 over gRPC, median; {label}", median, None, None, "ms", targets[0])
            yield Row("the same, 99th percentile", tail, None, None, "ms", targets[1])
            yield Row("the same over REST, median", _over_rest(rest_address, users[:500]), None, None, "ms", None)

            answers, memory = [], []
            with ThreadPoolExecutor(CLIENTS) as pool:
                for number, copy in enumerate([None, *copies], start=1):
                    if copy:
                        copy.rename(base / str(number))
                    answers += pool.map(ask, range(requests // (VERSION_CHANGES + 1)))
                    # A short run goes on until the new version has answered and the old one has had time to go.
                    deadline = time.monotonic() + 300
                    while {by for _, by in answers[-500:]} != {number} and time.monotonic() < deadline:
                        answers += pool.map(ask, range(100))
                    memory.append(_resident_megabytes(process_id))

    changes = len({by for _, by in answers} - {None}) - 1
    work = f"failed requests of {len(answers):,} from {CLIENTS} clients, across {changes} version changes"
    yield Row(work, sum(by is None for _, by in answers), None, None, "requests", 0)
    work = f"growth of the server's memory over them ({', '.join(f'{each:.0f}' for each in memory)} MB)"
    yield Row(work, 100 * (memory[-1] / memory[0] - 1), None, None, "%", 5)
    yield Row("the slowest of them", max(taken for taken, _ in answers), None, None, "ms", 100)


@contextmanager
def _server(base: Path) -> Iterator[tuple[int, grpc.UnaryUnaryMultiCallable, str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:  # A REST port of 0 would turn REST off.
        rest_port = free.getsockname()[1]
    command = [sys.executable, "-m", "tdar_tf.cli", "serve", str(base), "--port=0", f"--rest-api-port={rest_port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address, rest_address = re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline())
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                yield process.pid, PredictionServiceStub(channel).Predict, rest_address
        finally:
            process.terminate()


def _over_rest(address: str, users: Iterable[str]) -> float:
    """The median milliseconds, on one connection."""

    def ask(user: str) -> None:
        connection.request("POST", "/v1/models/tdar:predict", json.dumps({"instances": [user]}).encode())
        if "predictions" not in (answer := json.load(connection.getresponse())):
            raise RuntimeError(f"A request over REST failed: {answer}")

    with closing(HTTPConnection(address)) as connection:
        return 1000 * float(np.median([timed(partial(ask, user)) for user in users]))


def _resident_megabytes(process_id: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+) kB", Path(f"/proc/{process_id}/status").read_text())[0]) / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", type=Path, help="one exported version's folder")
    parser.add_argument("--requests", type=int, default=REQUESTS)
    arguments = parser.parse_args()
    for row in measure(arguments.version, str(arguments.version), arguments.requests):
        print_cells(row.cells())
