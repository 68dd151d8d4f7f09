"""`export_model` publishes only a model that is whole, finite and portable."""

import json
import resource
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.errors import InputError
from tdar_tf.export.checks import check_ops, differing_outputs
from tdar_tf.export.compact import compact
from tdar_tf.export.saved_model import export_model
from tdar_tf.export.servable import Servable
from tdar_tf.export.versions import list_versions
from tdar_tf.export.warmup import WARMUP_FILE, read_warmup, write_warmup
from tdar_tf.retrieval import contract
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.recommender import Recommender
from tests.serving.toy import only_signatures

REVIEWS = generate_reviews(300, 40, 30)
AVAILABLE = sorted(set(REVIEWS["item_id"]))[:12]
EXPORTED = {"serving_default", "recommend"}


def recommender(scorer_class=EmbeddingScorer, one_weight=0.5):
    domain, _ = read_domain(REVIEWS)
    random = np.random.default_rng(0)
    users, items = (random.random((count, 4), np.float32) for count in (domain.user_count, domain.item_count))
    users[1, 0] = one_weight
    return Recommender(scorer_class(users, items), Catalogue.from_domain(domain, domain.terms))


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    base = tmp_path_factory.mktemp("export")
    with only_signatures(*EXPORTED):
        return export_model(recommender(), base, k=4, available=AVAILABLE, about={"ndcg@10": 0.25})


@pytest.fixture(scope="module")
def servable(version):
    with closing(Servable(version)) as servable:
        yield servable


@pytest.fixture
def one_signature():
    with only_signatures("item_vector"):
        yield


def contents(base):
    return {path: path.read_bytes() for path in base.rglob("*") if path.is_file()}


def test_k_and_the_available_items_hold_for_known_users_and_strangers(servable):
    answer = servable.run("serving_default", contract.request("serving_default", user_id=["", *REVIEWS["user_id"]]))
    assert answer["item_id"].shape == (301, 4)
    assert {item.decode() for item in answer["item_id"].flat} <= {"", *AVAILABLE}
    assert answer["fallback"].tolist() == [True] + [False] * 300


def test_the_graph_itself_refuses_an_input_of_another_rank(servable):
    """TF Serving checks no rank, and nor does a `Servable`."""
    for signature in EXPORTED:
        inputs = contract.request(signature)
        for name, column in inputs.items():
            for reshaped in (column.reshape(1, 1), column.reshape(())):
                with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible with expected shape"):
                    servable.run(signature, inputs | {name: reshaped})


def test_a_version_holds_its_format_and_warms_up_every_signature(version):
    manifest = json.loads((version / "assets.extra/tdar.json").read_text())
    assert manifest == {"format": 1, "k": 4, "about": {"ndcg@10": 0.25}}
    assert {call.signature for call in read_warmup(version)} == EXPORTED


class Unsteady(EmbeddingScorer):
    def item_vectors(self, items):
        return super().item_vectors(items) + tf.random.uniform([])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({"one_weight": np.nan}, {}, "NaN or infinity"),
        ({"scorer_class": Unsteady}, {}, "does not answer as the run does"),
        ({}, {"k": 0}, "k must be"),
        ({}, {"keep": 0}, "At least 1 version"),
        ({}, {"available": ["no such item"]}, "No available item"),
    ],
)
def test_a_refused_export_changes_nothing(version, one_signature, model, options, message):
    before = contents(version.parent)
    with pytest.raises(InputError, match=message):
        export_model(recommender(**model), version.parent, **{"keep": 1} | options)
    assert contents(version.parent) == before


def test_a_full_disk_changes_nothing(version, one_signature):
    model, before = recommender(), contents(version.parent)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (2 * max(file.stat().st_size for file in version.glob("variables/*")), limits[1])
    )
    try:
        with pytest.raises(InputError, match=r"Cannot export.*too large"):
            export_model(model, version.parent, keep=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (contents(version.parent), list(list_versions(version.parent))) == (before, [1])


def test_answers_are_recorded_and_checked_without_a_gpus_rounding(one_signature, tmp_path, monkeypatch):
    tf.config.experimental.enable_tensor_float_32_execution(True)
    rounding, seen = tf.config.experimental.tensor_float_32_execution_enabled, set()
    for owner, name in ((Recommender, "call"), (Servable, "run")):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, n=name, m=method, **k: seen.add((n, rounding())) or m(*a, **k))
    export_model(recommender(), tmp_path)
    assert (seen, rounding()) == ({("call", False), ("run", False)}, True)


def test_no_function_is_stored_twice(version):
    (meta_graph,) = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs
    tokenizers = [
        function
        for function in meta_graph.graph_def.library.function
        if any(node.op == "UnicodeTranscode" for node in function.node_def)
    ]
    assert len(tokenizers) == 1


def test_equal_constants_become_one_node_and_the_answers_stay(tmp_path):
    def answer(x):
        with tf.control_dependencies([tf.constant(7.0)]):
            later = x * 7.0
        return {"sum": (x + 7.0) * 7.0 + later, "seven": tf.constant(7.0), "whole": tf.constant(7)}

    def sevens():
        (meta_graph,) = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes()).meta_graphs
        nodes = (node for function in meta_graph.graph_def.library.function for node in function.node_def)
        return sum(node.op == "Const" and node.attr["value"].tensor.float_val == [7] for node in nodes)

    signature = tf.function(answer, autograph=False).get_concrete_function(tf.TensorSpec([None], name="x"))
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=signature)
    before = sevens()
    compact(tmp_path)
    assert (before, sevens()) == (5, 2)  # The one that waits for another stays apart.
    answers = tf.saved_model.load(str(tmp_path)).signatures["serving_default"](x=tf.constant([1.0]))
    assert {name: each.numpy().tolist() for name, each in answers.items()} == {"sum": [63], "seven": 7, "whole": 7}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_disk_that_fills_during_the_warm_up_records_is_noticed(version, tmp_path):
    (tmp_path / WARMUP_FILE).parent.mkdir()
    (tmp_path / WARMUP_FILE).symlink_to("/dev/full")
    with pytest.raises(tf.errors.ResourceExhaustedError):
        write_warmup(tmp_path, read_warmup(version)[:1])


@pytest.mark.parametrize(
    ("part", "message"),
    [(lambda x: tf.numpy_function(np.sin, [x], tf.float32), "Python"), (tf.function(tf.sin, jit_compile=True), "XLA")],
)
def test_what_stock_tf_serving_cannot_run_is_refused(tmp_path, part, message):
    signature = tf.function(lambda x: part(x), autograph=False).get_concrete_function(tf.TensorSpec([None]))
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=signature)
    with pytest.raises(InputError, match=message):
        check_ops(tmp_path)


@pytest.mark.parametrize(
    ("items", "scores", "wrong"),
    [
        ("abcde", [5, 4, 4.00001, 2, 1], []),
        ("acbde", [5, 4, 4, 2, 1], []),
        ("bacde", [5, 4, 4, 2, 1], ["item_id"]),
        ("abced", [5, 4, 4, 2, 1], ["item_id"]),
        ("abcde", [5, 4, 4, 2, 1.01], ["score"]),
        ("abcde", [np.nan, 4, 4, 2, 1], ["score"]),
        ("abcd", [5, 4, 4, 2], ["item_id", "score"]),
    ],
)
def test_only_rounding_and_the_ties_it_breaks_are_forgiven(items, scores, wrong):
    expected = {"item_id": np.array([list("abcde")]), "score": np.array([[5.0, 4, 4, 2, 1]])}
    assert (
        differing_outputs(expected, {"item_id": np.array([list(items)]), "score": np.array([scores], float)}) == wrong
    )
