from datetime import UTC, datetime

import polars as pl
import pytest

from tdar_tf.data.dates import parse_dates
from tdar_tf.data.reading import read_domain
from tdar_tf.errors import InputError

DAY = datetime(2024, 3, 25, tzinfo=UTC).timestamp()
MOMENT = datetime(2024, 3, 25, 14, 30, tzinfo=UTC).timestamp()


def parse(*cells, order=None):
    return parse_dates(pl.Series(cells, dtype=pl.String), order).to_list()


def test_spellings_of_a_day():
    plain = "2024-03-25", "2024/3/25", "25 March 2024", "March 25th, 2024", "25-Mar-24", "25MAR2024", "2024年3月25日"
    others = "Monday, Mar. 25, 2024", "20240325", "1711324800", "1711324800000", "1711324800000000000"
    assert parse(*plain, *others) == [DAY] * 12
    for cell in "25/03/2024", "3/25/24", "25.03.2024", "03 25, 2024", "45376":
        assert parse(cell) == [DAY], cell


def test_spellings_of_a_moment():
    cells = "2024-03-25 14:30", "2024-03-25T14:30:00.123Z", "2024-03-25 16:30:00 +0200", "2024-03-25T09:00:00-05:30"
    cells += "3/25/2024 2:30 PM", "Mon, 25 Mar 2024 14:30:00 GMT", "Mon Mar 25 14:30:00 +0000 2024", "20240325143000"
    assert parse(*cells, "20240325T143000Z", "March 25, 2024 at 2:30 p.m.") == [MOMENT] * 10
    assert parse("45376.604166667") == [MOMENT]
    assert parse("3/25/2024 12:00 AM") == [DAY]


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"'01/02/2024' is ambiguous.*--date-order"):
        parse("01/01/2024", "01/02/2024")
    assert parse("01/02/2024", order="day-first") == parse("2024-02-01")
    assert parse("01/02/2024", "01/13/2024", None) == parse("2024-01-02", "2024-01-13", None)


@pytest.mark.parametrize("cells", [["soon"], ["2024-02-30"], ["13/01/2024", "01/13/2024"], ["24-01-15"], ["14:30"]])
def test_a_bad_date_is_refused(cells):
    with pytest.raises(InputError, match="Cannot read the date"):
        parse(*cells)


def test_blanks_and_typed_columns():
    frame = pl.DataFrame({"user": ["a", "b"], "item": "x", "date": ["N/A", "2024-03-25 14:30"]})
    typed = pl.col("date").str.to_datetime(strict=False, time_zone="UTC").dt.convert_time_zone("Asia/Tokyo")
    for data in frame, frame.with_columns(typed):
        assert read_domain(data)[0].pairs["time"].to_list() == [None, MOMENT]
