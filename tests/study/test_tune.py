import json
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tdar_tf.cache import Workspace
from tdar_tf.presets import load_settings
from tdar_tf.runs.inputs import read_inputs
from tdar_tf.study import fitting
from tdar_tf.study.bench import DIVERGED, Bench
from tdar_tf.study.models import MODELS


def trials_in(folder):
    return {path.parent.name: path.read_text() for path in folder.glob("results/*-trial-*[0-9a-f]/value.json")}


def scores_in(folder):
    return sorted(json.loads(trial)[0] for trial in trials_in(folder).values())


@pytest.fixture(scope="module")
def labelled(review_files, tmp_path_factory):
    rows = pl.read_csv(review_files.target)
    parts = np.random.default_rng(0).choice(["train", "validation", "test"], len(rows), p=[0.8, 0.1, 0.1])
    path = tmp_path_factory.mktemp("labelled") / "target.csv"
    rows.with_columns(split=parts).write_csv(path)
    return path


@pytest.fixture(scope="module")
def search(small):
    return ["tune", "--model", "tmn", "--trials", "3", *small]


@pytest.fixture(scope="module")
def tuned(command, search, labelled, tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned")
    command(*search, "--target", labelled, "--out", out)
    return out


def test_the_config_holds_the_choices_and_loads_as_train_loads_it(tuned):
    settings = load_settings(tuned / "config.yaml")
    choices = json.loads((tuned / "choices.json").read_text())
    assert choices == {"tmn.rate": settings.tmn.rate, "tmn.penalty": settings.tmn.penalty}
    assert settings.training.monitor == "f1@2"
    assert len(scores_in(tuned)) == 3


def test_a_killed_search_resumes_to_the_same_result(command, search, labelled, tuned, tmp_path):
    arguments = [*search, "--target", str(labelled), "--out", str(tmp_path)]
    with subprocess.Popen(
        [sys.executable, "-m", "tdar_tf.cli", *arguments], stderr=subprocess.PIPE, text=True
    ) as child:
        assert any("trial 1:" in line for line in child.stderr)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    assert not (tmp_path / "config.yaml").exists()
    done = trials_in(tmp_path)
    command(*arguments)
    assert 0 < len(done) < 3
    assert done.items() <= trials_in(tmp_path).items()  # A trial that ran again would have another duration.
    assert scores_in(tmp_path) == scores_in(tuned)
    assert (tmp_path / "config.yaml").read_text() == (tuned / "config.yaml").read_text()


def test_other_test_rows_change_nothing(command, search, labelled, tuned, tmp_path):
    rows = pl.read_csv(labelled)
    test, rest = rows.filter(split="test"), rows.filter(pl.col("split") != "test")
    other = test.with_columns(pl.col("item_id").reverse(), text=pl.lit("other words"))
    pl.concat([rest, other.join(rest, ["user_id", "item_id"], "anti")]).write_csv(tmp_path / "other.csv")
    command(*search, "--target", tmp_path / "other.csv", "--out", tmp_path / "out")
    assert scores_in(tmp_path / "out") == scores_in(tuned)


def test_a_finished_study_of_something_else_is_kept(command, search, labelled, tuned):
    before = (tuned / "config.yaml").read_text()
    assert "--overwrite" in command(*search, "--target", labelled, "--out", tuned, "--seed", 1, status=2).stderr
    assert (tuned / "config.yaml").read_text() == before


def test_minutes_tune_the_default_recipe(command, small, review_files, tmp_path):
    rankers = [each for each in small if each.startswith("ranker.")]
    result = command("tune", "--target", review_files.target, "--out", tmp_path, "--minutes", 0, "--set", *rankers)
    assert result.stdout.startswith("Ranker reaches NDCG@10")
    assert load_settings(tmp_path / "config.yaml").refit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "bert"], "Choose from tdar"),
        (["--model", "Rec-DAN"], "--source"),
        (["--model", "itempop"], "nothing to tune"),
        (["--model", "default"], "--minutes"),
        (["--config", "default"], "--minutes"),
        (["--set", "tcf.rat=1"], "tcf.rate"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(command, review_files, tmp_path, options, message):
    assert (
        message in command("tune", "--target", review_files.target, "--out", tmp_path / "a", *options, status=2).stderr
    )
    assert not (tmp_path / "a").exists()


@pytest.fixture(scope="module")
def bench(review_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    sizes = {"text.dimensions": 8, "text.max_words": 20, "training.batch_size": 128, "training.source_steps": 60}
    settings = load_settings("paper", {"text.vectors": "learned", "training.epochs": 6, **sizes})
    inputs = read_inputs(review_files.target, review_files.source, None, settings, Workspace(folder))
    return Bench(folder, {"paper": settings}, inputs.split.train, inputs.split.validation, inputs.source)


def test_the_papers_measures_prefer_rates_that_learn(bench):
    def score(measure, **rates):
        return bench.trial(MODELS["tdar"], {f"tdar.{name}": rate for name, rate in rates.items()}, 1, measure).score

    assert score(fitting.source_quality) > score(fitting.source_quality, source_rate=10)
    accuracy = score(fitting.classifier_accuracy, classifier_rate=0.01)
    assert accuracy > score(fitting.classifier_accuracy, classifier_rate=1e-5)
    assert score(fitting.classifier_confusion, classifier_rate=0.01, adversarial_rate=1) > 2 * (1 - accuracy)


def test_a_trial_that_diverges_loses(bench):
    assert bench.trial(MODELS["mf"], {"rate": 1e30}).score == DIVERGED
