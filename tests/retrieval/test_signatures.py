"""What the SavedModel promises: its contract, its limits, and where it keeps ids."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.export.checks import differing_outputs
from tdar_tf.retrieval import contract
from tdar_tf.retrieval.reference import reference
from tests.retrieval.shops import ask, item_id, item_list, listed, user_id

README = (Path(__file__).parents[2] / "export" / "README.md").read_text(encoding="utf-8")
EXPORTED = {"k": 3, "available": [item_id(item) for item in range(11)]}
ROWS = {
    "user_id": [user_id(0), "", "nobody", user_id(1)],
    "item_id": [item_id(1), item_id(9), item_id(4), "unknown"],
    "history": [item_list([9, 5]), item_list([10]), "", ""],
    "text": ["", "metal", b"\xff not text", "great jazz"],
    "allow": [item_list(range(9)), "", item_list([3, 4]), ""],
    "deny": [item_list([1]), "", "", item_list([5, 6])],
    "k": [2, 0, 7, 1000],
    "include_seen": [False, True, False, True],
    "like": ["", item_list([1, 2]), "", ""],
    "basket": ["", "", item_list([3]), ""],
    "where": ["new=true", "", "", "new=true\nnew=false"],
    "seen": ["", "exclude", "include", "only"],
    "cap_by": ["", "new", "", ""],
    "cap": [0, 2, 0, 0],
    "variety": [0.5, 0, 0.9, 0],
}


@pytest.fixture(scope="module")
def folder(tastes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    recommender = tastes.for_export(**EXPORTED)
    tf.saved_model.save(recommender, str(folder), signatures=recommender.signatures())
    return folder


@pytest.fixture(scope="module")
def reloaded(folder):
    return tf.saved_model.load(str(folder))


def call(model, signature, **values):
    inputs = {name: tf.constant(value) for name, value in contract.request(signature, **values).items()}
    return {name: value.numpy() for name, value in model.signatures[signature](**inputs).items()}


@pytest.mark.parametrize("name", contract.SIGNATURES)
def test_a_row_gets_the_documented_outputs_alone_and_in_a_batch(reloaded, name):
    signature = contract.SIGNATURES[name]
    types = {field: spec.dtype.name for field, spec in reloaded.signatures[name].structured_outputs.items()}
    assert types == {field: contract.OUTPUTS[field].dtype for field in signature.outputs}

    together = call(reloaded, name, **{field: ROWS[field] for field in signature.inputs})
    for row in range(4):
        alone = call(reloaded, name, **{field: ROWS[field][row] for field in signature.inputs})
        for field, value in alone.items():
            batched = together[field][row] if value.ndim == 1 else together[field][row, : value.shape[1]]
            compare = np.testing.assert_allclose if value.dtype.kind == "f" else np.testing.assert_array_equal
            compare(batched, value[0])


@pytest.mark.parametrize("name", contract.SIGNATURES)
def test_a_first_request_gets_the_same_answer_without_a_trace(tastes, reloaded, name):
    fresh, values = tastes.for_export(**EXPORTED), {field: ROWS[field] for field in contract.SIGNATURES[name].inputs}
    answer = fresh.call(name, contract.request(name, **values))
    assert differing_outputs(call(reloaded, name, **values), answer) == []
    assert not fresh._traced
    assert fresh.top_k.rank.traced.experimental_get_tracing_count() == 0


@pytest.mark.parametrize(("rows", "calls"), [(1, 40), (contract.MAX_BATCH, 1)])
def test_many_requests_or_a_full_batch_get_a_graph(tastes, rows, calls):
    fresh = tastes.for_export()
    for _ in range(calls):
        fresh.call("item_vector", contract.request("item_vector", item_id=[ROWS["item_id"][0]] * rows))
    assert list(fresh._traced) == ["item_vector"]
    fresh._answer = None  # Once there is a graph, a small request takes it too.
    assert fresh.call("item_vector", contract.request("item_vector", item_id=ROWS["item_id"][0]))["available"].all()


@pytest.mark.parametrize("name", contract.SIGNATURES)
def test_an_empty_batch_gets_empty_outputs(reloaded, name):
    answer = call(reloaded, name, **{field: [] for field in contract.SIGNATURES[name].inputs})
    assert {len(value) for value in answer.values()} == {0}


@pytest.mark.parametrize("name", ["score", "explain"])
def test_neighbouring_rows_of_one_person_are_answered_as_they_are_alone(reloaded, name):
    """The third row differs from its neighbours in its history alone."""
    users = [user_id(0)] * 37 + ["nobody"] * 2 + [user_id(1)]
    rows = {"user_id": users, "item_id": [item_id(row % 12) for row in range(40)]}
    if name == "explain":
        rows["history"] = [item_list([9, 5]) * (row == 2) for row in range(40)]
    together = call(reloaded, name, **rows)
    for row in range(40):
        alone = call(reloaded, name, **{field: values[row] for field, values in rows.items()})
        assert differing_outputs(alone, {field: values[row : row + 1] for field, values in together.items()}) == []


def test_an_unavailable_item_has_no_score_reason_or_vector(reloaded):
    pairs = {"user_id": user_id(2), "item_id": [item_id(10), item_id(11)]}
    assert call(reloaded, "score", **pairs)["score"].tolist() == [pytest.approx(0.9), contract.NO_SCORE]
    assert call(reloaded, "explain", **pairs)["words"][:, 0].tolist() == [b"jazz", b""]
    assert call(reloaded, "item_vector", item_id=pairs["item_id"])["vector"].any(axis=1).tolist() == [True, False]


def test_ids_are_in_variables_and_titles_are_nowhere(folder):
    graph, variables = (
        (folder / name).read_bytes() for name in ("saved_model.pb", "variables/variables.data-00000-of-00001")
    )
    for name in (user_id(2), item_id(7), "blues"):
        assert name.encode() in variables
        assert name.encode() not in graph
    assert b"Title 7" not in graph + variables


def test_requests_at_the_limits_are_answered(tastes):
    longest = "\n".join([item_id(5)] * contract.MAX_LIST)
    text = "jazz ".ljust(contract.MAX_TEXT_BYTES, "x")
    assert listed(ask(tastes, history=longest, allow=longest, text=text, include_seen=True)) == [5]
    answer = ask(tastes, user_id=[user_id(0)] * contract.MAX_BATCH, k=contract.MAX_K)
    assert answer["item_id"].shape == (contract.MAX_BATCH, contract.MAX_K)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"user_id": [""] * (contract.MAX_BATCH + 1)}, "A batch may hold at most 1024 rows"),
        ({"k": contract.MAX_K + 1}, "k must be from 1 to 1000"),
        ({"k": 2**31 - 1}, "k must be from 1 to 1000"),
        ({"k": -1}, "k must be from 1 to 1000"),
        ({"text": "é" * (contract.MAX_TEXT_BYTES // 2 + 1)}, "text may hold at most 10000 bytes"),
        ({"history": "a\n" * contract.MAX_LIST + "a"}, "history may hold at most 10000 ids"),
        ({"allow": "\n" * contract.MAX_LIST}, "allow may hold at most 10000 ids"),
        ({"deny": "a" * (contract.MAX_LIST_BYTES + 1)}, "deny may hold at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_saved_graph_enforces_each_limit(reloaded, values, message):
    with pytest.raises(tf.errors.InvalidArgumentError) as refused:
        call(reloaded, "recommend", **values)
    assert contract.refusal(refused.value.message).startswith(message)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"like": "a", "basket": "b"}, "A row may have like or basket"),
        ({"seen": "never"}, "seen must be empty or one of"),
        ({"cap": 2}, "cap must be from 1 up with cap_by"),
        ({"cap_by": "new"}, "cap must be from 1 up with cap_by"),
        ({"variety": np.nan}, "variety must be from 0 to 1"),
        ({"variety": 0.5, "k": contract.MAX_VARIED_K + 1}, "k may be at most 100"),
        ({"where": "a" * (contract.MAX_TEXT_BYTES + 1)}, "where may hold at most"),
        ({"basket": "a\r" * contract.MAX_LIST}, "basket may hold at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_saved_graph_refuses_a_slot_that_makes_no_sense(reloaded, values, message):
    with pytest.raises(tf.errors.InvalidArgumentError) as refused:
        call(reloaded, "slot", **values)
    assert contract.refusal(refused.value.message).startswith(message)


@pytest.mark.parametrize("name", ["history", "like", "basket", "allow", "deny", "where"])
def test_crlf_line_ends_mean_what_they_say(reloaded, name):
    lines = "new=true\n" if name == "where" else item_list([1, 2]) + "\n"
    answer = call(reloaded, "slot", user_id=user_id(0), **{name: [lines, lines.replace("\n", "\r\n"), ""]}, k=12)
    assert listed(answer, 0) == listed(answer, 1) != listed(answer, 2)


def test_inputs_of_different_lengths_are_refused(tastes):
    inputs = contract.request("recommend", user_id=["a", "b"]) | {"k": np.array([5], np.int32)}
    with pytest.raises(InputError, match="same number of rows"):
        tastes.call("recommend", inputs)


def test_the_readme_holds_the_current_tables():
    assert reference() in README, "paste the output of `python -m tdar_tf.retrieval.reference` into export/README.md"


def test_the_readmes_request_gives_every_input(tastes):
    body = json.loads(re.search(r"```json\n(.*?)```", README, re.DOTALL)[1])
    (row,) = body["instances"]
    assert set(row) == set(contract.SIGNATURES[body["signature_name"]].inputs)
    assert len(listed(ask(tastes, body["signature_name"], **row))) == row["k"]
