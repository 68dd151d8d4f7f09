"""The embedded server's own duties: versions, ports, limits and draining."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tdar_tf.errors import InputError
from tdar_tf.export.servable import Servable
from tdar_tf.export.versions import MANIFEST_FILE, write_manifest
from tdar_tf.export.warmup import Call, write_warmup
from tdar_tf.serving.client import Client
from tdar_tf.serving.refusal import MAX_REQUEST_BYTES
from tdar_tf.serving.server import serve
from tdar_tf.serving.watcher import Watcher
from tests.serving.calls import is_closed, open_channel, refused, rest, wait_until
from tests.serving.toy import save_toy

PREDICT = "/v1/models/tdar:predict"
HALF_COPIED = "is missing or damaged, as in a copy that has not finished"


@pytest.fixture(scope="module")
def toy_base(tmp_path_factory):
    return save_toy(tmp_path_factory.mktemp("toy"), 2).parent


@pytest.fixture(scope="module")
def server(toy_base):
    with serve(toy_base) as addresses:
        yield addresses


@pytest.fixture
def watched(tmp_path):
    """A client of a server that watches `tmp_path`, which holds version 1."""
    save_toy(tmp_path, 1)
    with serve(tmp_path, poll_seconds=0.02) as addresses, Client(addresses.address) as client:
        yield client


@pytest.fixture
def held(monkeypatch):
    """Holds every request inside the model until `release` is set."""
    entered, release, run = threading.Semaphore(0), threading.Event(), Servable.run

    def run_when_released(*arguments):
        entered.release()
        release.wait(60)
        return run(*arguments)

    monkeypatch.setattr(Servable, "run", run_when_released)
    yield entered, release
    release.set()


def factor(client):
    return client.predict("serving_default", {"x": [1.0]})["y"][0]


def test_no_request_fails_while_versions_change(watched, tmp_path):
    def ask_until_the_last():
        answers = [factor(watched)]
        wait_until(lambda: answers.extend(factor(watched) for _ in range(20)) or answers[-1] == 4)
        return answers

    with ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(ask_until_the_last) for _ in range(3)]
        for number in (2, 3, 4):
            save_toy(tmp_path, number)
            wait_until(lambda number=number: factor(watched) == number)
    for asker in askers:
        assert asker.result() == sorted(asker.result())
    assert watched.versions() == {4: "AVAILABLE", 3: "END", 2: "END", 1: "END"}


def test_a_request_finishes_on_the_version_it_started_on(watched, tmp_path, held):
    entered, release = held
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(factor, watched)
        assert entered.acquire(timeout=60)
        save_toy(tmp_path, 2)
        wait_until(lambda: watched.versions().get(2) == "AVAILABLE")
        release.set()
    assert (answer.result(), factor(watched)) == (1, 2)


def truncate(file):
    file.write_bytes(file.read_bytes()[:20])


def write_later_format(version):
    write_manifest(version, {"format": 99})


def write_half_manifest(version):
    write_manifest(version, {"k": 10})
    truncate(version / MANIFEST_FILE)


def write_bad_warmup(version):
    (version / "assets.extra").mkdir()
    (version / "assets.extra/tf_serving_warmup_requests").write_bytes(b"not a record at all")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda version: truncate(version / "saved_model.pb"), f"saved_model.pb {HALF_COPIED}"),
        (lambda version: (version / "saved_model.pb").write_bytes(b""), f"saved_model.pb {HALF_COPIED}"),
        (lambda version: (version / "saved_model.pb").unlink(), f"saved_model.pb {HALF_COPIED}"),
        (lambda version: truncate(next(version.glob("variables/*.data*"))), f"variables/ {HALF_COPIED}"),
        (lambda version: truncate(version / "variables/variables.index"), f"variables/ {HALF_COPIED}"),
        (lambda version: shutil.rmtree(version / "variables"), f"variables/ {HALF_COPIED}"),
        (write_half_manifest, f"assets.extra/tdar.json {HALF_COPIED}"),
        (write_bad_warmup, f"assets.extra/tf_serving_warmup_requests {HALF_COPIED}"),
        (write_later_format, "it has export format 99"),
    ],
)
def test_a_broken_version_names_the_cause_and_leaves_the_old_one_serving_until_it_is_mended(
    watched, tmp_path, tmp_path_factory, caplog, damage, cause
):
    good = save_toy(tmp_path_factory.mktemp("good"), 2)
    damage(shutil.copytree(good, tmp_path / "new"))
    (tmp_path / "new").rename(tmp_path / "2")
    wait_until(lambda: 2 in watched.versions())
    assert (watched.versions(), factor(watched)) == ({2: "END", 1: "AVAILABLE"}, 1)
    wait_until(lambda: "cannot be loaded" in caplog.text)
    assert f"Version 2 cannot be loaded: {cause}" in caplog.text

    shutil.rmtree(tmp_path / "2" / MANIFEST_FILE.parent, ignore_errors=True)
    shutil.copytree(good, tmp_path / "2", dirs_exist_ok=True)
    wait_until(lambda: factor(watched) == 2)


def test_damage_to_the_loaded_versions_files_does_not_roll_back(tmp_path):
    save_toy(tmp_path, 1)
    loaded = save_toy(tmp_path, 2)
    watcher = Watcher(tmp_path, "tdar")
    truncate(loaded / "saved_model.pb")
    watcher.poll()
    (status,) = watcher.statuses(ModelSpec(name="tdar"))
    assert (status.version, status.state) == (2, status.AVAILABLE)


def test_withdrawing_a_version_rolls_back_and_restoring_it_rolls_forward(watched, tmp_path):
    save_toy(tmp_path, 2)
    wait_until(lambda: factor(watched) == 2)
    (tmp_path / "2").rename(tmp_path / "2.withdrawn")
    wait_until(lambda: factor(watched) == 1)
    assert watched.versions() == {2: "END", 1: "AVAILABLE"}
    (tmp_path / "2.withdrawn").rename(tmp_path / "2")
    wait_until(lambda: factor(watched) == 2)


def test_the_loaded_version_outlives_its_folder_and_gives_way_to_another_of_its_number(watched, tmp_path, caplog):
    shutil.rmtree(tmp_path)
    wait_until(lambda: "Cannot read" in caplog.text)
    assert factor(watched) == 1
    save_toy(tmp_path, 1, factor=5)
    wait_until(lambda: factor(watched) == 5)


def test_it_starts_on_the_newest_version_that_loads_and_reports_the_broken_one(tmp_path):
    save_toy(tmp_path, 9)
    write_later_format(save_toy(tmp_path, 10))
    with serve(tmp_path, poll_seconds=0) as addresses:
        assert rest(addresses.rest_address, PREDICT, {"instances": [1]}) == (200, {"predictions": [9]})
        (broken,) = rest(addresses.rest_address, "/v1/models/tdar/versions/10")[1]["model_version_status"]
    assert "format 99" in broken["status"]["error_message"]


@pytest.mark.parametrize("warm_up", [True, False])
def test_a_version_is_warmed_up_unless_that_is_turned_off(warm_up, tmp_path, monkeypatch):
    (save_toy(tmp_path, 2) / "assets.extra").mkdir()
    write_warmup(tmp_path / "2", [Call("serving_default", {"x": np.ones(1, np.float32)}, {})])
    asked, run = [], Servable.run
    monkeypatch.setattr(Servable, "run", lambda *given: asked.append(given) or run(*given))
    with serve(tmp_path, warm_up=warm_up) as addresses:
        assert bool(asked) == warm_up
        assert rest(addresses.rest_address, PREDICT, {"instances": [1]}) == (200, {"predictions": [2]})


def test_a_base_with_nothing_to_serve_is_refused(tmp_path, toy_base):
    (tmp_path / "broken" / "1").mkdir(parents=True)
    for base, message in [
        (tmp_path / "absent", "holds no exported model"),
        (toy_base / "2", "Give the folder above it"),
        (tmp_path / "broken", "No version in .* can be loaded"),
    ]:
        with pytest.raises(InputError, match=message), serve(base):
            pass


def test_it_listens_on_loopback_only_and_rest_can_be_off(server, toy_base):
    assert server.address.startswith("127.0.0.1:")
    assert server.rest_address.startswith("127.0.0.1:")
    with serve(toy_base, rest_api_port=0) as addresses:
        assert addresses.rest_address is None


@pytest.mark.parametrize("option", ["port", "rest_api_port"])
def test_a_port_in_use_is_refused_even_if_its_holder_would_share_it(toy_base, server, option):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        for port in (holder.getsockname()[1], int(server.address.rpartition(":")[2])):
            with pytest.raises(InputError, match=f"port {port}: .*in use"), serve(toy_base, **{option: port}):
                pass


def test_no_later_server_can_share_the_grpc_port(server):
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", int(server.address.rpartition(":")[2])), reuse_port=True)


def test_rest_on_loopback_refuses_another_sites_name(server):
    assert rest(server.rest_address, "/v1/models/tdar", headers={"Host": "localhost.example"})[0] == 403
    assert rest(server.rest_address, "/v1/models/tdar", headers={"Host": "localhost:8501"})[0] == 200


def test_too_many_bytes_are_refused(server):
    with Client(server.address) as client, pytest.raises(InputError, match=str(MAX_REQUEST_BYTES)):
        client.predict("echo", {"text": [b"x" * MAX_REQUEST_BYTES]})
    status, body = rest(server.rest_address, PREDICT, b" " * (MAX_REQUEST_BYTES + 1))
    assert (status, str(MAX_REQUEST_BYTES) in body["error"]) == (413, True)


@pytest.mark.parametrize(
    ("sizes", "values"),
    [
        ([10**12], [b"x"]),
        ([10**4], [b"x" * 10**6]),
        ([-1], [b"x"]),
        ([1] * 99, [b"x"]),
        ([1], [b"x", b"y"]),
        ([], [b"x"]),
    ],
)
def test_a_tensor_with_an_impossible_shape_is_refused_before_it_is_built(server, sizes, values):
    shape = {"dim": [{"size": size} for size in sizes]}
    text = {"dtype": tf.string.as_datatype_enum, "tensor_shape": shape, "string_val": values}
    request = PredictRequest(model_spec={"name": "tdar", "signature_name": "echo"}, inputs={"text": text})
    with open_channel(server.address) as channel:
        assert refused(PredictionServiceStub(channel).Predict, request).code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    "inputs",
    [
        '{"text": ["a"], "number": [true]}',
        '{"text": ["a"], "number": [1.5]}',
        '{"text": ["a"], "number": [99999999999]}',
        '{"text": [null], "number": [1]}',
        '{"text": ["\\ud800"], "number": [1]}',
        '{"text": [{"b64": "!"}], "number": [1]}',
        '{"text": [["a"], []], "number": [1]}',
        "[" * 100_000,
    ],
    ids=lambda inputs: inputs[:40],
)
def test_json_that_is_no_tensor_is_refused(server, inputs):
    status, body = rest(server.rest_address, PREDICT, f'{{"signature_name": "echo", "inputs": {inputs}}}'.encode())
    assert (status, list(body)) == (400, ["error"])


def test_rest_names_no_lone_output_and_writes_bytes_as_base64(server):
    assert rest(server.rest_address, PREDICT, {"inputs": [1, 2.5]}) == (200, {"outputs": [2, 5]})
    body = {"signature_name": "echo", "instances": [{"text": "é", "number": 1}]}
    row = {"text": "é", "text_bytes": {"b64": "w6k="}, "number": 1}
    assert rest(server.rest_address, PREDICT, body) == (200, {"predictions": [row]})


def test_grpc_fills_in_defaults_and_rest_does_not(server):
    with Client(server.address) as client:
        assert client.predict("echo", {"text": ["a"]})["number"].tolist() == [7]
    assert rest(server.rest_address, PREDICT, {"signature_name": "echo", "inputs": {"text": ["a"]}})[0] == 400


def test_stopping_refuses_new_requests_and_finishes_those_in_flight(toy_base, held):
    entered, release = held
    running = ExitStack()
    addresses = running.enter_context(serve(toy_base))
    with Client(addresses.address) as client, ThreadPoolExecutor(3) as pool:
        over_grpc = pool.submit(factor, client)
        over_rest = pool.submit(rest, addresses.rest_address, PREDICT, {"inputs": [1]})
        assert [entered.acquire(timeout=60), entered.acquire(timeout=60)] == [True, True]
        stopped = pool.submit(running.close)
        wait_until(lambda: is_closed(addresses.address) and is_closed(addresses.rest_address))
        assert not stopped.done()
        release.set()
    assert (over_grpc.result(), over_rest.result(), stopped.result()) == (2, (200, {"outputs": [2]}), None)


def test_zero_rows_get_an_empty_answer(server):
    with Client(server.address) as client:
        assert client.predict("serving_default", {"x": np.zeros(0, np.float32)})["y"].shape == (0,)
    assert rest(server.rest_address, PREDICT, {"inputs": []}) == (200, {"outputs": []})


def test_a_model_with_a_lookup_table_in_a_file_is_served(tmp_path):
    (tmp_path / "words.txt").write_text("amp\nblues\n")
    model = tf.Module()
    lines = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    model.table = tf.lookup.StaticHashTable(lines, -1)
    find = tf.function(lambda word: {"line": model.table.lookup(word)}, autograph=False)
    signature = find.get_concrete_function(tf.TensorSpec([None], tf.string))
    tf.saved_model.save(model, str(tmp_path / "1"), signatures=signature)
    (tmp_path / "words.txt").unlink()
    with serve(tmp_path, poll_seconds=0) as addresses:
        assert rest(addresses.rest_address, PREDICT, {"inputs": ["blues", "jazz"]}) == (200, {"outputs": [1, -1]})


def test_the_client_says_what_is_wrong(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{unused.getsockname()[1]}"
        for client, signature, message in [
            (Client(nobody), "serving_default", f"No server answers at {nobody}"),
            (Client(server.address, model_name="shop"), "serving_default", r"no such model.*Latest\(shop\)"),
            (Client(server.address, version=7), "serving_default", r"no such model or version.*tdar, 7"),
            (Client(server.address), "x" * 100_000, "refused the request.*signature"),
            (Client(server.address), "echo", r"Missing but required: \['text'\]. Sent extra: \['x'\]"),
        ]:
            with client, pytest.raises(InputError, match=message):
                client.predict(signature, {"x": [1.0]})
    with Client(server.address) as client:
        assert set(client.signatures()) == {"serving_default", "echo"}
