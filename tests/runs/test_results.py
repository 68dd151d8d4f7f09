"""The summary, the report and `evaluate`, for models that need no training."""

import html
import json
import shutil

import numpy as np
import polars as pl
import pytest

import tdar_tf as tdar
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.runs import fits
from tests.runs.store_run import STORED

START, DAY = 1_600_000_000, 86_400
TWINS = pl.DataFrame({"title": ["Portal <2>"], "source_title": ["Portal 2 - Xbox 360"], "confidence": [0.83]})


def orders(days, seed=0):
    """Each user buys among the 15 items of their own group. New users keep coming, and item 99 is new on day 95."""
    rng = np.random.default_rng(seed)
    day = rng.choice(days, 15 * len(days))
    user = rng.integers(100 + day)
    item = np.where((day >= 95) & (rng.random(len(day)) < 0.2), 99, user % 6 * 15 + rng.integers(15, size=len(day)))
    return pl.DataFrame({"user_id": user, "item_id": item, "time": START + day * DAY})


def train(out, rows, source=None, blind=False, **options):
    """The model knows the groups, unless it is `blind` or is the control."""

    def fit(settings, train, validation, given_source, *_):
        users, items = (ids.cast(int).to_numpy() for ids in (train.user_ids, train.item_ids))
        knows = not blind and (source is None or given_source is not None)
        scorer = EmbeddingScorer(np.eye(7)[users % 6] * knows, np.eye(7)[items // 15])
        curves = {"ranker": {"loss": [2.0, 1.5], "val_ndcg@10": [0.1, 0.2]}}
        found = {"notes": ["3 items found a twin."], "reliance": {"steps": -0.01, "twins": 0.25}, "twins": TWINS}
        used = given_source is not None
        return Fitted(scorer, train.terms, curves, {}, {}, source_used=used, model="Ranker", **(found if used else {}))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fits, "fit", fit)
        return tdar.train(rows, source, out=out, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("knowing"), orders(range(100)), orders(range(20)))


@pytest.fixture(scope="module")
def blind(run, tmp_path_factory):
    """It replaced a copy of `run`, which had a history of one damaged line."""
    out = shutil.copytree(run.folder, tmp_path_factory.mktemp("night") / "blind")
    (out / "history.jsonl").write_text("{torn\n")
    return train(out, orders(range(100)), blind=True, overwrite=True, settings={"refit": False})


def test_the_summary_names_the_model_the_rule_and_what_the_source_added(run):
    summary = "\n".join(run.summary)
    for words in (
        "the best simple rule, item neighbours",
        "For known users, Ranker",
        "For new users, Ranker",
        "Ranker, no source",
        "The source helped: +0.",
        "3 items found a twin.",
        "--set repeats=true",
        "The ranker recipe trained Ranker.",
    ):
        assert words in summary
    assert not any(word in summary for word in ("adversary", "vectors", "TDAR", "TCF"))
    assert run.metrics["new_items"]["held_out"] > 0 == run.metrics["new_items"]["found"]
    groups = run.metrics["users"].values()
    mean = np.average([each["metrics"]["ndcg@10"] for each in groups], weights=[each["count"] for each in groups])
    assert mean == pytest.approx(run.metrics["metrics"]["ndcg@10"])


def test_a_model_that_loses_to_a_rule_says_so(blind):
    assert any(line.startswith("Ranker is behind the best simple rule, item neighbours: -0.") for line in blind.summary)
    assert not any("source" in line for line in blind.summary)


def test_the_report_shows_the_signals_and_the_twins(run):
    page = (run.folder / "report.html").read_text()
    assert "<2>" not in page
    for words in ("What Ranker relies on", "25%", "Portal <2>", "83%", "ranker: training loss", "The source helped"):
        assert words in html.unescape(page)
    assert not any(words in page for words in ("Over the nights", "alignment"))


def test_evaluate_agrees_with_train_and_adds_the_long_lists(run):
    figures = run.evaluate()
    assert run.metrics["metrics"].items() < figures["metrics"].items()
    assert figures["metrics"]["recall@100"] == 1
    for name, rule in run.metrics["rules"].items():
        assert rule["metrics"].items() < figures["rules"][name]["metrics"].items()


def test_a_floor_may_name_a_long_list(run, tmp_path):
    with pytest.raises(tdar.InputError, match=r"precision@50 is 0\.0"):
        run.export(tmp_path, at_least={"precision@50": 0.9})


def test_a_replaced_run_leaves_its_figures(run, blind):
    torn, night = (blind.folder / "history.jsonl").read_text().splitlines()
    assert (torn, json.loads(night)["ndcg"]) == ("{torn", run.metrics["metrics"]["ndcg@10"])
    nights = (blind.folder / "report.html").read_text().split("Over the nights")[1].split("</section>")[0]
    for each in (run, blind):
        assert f"{each.metrics['metrics']['ndcg@10']:.4f}" in nights


def test_only_rows_after_the_run_count_and_they_meet_the_served_lists(run):
    user, had = orders(range(100)).sort("time").row(-1)[:2]
    second, for_strangers = run.recommend([str(user)])["item_id"][1], run.recommend(["nobody"])["item_id"][0]
    rows = [(user, second, 100), (user, "unheard of", 100), (user, had, 100), ("nobody", for_strangers, 101)]
    rows = [(str(user), str(item), START + day * DAY) for user, item, day in [*rows, ("early", second, 99)]]
    figures = run.evaluate(on=pl.DataFrame(rows, ["user_id", "item_id", "time"], orient="row"))
    assert figures["rows"] == 3
    assert figures["users"]["known"]["metrics"]["ndcg@10"] == pytest.approx(0.63093 / 1.63093, abs=1e-5)
    assert figures["users"]["new"]["metrics"]["ndcg@10"] == 1
    assert all(0 <= low <= high <= 1 for low, high in figures["intervals"].values())
    assert "1 of the 3 items in them are not in the run, and count as misses." in figures["summary"]


def test_two_runs_get_a_paired_test(command, run, blind, tmp_path):
    orders(range(95, 110), seed=1).write_csv(tmp_path / "today.csv")
    shown = command("evaluate", run.folder, "--on", tmp_path / "today.csv", "--against", blind.folder).stdout
    assert f"Ranker ({run.folder.name}) beats Ranker (blind): +0." in shown
    assert "--on" in command("evaluate", run.folder, "--against", blind.folder, status=2).stderr


@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("time")])
def test_a_run_is_never_measured_on_its_own_rows(run, blind, columns):
    for each in (run, blind):
        with pytest.raises(tdar.InputError, match=r"None of the .* rows is a liked one that came later"):
            each.evaluate(on=orders(range(100)).select(columns))


def test_a_run_of_the_first_release_says_what_it_could_not_check():
    old = tdar.load(STORED / "format-1")
    figures = old.evaluate(on=old.recommend(["music-fan-1", "music-fan-2"], k=1).select("user_id", "item_id"))
    assert (figures["model"], figures["metrics"]["ndcg@10"]) == ("Ranker", 1)
    assert "their order could not be checked" in " ".join(figures["summary"])


def test_without_stored_sales_the_held_out_rows_give_the_latest_date(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "old")
    manifest = json.loads((folder / "run.json").read_text())
    manifest["files"] = {name: digest for name, digest in manifest["files"].items() if "sales" not in name}
    (folder / "run.json").write_text(json.dumps(manifest))
    old, new = (each.evaluate(on=orders(range(95, 110), seed=1)) for each in (tdar.load(folder), run))
    assert (old["metrics"], old["rows"]) == (new["metrics"], new["rows"])
    assert set(new["rules"]) - set(old["rules"]) == {"Recent bestsellers"}
    assert "recent bestsellers could not be checked" in old["summary"][-1]
