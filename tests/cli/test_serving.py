import json

import grpc
import numpy as np
import polars as pl
import pytest
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tdar_tf.serving.server import serve

USER = "music-fan-3"


@pytest.fixture(scope="module")
def address(tiny_export):
    with serve(tiny_export.parent, rest_api_port=0, poll_seconds=0, warm_up=False) as server:
        yield server.address


@pytest.fixture
def query(command, address):
    return lambda *arguments: json.loads(command("query", "--server", address, "--json", *arguments).stdout)


def test_the_stock_stub_gets_exactly_the_lists_of_recommend(command, address, tiny_run, tmp_path):
    command("recommend", tiny_run.folder, "--all", "--out", tmp_path / "top.csv")
    lists = pl.read_csv(tmp_path / "top.csv")
    request = PredictRequest(model_spec={"name": "tdar"})
    request.inputs["user_id"].CopyFrom(tf.make_tensor_proto(lists["user_id"].unique(maintain_order=True).to_list()))
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        outputs = PredictionServiceStub(channel).Predict(request, timeout=60).outputs
    assert [item.decode() for item in outputs["item_id"].string_val] == lists["item_id"].to_list()
    np.testing.assert_allclose(tf.make_ndarray(outputs["score"]).ravel(), lists["score"], rtol=1e-5, atol=1e-6)


def test_query_reaches_every_signature(command, query, address, tiny_run):
    def same(rows, frame):
        assert rows
        for name in set(rows[0]) & set(frame.columns):
            for row, expected in zip(rows, frame[name].to_list(), strict=True):
                assert row[name] == pytest.approx(expected, abs=1e-5)

    best = tiny_run.recommend([USER], 1, reasons=True)
    item = best["item_id"][0]
    same(query("--user", USER, "stranger"), tiny_run.recommend([USER, "stranger"]))
    same(query("--history", item, "--text", "blues", "-k", 3), tiny_run.recommend(history=[item], text="blues", k=3))
    same(query("--user", USER, "--allow", item), best[:, :5])
    same(query("--item", item), tiny_run.similar([item]))
    same(query("--user", USER, "--item", item), tiny_run.score([USER], [item]))
    same(query("--user", USER, "--item", item, "--signature", "explain"), best["words", "because"])
    same(query("--user", USER, "--signature", "user_vector"), tiny_run.user_vectors([USER]))
    same(query("--item", item, "--signature", "item_vector"), tiny_run.item_vectors([item]))
    assert item in command("query", "--server", address, "--user", USER).stdout


def test_export_refuses_a_run_under_the_given_figure(command, tiny_run, tmp_path):
    export = ["export", tiny_run.folder, "--to", tmp_path / "model", "--at-least"]
    assert "Nothing was exported" in command(*export, "ndcg@10=0.99", status=2).stderr
    assert "no figure 'ndgc'" in command(*export, "ndgc=0", status=2).stderr
    assert "FIGURE=N" in command(*export, "0.1", status=2).stderr
    assert not (tmp_path / "model").exists()
