import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tdar_tf.runs.run import Run

USER = "music-fan-3"


@pytest.fixture
def ask(command, tiny_run, tmp_path, monkeypatch):
    """A command's answer as a frame. The session's model answers, so that its graphs are traced once."""
    monkeypatch.setattr(Run, "served", tiny_run.served)

    def run(name, *arguments):
        command(name, tiny_run.folder, *arguments, "--out", tmp_path / "answer.parquet")
        return pl.read_parquet(tmp_path / "answer.parquet")

    return run


@pytest.fixture
def items(tiny_run):
    return tiny_run.served.catalogue.item_ids.to_list()


def test_inspect_reads_several_files_with_the_reading_options(command, tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file, user in zip(files, ("Zoë", "Max"), strict=True):
        file.write_text(f"who,what,text\n{user},x,très bon\n{user},x,bon\n", encoding="cp1252")
    reading = ["--user-column", "who", "--item-column", "what", "--encoding", "cp1252"]
    summary = json.loads(command("inspect", *files, *reading, "--json").stdout)
    assert [summary[name] for name in ("rows", "interactions", "users", "items", "words")] == [4, 2, 2, 1, 2]
    assert "4 rows: 2 interactions" in command("inspect", *reading, *files).stdout


def test_evaluate_prints_every_cutoff_beside_the_best_rule(command, plain_run):
    figures = json.loads(command("evaluate", plain_run.folder, "--json").stdout)
    assert figures["metrics"].items() > plain_run.metrics["metrics"].items()
    table = command("evaluate", plain_run.folder).stdout
    for words in ("@100", "Precision  TCF", "Precision  Item neighbours", "no training row", "Word vectors: learned"):
        assert words in table


def test_recommend_writes_four_columns_for_a_file_of_users(command, tiny_run, tmp_path):
    (tmp_path / "users.txt").write_text(f"{USER}\n\nstranger\n{USER}\n")
    out = tmp_path / "top.csv"
    result = command("recommend", tiny_run.folder, "--users", tmp_path / "users.txt", "-k", 3, "--out", out)
    lists = pl.read_csv(out)
    assert lists.columns == ["user_id", "rank", "item_id", "score"]
    assert lists["rank"].to_list() == [1, 2, 3, 1, 2, 3]
    assert_frame_equal(lists, tiny_run.recommend([USER, "stranger"], 3)[:, :4], check_dtypes=False)
    assert (result.stdout, "Warning: Bestsellers fill 1 of the lists" in result.stderr) == ("", True)


def test_the_table_and_the_details_say_why(command, ask, tiny_run, tmp_path):
    (best,) = ask("recommend", "--user", USER, "-k", 1, "--details").to_dicts()
    table = command("recommend", "--user", USER, tiny_run.folder, "-k", 1).stdout
    for shown in (best["item_id"], best["title"], " ".join(best["words"]), best["because"]):
        assert shown
        assert shown in table
    for name in ("why.csv", "why.xlsx", "why.jsonl"):
        command("recommend", tiny_run.folder, "--user", USER, "-k", 1, "--details", "--out", tmp_path / name)
    assert pl.read_csv(tmp_path / "why.csv")["words"].to_list() == [" ".join(best["words"])]


def test_each_request_reaches_the_model(ask, tiny_run, items, tmp_path):
    (tmp_path / "allow.txt").write_text("\n".join(items[2:20]))
    (tmp_path / "none.txt").touch()
    filters = ["--allow", items[0], "--allow-file", tmp_path / "allow.txt", "--deny", items[2], items[3]]
    lists = ask("recommend", "--user", USER, *filters, "--include-seen", "-k", 50)
    assert set(lists["item_id"]) == {items[0], *items[4:20]}
    visitor = ask("recommend", "--history", items[0], items[1], "--text", "warm blues")
    assert_frame_equal(visitor, tiny_run.recommend(history=items[:2], text="warm blues")[:, :4])
    assert ask("recommend", "--all", "-k", 1)["user_id"].n_unique() == 120
    assert ask("recommend", "--user", USER, "--allow-file", tmp_path / "none.txt").is_empty()
    assert ask("recommend", "--users", tmp_path / "none.txt").is_empty()


def test_similar_items_scores_and_vectors(command, ask, tiny_run, items, tmp_path):
    assert_frame_equal(ask("similar", "--item", items[0], "-k", 4), tiny_run.similar(items[:1], 4)[:, :4])
    assert len(ask("similar", "--all", "-k", 2)) == 2 * len(items)
    best = tiny_run.recommend([USER], 2)
    scores = ask("score", "--user", USER, "--item", *best["item_id"], "unknown")["score"].to_list()
    assert scores == [*map(pytest.approx, best["score"]), None]
    assert_frame_equal(ask("vectors", "items"), tiny_run.item_vectors())
    assert_frame_equal(ask("vectors", "users", "--id", USER), tiny_run.user_vectors([USER]))
    command("vectors", tiny_run.folder, "items", "--out", tmp_path / "vectors.csv")
    first = pl.read_csv(tmp_path / "vectors.csv")["vector"][0].split()
    assert list(map(float, first)) == pytest.approx(tiny_run.item_vectors()["vector"][0].to_list())


def test_ids_stay_text_in_a_terminal(command, ask, tiny_run):
    shown = command("recommend", tiny_run.folder, "--user", "[red]a\x1b[2J\u202eb", "-k", 1).stdout
    assert r"[red]a\x1b[2J\u202eb" in shown
    assert r"no\x1b]0;x" in command("inspect", "no\x1b]0;x", status=2).stderr
