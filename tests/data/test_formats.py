import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime
from unittest.mock import patch

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tdar_tf.config import ReadSettings
from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.delimited import delimited_batches
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.errors import InputError

FRAME = pl.DataFrame(
    {
        "user_id": ["007", "7", "NA"],
        "item_id": ["12", "123456789012", "12"],
        "text": ['Warm, "loud";\ncafé', None, "fine"],
        "date": ["2024-01-02", "2024-01-03", "2024-01-04"],
    }
)
TYPED = FRAME.with_columns(pl.col("item_id").cast(pl.Float64), pl.col("date").str.to_date())
CSV = FRAME.write_csv()
SPELLINGS = {
    "comma": CSV,
    "semicolon": FRAME.write_csv(separator=";"),
    "tab": FRAME.write_csv(separator="\t"),
    "mark and CRLF": "\ufeff" + FRAME.write_csv(line_terminator="\r\n"),
    "title": '"Reviews by customer,\nexported today"\n\n' + CSV,
    "empty rows": "\n" + CSV.replace("\nNA", "\n\n,,,\n ,\nNA") + "\n\n",
    "joined exports": CSV.replace("\nNA", "\n\ufeffuser_id,item_id,text,date\nNA"),
    "spare cells": CSV.replace("2024-01-03", "2024-01-03,,"),
    "other names": CSV.replace("user_id,item_id,text,date", " Customer ID,ProductId,REVIEW TEXT,Order-Date"),
    "JSON lines": "\ufeff" + TYPED.write_ndjson() + "\n",
    "JSON array": json.dumps(FRAME.to_dicts(), indent=2),
}


def fingerprint(data, **options):
    return read_domain(data, ReadSettings(**options))[0].fingerprint()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="reviews[1]"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def test_the_reference_frame_is_read_rightly():
    domain, _ = read_domain(FRAME)
    assert domain.user_ids.to_list() == ["007", "7", "NA"]
    assert domain.item_ids.to_list() == ["12", "123456789012"]
    assert domain.terms.to_list() == ["cafe", "fine", "loud", "warm"]
    assert domain.review_words.toarray().tolist() == [[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]]
    assert domain.pairs["time"][0] == datetime(2024, 1, 2, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_files(saved, spelling, pack):
    domain, summary = read_domain(saved(pack(SPELLINGS[spelling].encode())))
    assert (domain.fingerprint(), summary.rows) == (fingerprint(FRAME), 3)


def zipped(content, *others):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "export/reviews.csv", "__MACOSX/export/._reviews.csv", *others:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, zipped])
def test_packed_files(saved, pack):
    TYPED.write_parquet(parquet := io.BytesIO())
    for content in SPELLINGS["spare cells"].encode(), SPELLINGS["JSON lines"].encode(), parquet.getvalue():
        assert fingerprint(saved(pack(content))) == fingerprint(FRAME)
    with pytest.raises(InputError, match="cut short"):
        read_domain(saved(pack(CSV.encode())[:-30]))


RATINGS = pl.DataFrame({"user": [7, 8], "item": [30, 31], "rating": [5, 1], "timestamp": [978300760, 978300761]})
HEADLESS = RATINGS.write_csv(include_header=False)


@pytest.mark.parametrize(
    ("ratings", "items"),
    [
        (HEADLESS.replace(",", "::"), '30::"Up", Again (1999)::Drama|War\n31::Down::War\n'),
        (HEADLESS.replace(",", "\t"), '30|"""Up"", Again (1999)"|01-Jan-1999||0\n31|Down|01-Jan-1995||1\n'),
        (
            "user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + HEADLESS.replace(",", "\t"),
            'item_id:token\tmovie_title:token_seq\tclass:token_seq\n30\t"""Up"", Again (1999)"\tWar\n31\tDown\tWar\n',
        ),
    ],
)
def test_movielens_and_recbole_need_no_option(saved, ratings, items):
    assert fingerprint(saved(ratings)) == fingerprint(RATINGS)
    assert read_domain(saved(ratings), items=saved(items, "items"))[0].titles.to_list() == [
        '"Up", Again (1999)',
        "Down",
    ]


def test_a_warning_gives_the_line_in_a_sheet_and_in_json(tmp_path, saved, caplog):
    frame = FRAME.with_columns(pl.col("date").replace("2024-01-03", "soon"))
    frame.write_excel(workbook := tmp_path / "a.xlsx", position="B4")
    for path, line in (workbook, 6), (saved("\n" + frame.write_ndjson()), 3):
        read_domain(path)
        assert f"(line {line})" in caplog.messages[-1]


def test_a_file_with_no_header_loses_no_row(saved, tmp_path):
    RATINGS.write_excel(workbook := tmp_path / "a.xlsx", include_header=False)
    positions = {"user_column": "1", "item_column": "2", "rating_column": "3", "time_column": "4"}
    for path in saved("\ufeff" + HEADLESS), workbook:
        assert fingerprint(path, **positions) == fingerprint(RATINGS)
        for options in {}, {"user_column": "7", "item_column": "30"}:
            with pytest.raises(InputError, match=r"no header.*by position"):
                fingerprint(path, **options)
    for header in "", "who,what\n", "0,1\n":
        options = ReadSettings(user_column="0" if "0" in header else "1", item_column="1" if "0" in header else "2")
        assert read_domain(saved(header + "u1,amp\nu2,amp\n"), options)[0].user_ids.to_list() == ["u1", "u2"]


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_the_rest_of_a_broken_line_is_no_row(saved, caplog, ending):
    lines = "user,item,text,rating", "c1,pen,Writes well.", "Leaks a little,4", "c2,ink,fine,5", "c3,ink"
    domain, summary = read_domain(saved(ending.join(lines)))
    assert (domain.user_ids.to_list(), summary.dropped) == (["c1", "c2", "c3"], {"piece of a broken line": 1})
    assert "3 (lines 2, 3, 5)" in caplog.text


def test_parquet_and_frames_with_numeric_ids(tmp_path, saved):
    TYPED.write_parquet(path := tmp_path / "reviews.parquet")
    mixed = pd.DataFrame({**FRAME.to_dict(as_series=False), "item_id": [12, "123456789012", 12.0]})
    for data in path, saved(gzip.compress(path.read_bytes())), TYPED, TYPED.to_pandas().set_index("user_id"), mixed:
        assert fingerprint(data) == fingerprint(FRAME)


def test_a_workbook_with_a_cover_sheet_a_title_and_numbers(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "shop.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet().write_row(0, 0, ["About", "this export"])
        sheet = book.add_worksheet()
        for place, row in enumerate([["Reviews"], [], TYPED.columns, [], *TYPED.rows()]):
            sheet.write_row(place, 1, row)
    assert fingerprint(path) == fingerprint(FRAME)


@pytest.mark.parametrize(
    "record",
    [
        {"reviewerID": "u", "asin": "i", "reviewText": "hi", "reviewTime": "01 2, 2024", "unixReviewTime": 1704153600},
        {"user_id": "u", "asin": "x", "parent_asin": "i", "title": "no", "text": "hi", "timestamp": 1704153600000},
        {"review_id": "x", "user_id": "u", "business_id": "i", "text": "hi \ud83d", "date": "2024-01-02 00:00:00"},
    ],
)
def test_amazon_and_yelp_need_no_option(saved, record):
    plain = pl.DataFrame({"user": ["u"], "item": ["i"], "text": ["hi"], "date": [date(2024, 1, 2)]})
    assert fingerprint(saved(json.dumps({**record, "style": {"Size:": [1]}}))) == fingerprint(plain)


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_ndjson, pl.DataFrame.write_json])
def test_many_batches_give_the_same_as_one(saved, monkeypatch, write):
    frame = generate_reviews(40, 10, 20).with_columns(pl.col("text").str.replace(" ", '\n"'))
    whole = fingerprint(frame)
    monkeypatch.setattr(limits, "LINE_BYTES", 1500)
    assert fingerprint(saved(write(frame))) == fingerprint(frame) == whole


CELLS = st.text('ab ,"\n\r', max_size=6)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(CELLS, max_size=3), max_size=12), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(0, 12))
def test_blocks_and_single_rows_read_alike(tmp_path_factory, rows, ending, stray):
    """The stray quote, as in 12" vinyl, ends the quick reading somewhere in the file."""
    lines = [",".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows]
    lines.insert(stray, '12" a')
    rows.insert(stray, ['12" a'])
    start = f"title{ending}user,item,text{ending}"
    (path := tmp_path_factory.getbasetemp() / "cells.csv").write_bytes((start + ending.join(lines)).encode())
    with patch.object(limits, "LINE_BYTES", 48):
        batches = delimited_batches(path, start, Layout.of_reviews(ReadSettings()), "utf-8")
        read = [list(row) for batch in batches for row in batch[:, :3].fill_null("").rows()]
    assert read == [[*row, "", "", ""][:3] for row in rows if "".join(row).strip()]


def test_a_key_that_appears_late_is_read(saved, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 100)
    path = saved('{"user": 1, "item": 12345678901234567890123}\n' * 9 + '{"user": "01", "item": 2, "text": "late"}')
    domain, _ = read_domain(path)
    assert (domain.terms.to_list(), domain.item_ids[0]) == (["late"], "12345678901234567890123")


def test_short_rows_and_a_header_alone(saved):
    saved("user,item,text", "empty.csv")
    _, summary = read_domain(saved("user,item,text\na,b\nc,d,e\n", "short.csv").parent / "*.csv")
    assert summary.interactions == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("spelling", ["comma", "JSON lines"])
def test_an_encoding_is_named_never_guessed(saved, spelling, encoding):
    path = saved(SPELLINGS[spelling].lstrip("\ufeff").encode(encoding))
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read_domain(path)
    assert fingerprint(path, encoding=encoding) == fingerprint(FRAME)


LONG = "user,item,text\n" + "a,b,some words\n" * 10_000
BAD_FILES = {
    "no rows": b"",
    "has no rows": b"user,item\n",
    "not UTF-8.*--encoding": LONG.encode() + b"a,b,caf\xe9\n",
    "is not UTF-8": LONG.encode() + b"a,caf\xe9\n",
    "Line 3 has 4 cells": b"user,item,text\na,b,c\nd,e,one, two\n",
    "line 2 has a quote": b'user,item,text\na,b,"open\nc,d,"fine"\n',
    "line 3 has a quote": b'user,item,text\na,b,c\nd,e,"open\nf,g,swallowed\n',
    "line 3 has a quote.*swallows": b'user,item,text\nu1,a,ok\nu2,b,"Best\nu3,c,fine\nu4,d,is 12"\n',
    "zip archive of 2 files": zipped(CSV, "items.csv"),
    "Line 1 starts no.*exported": b'# exported\n{"user": 1, "item": 2}',
    "is a record": b'{"user": {"id": 1}, "item": 2}',
    "cut short": gzip.compress(LONG.encode())[:-20],
    "damaged": b"PAR1 and no more",
    "Line 2 starts no whole JSON": b'{"user": 1, "item": 2}\n{"user": 1, "it',
    "ends before its array": b'[{"user": 1, "item": 2},',
    "starts no whole JSON": b'{"user": ' + b"[" * 100_000,
    "Line 1 starts no": b"{'user': __import__('os').getpid(), 'item': 1}\n",
    "line break": b'user,item\n"a\nb",c\n',
    "limit of 1,000 characters": b"user,item\n" + b"a" * 1001 + b",b\n",
    "limit of 1,000,000 characters": b"user,item,text\na,b," + b"c" * 1_000_001,
    "Save it as xlsx": b"\xd0\xcf\x11\xe0",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_its_name_and_the_cause(saved, message):
    with pytest.raises(InputError, match=rf"reviews\[1\].*{message}"):
        read_domain(saved(BAD_FILES[message]))


@pytest.mark.parametrize("start", [b"user,item\na,", b'{"user": "'])
def test_an_endless_line_is_refused(saved, start):
    with pytest.raises(InputError, match="limit of 8 MiB"):
        read_domain(saved(gzip.compress(start + b"a" * 3 * limits.LINE_BYTES, 1)))


def test_a_file_that_unpacks_without_end_is_refused(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**17)
    with zipfile.ZipFile(workbook := tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", " " * 2**22)
    pl.select(user=pl.repeat("a", 3_000_000), item=pl.lit("b")).write_parquet(
        parquet := tmp_path / "a.parquet", row_group_size=3_000_000
    )
    empty = b"user,item\n" + b"\n" * 2**22
    packed = [saved(pack(empty), str(place)) for place, pack in enumerate([gzip.compress, bz2.compress, zipped])]
    for path in *packed, workbook, parquet:
        with pytest.raises(InputError, match="200 times its size"):
            read_domain(path)


def test_a_refusal_early_in_a_long_file_ends_the_process_cleanly(saved):
    """A reader that works ahead in a thread of its own can abort or hang the interpreter at exit."""
    path = saved('user,item\n"a\nb",c\n' + f"a,{'b' * 900}\n" * 40_000)
    code = "import sys; from tdar_tf.data.reading import read_domain; read_domain(sys.argv[1])"
    result = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr.endswith("Remove it.\n")) == (1, True)


def test_a_workbook_with_a_far_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user", "item"])
        sheet.write(1_000_000, 16_000, "far")
    with pytest.raises(InputError, match="cells"):
        read_domain(path)


def test_ids_that_lost_digits_are_refused():
    with pytest.raises(InputError, match="too long to be exact"):
        read_domain(pl.DataFrame({"user": [1.2345678901234567e17], "item": ["a"]}))
