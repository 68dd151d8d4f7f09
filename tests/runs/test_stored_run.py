"""Every stored run must answer as the version that wrote it did."""

from functools import cache

import polars as pl
import pytest
import tensorflow as tf
from polars.testing import assert_frame_equal

import tdar_tf as tdar
from tdar_tf.data.generated import generate_items, generate_reviews
from tdar_tf.presets import load_settings
from tests.runs.store_run import STORED, answers

NAMES = sorted(file.stem for file in STORED.glob("*.csv"))


@cache
def opened(name):
    run = tdar.load(STORED / name)
    if name.startswith("format-1") and not run.metrics["refit"]:
        run.served = run.evaluated  # Its lists still held the users' held-out items, which today's hide.
    return run


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_run_answers_and_evaluates_as_it_did(name):
    run = opened(name)
    now, then = answers(run), pl.read_csv(STORED / f"{name}.csv")
    if name == "format-1-paper":  # What `similar` gave for such a run is now `bought_with`.
        now, then = (each.filter(pl.col("question") != "similar") for each in (now, then))
    assert_frame_equal(now, then, check_dtypes=False, abs_tol=1e-4)
    figures = run.evaluate()
    for now, then in ((figures, run.metrics), (figures["popularity"], run.metrics["popularity"])):
        assert {metric: now["metrics"][metric] for metric in then["metrics"]} == pytest.approx(then["metrics"])


def test_a_migrated_run_exports_its_lists_and_gives_reasons(tmp_path):
    run, expected = opened("format-1-tdar"), pl.read_csv(STORED / "format-1-tdar.csv").filter(question="users")
    signatures = tf.saved_model.load(str(run.export(tmp_path, k=5))).signatures
    answer = signatures["serving_default"](user_id=tf.constant(expected["about"].unique(maintain_order=True).to_list()))
    assert answer["item_id"].numpy().astype(str).ravel().tolist() == expected["item_id"].to_list()

    asked = {"user_id": "", "history": "blues-amp-8\nmetal-amp-1", "text": "", "item_id": "blues-pedal-16"}
    why = signatures["explain"](**{name: tf.constant([value]) for name, value in asked.items()})
    assert why["because"].numpy().tolist() == [b"blues-amp-8"]
    of_blues = {"blues", *generate_items(1)["description"][0].split()}
    assert set(why["words"].numpy().astype(str)[0, :2]) <= of_blues


def test_an_old_paper_config_keeps_its_meaning():
    """The first release took every rating for a like."""
    assert opened("format-1-paper").settings.model_dump(exclude={"text", "training", "tmn", "tcf"}) == load_settings(
        "paper"
    ).model_dump(exclude={"text", "training", "tmn", "tcf"})
    assert opened("format-1-paper").settings.tcf.factors == 8


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_config_opens_with_its_recipe(name):
    settings = opened(name).settings
    assert (settings.recipe, settings.repeats) == (opened(name).metrics["recipe"], "repeats" in name)


@pytest.mark.parametrize("name", ["format-1-repeats", "format-1-paper"])
def test_a_stored_config_trains_again(name, command, tmp_path):
    generate_reviews(200, 30, 20, words=5).write_csv(tmp_path / "shop.csv")
    quick = [] if "paper" in name else ["--set", "ranker.steps=2", "ranker.folds=2"]
    config = STORED / name / "config.yaml"
    command("train", "--target", tmp_path / "shop.csv", "--config", config, "--out", tmp_path / "run", *quick)
    assert tdar.load(tmp_path / "run").metrics["recipe"] == opened(name).metrics["recipe"]
