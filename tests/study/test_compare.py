import numpy as np
import polars as pl
import pytest
import tensorflow as tf

from tdar_tf.data.reading import read_domain
from tdar_tf.retrieval.query import Query
from tdar_tf.study.fitting import Job
from tdar_tf.study.folder import presets_for
from tdar_tf.study.models import MODELS, USUAL, choose

PAPERS = {"tdar", "tcf", "tmn", "wtcf", "itempop", "mf", "neumf", "conn", "dann", "recdan"}
EVERY_MODEL = {"default", "ease", "text", *PAPERS}


def headline(folder):
    rows = pl.read_csv(folder / "results.csv").filter(metric="ndcg@10")
    return {(model, seed): value for model, seed, _, value in rows.iter_rows()}


def fits_in(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("results/*/checksums.json")}


def test_with_no_models_named_all_of_them_run(command, small, review_files, tmp_path):
    target, source, items = review_files
    files = ["--target", target, "--source", source, "--items", items, "--out", tmp_path]
    result = command("compare", *files, "--repeats", 1, *small)
    results = pl.read_csv(tmp_path / "results.csv")
    assert results.columns == ["model", "seed", "metric", "value"]
    assert set(results["model"]) == EVERY_MODEL
    assert len(results) == len(EVERY_MODEL) * 24
    assert len(pl.read_csv(tmp_path / "tests.csv")) == 13 * 12 / 2
    assert result.stdout.count("untuned") == 10
    assert all(trials in result.stdout for trials in ("7 trials", "4 trials"))
    scores = headline(tmp_path)
    assert min(scores["ease", 0], scores["text", 0]) > 1.3 * scores["itempop", 0]
    page = (tmp_path / "report.html").read_text()
    for part in (
        "by length of history",
        "by item popularity",
        "coverage",
        "Rec-DAN: training loss",
        "Users after",
        "Liked:",
    ):
        assert part in page


def test_a_comparison_grows_without_fitting_anything_twice(command, review_files, tmp_path):
    pytest.importorskip("implicit")
    arguments = ["compare", "--target", review_files.target, "--out", tmp_path, "--trials", 2, "--seed", 5]
    command(*arguments, "--models", "als", "--repeats", 1)
    first, fits = headline(tmp_path), fits_in(tmp_path)
    result = command(*arguments, "--models", "ItemPop,als", "--repeats", 2)
    assert fits.items() < fits_in(tmp_path).items()
    second = headline(tmp_path)
    assert second["als", 5] == first["als", 5] != second["als", 6]
    assert second["itempop", 5] == second["itempop", 6] < second["als", 5]
    assert "2 trials" in result.stdout
    assert len(list(tmp_path.glob("results/als-trial-*/value.json"))) == 2


def test_several_sources_are_ranked_by_gain_and_distance(command, small, review_files, tmp_path):
    alien = tmp_path / "alien.csv"
    pl.read_csv(review_files.source).with_columns(pl.col("text").str.reverse()).write_csv(alien)
    files = ["--target", review_files.target, "--source", alien, review_files.source, "--out", tmp_path / "out"]
    lines = command("compare", *files, "--models", "dann", "--repeats", 1, *small).stdout.splitlines()
    assert set(headline(tmp_path / "out")) == {("dann:alien", 0), ("dann:source", 0), ("mf", 0)}
    ranking = [line.split() for line in lines if line.startswith(("alien ", "source "))]
    assert {row[0]: row[-1] for row in ranking} == {"source": "1", "alien": "2"}
    assert float(ranking[0][1]) >= float(ranking[1][1])


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(review_files):
    train = read_domain(review_files.target)[0]
    job = Job("ease", None, {"penalty": 30}, train, None, None, None)
    query = Query(tf.range(train.user_count), None, None)
    scores = MODELS["ease"].fit(job).scorer.score(query, tf.zeros([train.user_count, 1], tf.int32))
    first, others = np.hsplit(train.liked().toarray(), [1])
    weights = np.linalg.solve(others.T @ others + 30 * np.eye(others.shape[1]), others.T @ first)
    np.testing.assert_allclose(scores, others @ weights, atol=1e-4)


def test_without_a_source_the_models_that_need_one_stay_out():
    chosen = choose(None, USUAL, has_source=False)
    assert {model.name for model in chosen} == EVERY_MODEL - {"tdar", "dann", "recdan"}


def test_both_recipes_get_the_same_rows_and_only_the_paper_preset_downloads():
    unasked, published = (presets_for(config, {"target.k_core": 3}) for config in (None, "paper"))
    assert unasked["paper"].text.vectors == published["default"].text.vectors == "learned"
    assert published["paper"].text.vectors == "word2vec-google-news-300"
    assert {each.split.method for each in unasked.values()} == {"auto"}
    assert {(each.split.method, each.target.k_core) for each in published.values()} == {("random", 3)}
