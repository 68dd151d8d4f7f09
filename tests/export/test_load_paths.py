"""export/check.py on a real run's export: the C++ load path, and a plain session."""

import shutil

import polars as pl
import pytest

from export import check
from tdar_tf.export.warmup import read_warmup, write_warmup
from tdar_tf.retrieval.contract import SIGNATURES


def test_every_signature_answers_through_the_cpp_load_path(tiny_export, capsys):
    assert check.main([str(tiny_export), "--cpp"]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == [f"{name}: 2 of 2 answers agree" for name in sorted(SIGNATURES)]


def test_a_wrong_answer_or_an_unasked_signature_fails_the_check(tiny_export, tmp_path, capsys):
    version = shutil.copytree(tiny_export, tmp_path / "1")
    right, wrong_items, wrong_scores = ([*read_warmup(version)][1] for _ in range(3))
    wrong_items.outputs["item_id"][:, 0] = b"another item"
    wrong_scores.outputs["score"][0, 0] += 1
    write_warmup(version, [right, wrong_items, wrong_scores])
    assert check.main([str(version)]) == 1
    report = capsys.readouterr().out
    assert "serving_default: 1 of 3 answers agree" in report
    assert "recommend: 0 of 0 answers agree" in report


def test_a_folder_that_is_no_version_gets_a_message(tmp_path, capsys):
    with pytest.raises(SystemExit):
        check.main([str(tmp_path)])
    assert "Give one version's folder" in capsys.readouterr().err


def test_no_review_is_in_the_export(tiny_export, review_files):
    stored = b"".join(path.read_bytes() for path in tiny_export.rglob("*") if path.is_file())
    reviews = pl.read_csv(review_files.target)
    assert reviews["user_id"][0].encode() in stored
    assert [text for text in reviews["text"].head(200) if text[:60].encode() in stored] == []
