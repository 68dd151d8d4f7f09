"""What a client can rely on, from the embedded server and from TF Serving alike.

By default the suite starts the embedded server on a small model. These variables point it at a running server:

    TDAR_GRPC=127.0.0.1:8500 TDAR_REST=127.0.0.1:8501
    TDAR_MODEL_NAME=shop           if it is not `tdar`
    TDAR_EXPORT=models/shop/3      the version being served; without it, the checks against the run are skipped
"""

import base64
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tdar_tf.errors import InputError
from tdar_tf.export.checks import differing_outputs
from tdar_tf.export.warmup import read_warmup
from tdar_tf.retrieval import contract
from tdar_tf.serving.client import Client
from tdar_tf.serving.server import Addresses, serve
from tests.serving.calls import open_channel, refused, rest

NAME = os.environ.get("TDAR_MODEL_NAME", "tdar")
MODEL = f"/v1/models/{NAME}"
ABSENT_VERSION = 10**15
STRANGER = {"user_id": tf.make_tensor_proto(["no such user"])}

every_signature = pytest.mark.parametrize("signature", contract.SIGNATURES)


@pytest.fixture(scope="module")
def server(request):
    if "TDAR_GRPC" in os.environ:
        yield Addresses(os.environ["TDAR_GRPC"], os.environ["TDAR_REST"])
    else:
        with serve(request.getfixturevalue("tiny_export").parent, model_name=NAME) as addresses:
            yield addresses


@pytest.fixture(scope="module")
def recorded(request):
    """Each signature's largest warm-up request, with the run's own answer."""
    if "TDAR_GRPC" not in os.environ:
        version = request.getfixturevalue("tiny_export")
    else:
        version = Path(os.environ.get("TDAR_EXPORT") or pytest.skip("TDAR_EXPORT is not set"))
    return {call.signature: call for call in read_warmup(version)}


@pytest.fixture(scope="module")
def channel(server):
    with open_channel(server.address) as channel:
        yield channel


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address, NAME, timeout=120) as client:
        yield client


@pytest.fixture(scope="module")
def version(client):
    return max(number for number, state in client.versions().items() if state == "AVAILABLE")


def to_json(inputs):
    return {
        name: [value.decode() if isinstance(value, bytes) else value for value in column.tolist()]
        for name, column in inputs.items()
    }


def from_json(columns):
    arrays = {name: np.array(column) for name, column in columns.items()}
    return {name: np.char.encode(array) if array.dtype.kind == "U" else array for name, array in arrays.items()}


def row(arrays, index):
    """One row, less the padding that a larger `k` elsewhere in its batch adds."""
    arrays = {name: array[index : index + 1] for name, array in arrays.items()}
    if "item_id" in arrays and arrays["item_id"].ndim == 2:
        length = np.count_nonzero(arrays["item_id"] != b"")
        arrays |= {name: arrays[name][:, :length] for name in ("item_id", "score")}
    return arrays


@every_signature
def test_grpc_answers_as_the_run_did(client, recorded, signature):
    call = recorded[signature]
    assert differing_outputs(call.outputs, client.predict(signature, call.inputs)) == []


@every_signature
def test_rest_answers_as_the_run_did_in_columns_and_in_rows(server, recorded, signature):
    call = recorded[signature]
    columns = to_json(call.inputs)
    status, body = rest(server.rest_address, f"{MODEL}:predict", {"signature_name": signature, "inputs": columns})
    assert (status, differing_outputs(call.outputs, from_json(body["outputs"]))) == (200, [])

    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    status, body = rest(server.rest_address, f"{MODEL}:predict", {"signature_name": signature, "instances": rows})
    outputs = from_json({name: [answer[name] for answer in body["predictions"]] for name in body["predictions"][0]})
    assert (status, differing_outputs(call.outputs, outputs)) == (200, [])


@every_signature
def test_a_row_gets_the_same_answer_alone_as_in_a_batch(client, recorded, signature):
    inputs = recorded[signature].inputs
    together = client.predict(signature, inputs)
    indices = range(len(next(iter(inputs.values()))))
    # Sent at once, so that a server with batching on merges them in an order of its own.
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(lambda index: client.predict(signature, row(inputs, index)), indices))
    assert [differing_outputs(row(together, index), row(alone[index], 0)) for index in indices] == [[]] * len(indices)


def test_the_stock_stub_finds_values_in_typed_fields_and_learns_the_version(channel, version):
    response = PredictionServiceStub(channel).Predict(PredictRequest(model_spec={"name": NAME}, inputs=STRANGER))
    spec, outputs = response.model_spec, response.outputs
    assert (spec.name, spec.signature_name, spec.version.value) == (NAME, "serving_default", version)
    assert len(outputs["score"].float_val) == len(outputs["item_id"].string_val) > 0
    assert outputs["fallback"].bool_val == [True]


def test_a_request_can_name_its_version_and_its_outputs(server, channel, version):
    spec = {"name": NAME, "version": {"value": version}}
    request = PredictRequest(model_spec=spec, inputs=STRANGER, output_filter=["score"])
    assert list(PredictionServiceStub(channel).Predict(request).outputs) == ["score"]
    assert rest(server.rest_address, f"{MODEL}/versions/{version}:predict", {"instances": ["x"]})[0] == 200


def test_rest_takes_a_lone_input_without_its_name_and_text_as_base64(server, recorded):
    user = recorded["serving_default"].inputs["user_id"][0]
    spellings = [{"user_id": user.decode()}, user.decode(), {"b64": base64.b64encode(user).decode()}]
    answers = [rest(server.rest_address, f"{MODEL}:predict", {"instances": [each]}) for each in spellings]
    assert answers == [(200, answers[0][1])] * 3
    status, body = rest(server.rest_address, f"{MODEL}:predict", {"inputs": [user.decode()]})
    assert (status, body["outputs"]["item_id"]) == (200, [answers[0][1]["predictions"][0]["item_id"]])


def test_a_list_that_runs_out_is_still_json(server):
    inputs = to_json(contract.request("recommend", allow=contract.join_ids([]), k=2))
    status, body = rest(server.rest_address, f"{MODEL}:predict", {"signature_name": "recommend", "inputs": inputs})
    assert (status, body["outputs"]["item_id"]) == (200, [["", ""]])


@pytest.mark.parametrize("name", ["history", "allow", "deny"])
def test_a_list_with_crlf_line_ends_means_what_it_says(server, name):
    def ask(**values):
        inputs = to_json(contract.request("recommend", k=3, **values))
        return rest(server.rest_address, f"{MODEL}:predict", {"signature_name": "recommend", "inputs": inputs})[1]

    without = ask()
    items = without["outputs"]["item_id"][0][:2]
    assert ask(**{name: "\r\n".join(items) + "\r\n"}) == ask(**{name: "\n".join(items)}) != without


def test_metadata_lists_signatures_that_a_server_can_batch(server, client, version):
    signatures = client.signatures()
    assert {name: (set(each.inputs), set(each.outputs)) for name, each in signatures.items()} == {
        name: (set(each.inputs), set(each.outputs)) for name, each in contract.SIGNATURES.items()
    }
    for signature in signatures.values():
        assert {tuple(dim.size for dim in info.tensor_shape.dim) for info in signature.inputs.values()} == {(-1,)}

    status, body = rest(server.rest_address, f"{MODEL}/metadata")
    assert (status, body["model_spec"]) == (200, {"name": NAME, "signature_name": "", "version": str(version)})
    user_id = body["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["user_id"]
    assert (user_id["dtype"], user_id["tensor_shape"]["dim"][0]["size"]) == ("DT_STRING", "-1")


def test_status_names_the_available_version(server, version):
    available = {"version": str(version), "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert available in rest(server.rest_address, MODEL)[1]["model_version_status"]
    assert rest(server.rest_address, f"{MODEL}/versions/{version}") == (200, {"model_version_status": [available]})


@pytest.mark.parametrize(
    ("spec", "changes", "code"),
    [
        ({"name": "no-such-model"}, {}, StatusCode.NOT_FOUND),
        ({"version": {"value": ABSENT_VERSION}}, {}, StatusCode.NOT_FOUND),
        ({"name": ""}, {}, StatusCode.INVALID_ARGUMENT),
        ({"signature_name": "no-such-signature"}, {}, StatusCode.FAILED_PRECONDITION),
        ({}, {"inputs": {}}, StatusCode.INVALID_ARGUMENT),
        ({}, {"inputs": STRANGER | {"extra": STRANGER["user_id"]}}, StatusCode.INVALID_ARGUMENT),
        ({}, {"inputs": {"user_id": tf.make_tensor_proto([1.5])}}, StatusCode.INVALID_ARGUMENT),
        ({}, {"output_filter": ["no-such-output"]}, StatusCode.INVALID_ARGUMENT),
        ({}, {"output_filter": ["score", "score"]}, StatusCode.INVALID_ARGUMENT),
    ],
)
def test_predict_errors_over_grpc(channel, spec, changes, code):
    request = PredictRequest(model_spec={"name": NAME} | spec, **{"inputs": STRANGER} | changes)
    assert refused(PredictionServiceStub(channel).Predict, request).code() == code


def test_metadata_and_status_errors_over_grpc(channel):
    metadata, status = PredictionServiceStub(channel).GetModelMetadata, ModelServiceStub(channel).GetModelStatus
    for spec in ({"name": "no-such-model"}, {"name": NAME, "version": {"value": ABSENT_VERSION}}):
        request = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
        assert refused(metadata, request).code() == StatusCode.NOT_FOUND
        assert refused(status, GetModelStatusRequest(model_spec=spec)).code() == StatusCode.NOT_FOUND
    assert refused(metadata, GetModelMetadataRequest(model_spec={"name": NAME})).code() == StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/models/no-such-model:predict", {"instances": ["x"]}, 404),
        ("/v1/models/no-such-model", None, 404),
        ("/v1/models/no-such-model/metadata", None, 404),
        (f"{MODEL}/versions/{ABSENT_VERSION}:predict", {"instances": ["x"]}, 404),
        (f"{MODEL}:guess", {"instances": ["x"]}, 400),
        (f"{MODEL}:predict", None, 400),
        (f"{MODEL}:predict", b"{not json", 400),
        (f"{MODEL}:predict", ["x"], 400),
        (f"{MODEL}:predict", {}, 400),
        (f"{MODEL}:predict", {"instances": ["x"], "inputs": ["x"]}, 400),
        (f"{MODEL}:predict", {"instances": []}, 400),
        (f"{MODEL}:predict", {"instances": [7]}, 400),
        (f"{MODEL}:predict", {"instances": ["x", {"user_id": "x"}]}, 400),
        (f"{MODEL}:predict", {"instances": [{"user_id": "x", "extra": "x"}]}, 400),
        (f"{MODEL}:predict", {"signature_name": "no-such-signature", "instances": ["x"]}, 400),
        (f"{MODEL}:predict", {"signature_name": "similar", "instances": ["x"]}, 400),
        (f"{MODEL}:predict", {"signature_name": "similar", "inputs": {"item_id": ["x"]}}, 400),
    ],
)
def test_errors_over_rest(server, path, body, status):
    found, answer = rest(server.rest_address, path, body)
    assert (found, list(answer)) == (status, ["error"])


@pytest.mark.parametrize("user_id", [[["x", "y"]], [["x"], ["y"]], "x"])
def test_an_input_of_another_rank_is_refused(server, client, user_id):
    with pytest.raises(InputError) as caught:
        client.predict("serving_default", {"user_id": user_id})
    assert caught.value.__cause__.code() == StatusCode.INVALID_ARGUMENT
    assert rest(server.rest_address, f"{MODEL}:predict", {"inputs": {"user_id": user_id}})[0] == 400


@every_signature
@pytest.mark.skipif("TDAR_GRPC" in os.environ, reason="with batching on, TF Serving never answers zero rows")
def test_the_embedded_server_answers_zero_rows_with_zero_rows(client, signature):
    answer = client.predict(signature, {name: column[:0] for name, column in contract.request(signature).items()})
    assert {len(output) for output in answer.values()} == {0}


def test_the_largest_batch_and_k_are_answered(client):
    inputs = contract.request("recommend", user_id=["x"] * contract.MAX_BATCH, k=contract.MAX_K)
    assert client.predict("recommend", inputs)["item_id"].shape == (contract.MAX_BATCH, contract.MAX_K)


@pytest.mark.parametrize(
    ("values", "limit"),
    [
        ({"user_id": ["x"] * (contract.MAX_BATCH + 1)}, contract.MAX_BATCH),
        ({"k": contract.MAX_K + 1}, contract.MAX_K),
        ({"k": -1}, contract.MAX_K),
        ({"text": "x" * (contract.MAX_TEXT_BYTES + 1)}, contract.MAX_TEXT_BYTES),
        *[
            ({name: contract.join_ids(["x"] * (contract.MAX_LIST + 1))}, contract.MAX_LIST)
            for name in ("history", "allow", "deny")
        ],
    ],
)
def test_a_request_over_a_limit_is_refused_with_the_limit(server, client, values, limit):
    inputs = contract.request("recommend", **values)
    with pytest.raises(InputError, match=rf"refused the request.*\b{limit}\b") as caught:
        client.predict("recommend", inputs)
    assert caught.value.__cause__.code() == StatusCode.INVALID_ARGUMENT
    body = {"signature_name": "recommend", "inputs": to_json(inputs)}
    status, answer = rest(server.rest_address, f"{MODEL}:predict", body)
    assert (status, str(limit) in answer["error"]) == (400, True)
