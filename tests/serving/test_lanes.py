"""Large requests hold up nothing but each other, and those whose client has gone are never run."""

import http.client
import json
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tdar_tf.export.servable import Servable
from tdar_tf.export.tensors import predict_request
from tdar_tf.serving import grpc_api, lanes
from tdar_tf.serving.client import Client
from tdar_tf.serving.server import serve
from tests.serving.calls import open_channel, rest, wait_until
from tests.serving.toy import save_toy

MODEL = "/v1/models/tdar"
LARGE = [1.0] * (lanes.MEDIUM_ROWS + 1)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_toy(tmp_path_factory.mktemp("toy"), 2).parent


@pytest.fixture
def busy(base, monkeypatch):
    """A server with one thread for large requests, whose model holds any request with a 1 in it until `release`."""
    release, held, submitted = threading.Event(), [], []
    run, submit = Servable.run, lanes.Lanes.submit

    def hold(servable, signature, inputs):
        if 1 in inputs.get("x", ()) or 1 in inputs.get("number", ()):
            held.append(inputs)
            release.wait(60)
        return run(servable, signature, inputs)

    monkeypatch.setattr(Servable, "run", hold)
    monkeypatch.setattr(lanes, "_CORES", 2)
    monkeypatch.setattr(lanes.Lanes, "submit", lambda *each: submitted.append(future := submit(*each)) or future)
    with ExitStack() as stack:
        server = stack.enter_context(serve(base, poll_seconds=0))
        stub = PredictionServiceStub(stack.enter_context(open_channel(server.address)))
        stack.callback(release.set)

        def over_grpc(signature="serving_default", **inputs):
            call = stub.Predict.future(predict_request("tdar", signature, inputs))
            stack.callback(call.cancel)
            return call

        def over_rest(**inputs):
            connection = http.client.HTTPConnection(server.rest_address)
            stack.callback(connection.close)
            connection.request("POST", f"{MODEL}:predict", json.dumps({"inputs": inputs}))
            return connection

        client = stack.enter_context(Client(server.address))
        yield SimpleNamespace(
            address=server.rest_address,
            client=client,
            over_grpc=over_grpc,
            over_rest=over_rest,
            release=release,
            held=held,
            submitted=submitted,
        )


def status_answers(busy):
    over_rest = [rest(busy.address, path)[0] for path in (MODEL, f"{MODEL}/metadata")]
    return (busy.client.versions(), "echo" in busy.client.signatures(), over_rest) == (
        {2: "AVAILABLE"},
        True,
        [200] * 2,
    )


def test_smaller_requests_and_status_pass_a_full_lane_which_refuses_more(busy):
    calls = [busy.over_grpc(x=LARGE) for _ in range(lanes.MAX_WAITING)]
    wait_until(lambda: len(busy.submitted) == len(calls))
    assert busy.over_grpc(x=LARGE).code() == grpc.StatusCode.UNAVAILABLE
    assert rest(busy.address, f"{MODEL}:predict", {"inputs": LARGE})[0] == 503
    long_text = busy.over_grpc("echo", text=["x" * lanes.ROW_BYTES * len(LARGE)], number=[1])
    assert long_text.code() == grpc.StatusCode.UNAVAILABLE

    assert status_answers(busy)
    for rows in (1, lanes.MEDIUM_ROWS):
        assert busy.client.predict("serving_default", {"x": [3.0] * rows})["y"].tolist() == [6] * rows
        assert rest(busy.address, f"{MODEL}:predict", {"inputs": [3] * rows}) == (200, {"outputs": [6] * rows})
    assert len(busy.held) == 1
    busy.release.set()
    assert {call.code() for call in calls} == {grpc.StatusCode.OK}


def test_status_answers_while_every_thread_for_predictions_is_taken(busy):
    for _ in range(grpc_api.PREDICT_THREADS):
        busy.over_grpc(x=[1.0])
    for _ in range(lanes.SMALL_THREADS):
        busy.over_rest(x=[1.0])
    wait_until(lambda: len(busy.held) == grpc_api.PREDICT_THREADS + lanes.SMALL_THREADS)
    assert status_answers(busy)


def test_requests_whose_clients_have_gone_are_dropped(busy):
    first = busy.over_grpc(x=LARGE)
    wait_until(lambda: busy.held)
    leaves = [busy.over_grpc(x=LARGE).cancel for _ in range(3)] + [busy.over_rest(x=LARGE).close for _ in range(3)]
    wait_until(lambda: len(busy.submitted) == 1 + len(leaves))
    for leave in leaves:
        leave()
    wait_until(lambda: sum(future.cancelled() for future in busy.submitted) == len(leaves))
    busy.release.set()
    assert (first.code(), busy.over_grpc(x=LARGE).code(), len(busy.held)) == (grpc.StatusCode.OK,) * 2 + (2,)
