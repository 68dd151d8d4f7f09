import csv

import polars as pl
import pytest

from tdar_tf.data.writing import read_ids, write_frame
from tdar_tf.errors import InputError

ORDINARY = ["007", "NA", 'a,"b"', "-0iIx_9-Q", "-5", "+4915112345", "@ann", "ann@example.com", "'quoted", "é"]
FORMULAS = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=A1", "'=1"]
FRAME = pl.DataFrame({"id": [*ORDINARY, *FORMULAS, "{=A1}", "https://example.com"], "rank": 1})


@pytest.mark.parametrize(
    ("suffix", "read"), [("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson), ("xlsx", pl.read_excel)]
)
def test_every_id_comes_back_unchanged(tmp_path, suffix, read):
    write_frame(FRAME.iter_slices(5), path := tmp_path / f"out.{suffix}")
    assert read(path).rows() == FRAME.rows()


def test_csv_changes_only_formulas_and_says_so(tmp_path, caplog):
    write_frame(FRAME[:-2].iter_slices(5), path := tmp_path / "out.csv")
    with path.open(newline="", encoding="utf-8") as file:
        assert [row["id"] for row in csv.DictReader(file)] == [*ORDINARY, *(f"'{cell}" for cell in FORMULAS)]
    assert caplog.text.count("apostrophe") == 1


def test_lists_and_vectors_fit_in_a_cell(tmp_path):
    schema = {"words": pl.List(pl.String), "vector": pl.Array(pl.Float32, 2)}
    frame = pl.DataFrame({"words": [["warm", "amp"]], "vector": [[-0.5, 1]]}, schema)
    write_frame(frame, tmp_path / "out.csv")
    write_frame(frame, tmp_path / "out.xlsx")
    assert pl.read_csv(tmp_path / "out.csv").rows() == [("warm amp", "-0.5 1.0")]
    assert pl.read_excel(tmp_path / "out.xlsx").rows() == [("warm amp", "-0.5 1.0")]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def frames():
        yield FRAME
        raise OSError("No space left")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_frame(frames(), path)
    assert (path.read_text(), list(tmp_path.glob("*out*"))) == ("old", [path])


@pytest.mark.parametrize(("name", "message"), [("out.txt", "one of .csv"), ("none/out.csv", "folder that exists")])
def test_bad_outputs(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_frame(FRAME, tmp_path / name)


def test_a_list_of_ids(tmp_path):
    (path := tmp_path / "ids.txt").write_bytes("\ufeff007\r\n\r\n a b \r\nNA".encode())
    assert read_ids(path) == ["007", "a b", "NA"]
    path.write_bytes(b"caf\xe9")
    with pytest.raises(InputError, match="not UTF-8"):
        read_ids(path)
