import json
import shutil
import weakref

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tdar_tf as tdar
from tdar_tf.data.storage import load_domain
from tdar_tf.evaluation.metrics import CUTOFFS
from tdar_tf.runs import fits


def held_out_pairs(run):
    parts = [load_domain(run.folder / "held_out" / name) for name in ("validation", "test")]
    pairs = pl.concat(part.pairs for part in parts)
    return pl.DataFrame({"user_id": parts[0].user_ids[pairs["user"]], "item_id": parts[0].item_ids[pairs["item"]]})


def evaluated_files(run):
    files = json.loads((run.folder / "run.json").read_text())["files"]
    return {name: digest for name, digest in files.items() if name.startswith("models/evaluated/")}


def with_other_held_out_text(path, run):
    """Words of the training rows, so that a leak needs no place in the vocabulary, and one new word."""
    rows = pl.read_csv(path).join(held_out_pairs(run).with_columns(held=True), ["user_id", "item_id"], "left")
    assert rows["held"].sum() > 200
    text = pl.when("held").then(pl.col("text").shuffle(0) + " spoiler").otherwise("text")
    return rows.with_columns(text=text).drop("held")


def test_held_out_text_and_the_order_of_rows_do_not_reach_the_evaluated_model(
    tiny_run, review_files, tiny_config, tmp_path
):
    target = with_other_held_out_text(review_files.target, tiny_run).sample(fraction=1, shuffle=True, seed=0)
    source = pl.read_csv(review_files.source).reverse().to_pandas()
    only_selection = {"refit": False, "control": False}
    run = tdar.train(
        target, source, items=review_files.items, config=tiny_config, settings=only_selection, out=tmp_path
    )
    assert evaluated_files(run) == evaluated_files(tiny_run) != {}


def test_held_out_text_does_not_reach_the_papers_model_and_training_text_does(train_paper, review_files):
    run = train_paper(review_files.target)
    assert set(run.metrics["choices"]) == {"target-tmn", "target-tcf"}
    assert run.served.scorer is run.evaluated.scorer
    summary = " ".join(run.summary)
    assert ("paper recipe trained TCF" in summary, "Word vectors" in summary, "adversary" in summary) == (1, 1, 0)
    same = train_paper(with_other_held_out_text(review_files.target, run), out="same")
    other = train_paper(pl.read_csv(review_files.target).with_columns(pl.col("text").reverse()), out="other")
    assert evaluated_files(same) == evaluated_files(run) != evaluated_files(other)


def test_the_served_model_has_every_row_and_the_evaluated_one_no_held_out_row(tiny_run, review_files):
    given = pl.read_csv(review_files.target)
    assert len(tiny_run.served.catalogue.pairs) == len(given)
    assert len(tiny_run.evaluated.catalogue.pairs) == len(given) - len(held_out_pairs(tiny_run))
    lists = tiny_run.recommend(given["user_id"].unique(), k=100)
    assert lists.join(given, on=["user_id", "item_id"]).is_empty()
    assert lists["item_id"].n_unique() == 70


def test_the_refit_follows_the_choices_of_selection_and_the_control_has_no_source(tiny_run, review_files, monkeypatch):
    from tdar_tf.cache import Workspace
    from tdar_tf.recipes.extensions import Extensions
    from tdar_tf.recipes.fitted import Fitted
    from tdar_tf.runs.inputs import read_inputs

    calls = []

    def record(settings, train, validation, source, workspace, parts, choices):
        calls.append((train, validation, source, choices))
        return Fitted(None, train.terms, {}, {"epochs": len(calls)}, {})

    monkeypatch.setattr(fits, "fit", record)
    workspace = Workspace(tiny_run.folder / "unused")
    target, split, source, _ = inputs = read_inputs(*review_files, tiny_run.settings, workspace)
    fitter = fits.Fitter(inputs, tiny_run.settings, Extensions(), workspace)
    fitter.refit(fitter.select().selected.choices)
    assert calls == [
        (split.train, split.validation, source, None),
        (split.train, split.validation, None, None),
        (target, None, source, {"epochs": 1}),
    ]


def test_the_evaluated_model_is_let_go_before_the_refit(review_files, tiny_config, tmp_path, monkeypatch):
    scorers, alive, fit = [], [], fits.fit

    def watched(*given):
        alive.append([scorer() is not None for scorer in scorers])
        fitted = fit(*given)
        scorers.append(weakref.ref(fitted.scorer))
        return fitted

    monkeypatch.setattr(fits, "fit", watched)
    tdar.train(review_files.target, config=tiny_config, out=tmp_path)
    assert alive == [[], [False]]


def test_training_ends_with_the_figures_that_evaluate_finds(tiny_run):
    figures, recorded = tiny_run.evaluate(), tiny_run.metrics
    assert set(figures["metrics"]) == {f"{name}@{k}" for name in ("f1", "ndcg", "precision", "recall") for k in CUTOFFS}
    assert recorded["metrics"].items() < figures["metrics"].items()
    assert figures["metrics"]["ndcg@10"] > figures["popularity"]["intervals"]["ndcg@10"][1]
    summary = "\n".join(tiny_run.summary)
    for each in (recorded, recorded["popularity"], recorded["without_source"]):
        low, high = each["intervals"]["ndcg@10"]
        assert f"{each['metrics']['ndcg@10']:.4f} ({low:.4f} to {high:.4f})" in summary
    for words in ("The source", "The ranker recipe trained Ranker", "refitted on all rows"):
        assert words in summary


def test_a_run_can_be_moved_and_holds_no_pickle_path_or_review(tiny_run, review_files, tmp_path):
    moved = tdar.load(shutil.copytree(tiny_run.folder, tmp_path / "moved [1]"))
    assert_frame_equal(moved.recommend(["music-fan-3"]), tiny_run.recommend(["music-fan-3"]))
    review = pl.read_csv(review_files.target)["text"][0].encode()
    for path in filter(lambda path: path.is_file(), moved.folder.rglob("*")):
        assert path.suffix not in (".pkl", ".pickle", ".pb")
        assert review not in path.read_bytes()
        assert bytes(review_files.target.parent.parent) not in path.read_bytes()
        if path.suffix == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                list(arrays.values())


def test_tensorboard_gets_each_stage_and_one_source_serves_another_target(train_paper, review_files, tmp_path, caplog):
    words = sorted({word for path in review_files[:2] for text in pl.read_csv(path)["text"] for word in text.split()})
    vectors = np.random.default_rng(0).normal(size=(len(words), 8))
    np.savetxt(tmp_path / "words.txt", np.column_stack([words, vectors]), "%s")
    train_paper(review_files.target, review_files.source, "first", vectors=tmp_path / "words.txt")

    caplog.set_level("INFO", "tdar_tf")
    other_target, same_source = pl.read_csv(review_files.target).head(900), shutil.copy(review_files.source, tmp_path)
    settings = {"tdar.joint_text": True}
    run = train_paper(other_target, same_source, settings=settings, vectors=tmp_path / "words.txt", seed=1)
    trained = [message.split(":")[0] for message in caplog.messages if "kept epoch" in message]
    assert trained == ["target-tmn", "tdar"]
    assert run.metrics["vectors"] == "words.txt"

    def tags(stage, part):
        return set(EventAccumulator(str(run.folder / "logs" / "selection" / stage / part)).Reload().Tags()["tensors"])

    for stage in ("source-tmn", "source-tcf", "target-tmn", "tdar"):
        assert "epoch_loss" in tags(stage, "train")
        assert {"epoch_ndcg@10", "epoch_f1@2"} <= tags(stage, "validation")
    assert {"epoch_user_accuracy", "epoch_item_accuracy"} <= tags("tdar", "train")
    assert "users.tsv" in (run.folder / "logs" / "projector_config.pbtxt").read_text()
    assert set((run.folder / "logs" / "users-domains.tsv").read_text().split()) == {"source", "target"}


def test_repeats_count_in_evaluation_and_come_back_in_serving(tiny_config, tmp_path):
    """Everyone buys their own two items again and again."""
    parts = ["train"] * 4 + ["validation", "test"]
    orders = [(f"u{u}", f"i{(u + turn % 2) % 40}", part) for u in range(40) for turn, part in enumerate(parts)]
    target = pl.DataFrame(orders, ["user_id", "item_id", "split"], orient="row")
    run = tdar.train(target, config=tiny_config, settings={"repeats": True, "refit": False}, out=tmp_path)
    assert run.metrics["split"] == "column"
    assert run.evaluate()["metrics"]["recall@50"] == 1
    assert {"i0", "i1"} <= set(run.recommend(["u0"], k=40)["item_id"])


def test_a_loss_that_is_not_finite_leaves_nothing_to_export(train_paper, review_files, tmp_path):
    with pytest.raises(tdar.InputError, match=r"(?i)loss"):
        train_paper(review_files.target, settings={"tmn.rate": 1e30})
    with pytest.raises(tdar.InputError, match="unfinished"):
        tdar.load(tmp_path / "run")


def test_a_large_catalogue_gets_an_index_and_its_recall_is_printed(train_paper, monkeypatch):
    from tdar_tf.data.generated import generate_reviews
    from tdar_tf.retrieval import index

    monkeypatch.setattr(index, "PARTITION_FROM", 100)
    run = train_paper(generate_reviews(3000, 300, 1000, words=5), settings={"training.batch_size": 1024})
    assert run.metrics["index_recall"] >= 0.98
    assert f"recall@10 against scoring every item is {run.metrics['index_recall']:.3f}" in run.summary[-1]
    assert not isinstance(run.served.scorer.index, index.ExactIndex)
