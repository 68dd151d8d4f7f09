from datetime import UTC, date, datetime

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
    for cell in "25/03/2024", "3/25/24", "25.03.2024", "03 25, 2024", "45376", "25032024", "3252024", "20240325.0":
        assert parse(cell) == [DAY], cell


def test_spellings_of_a_moment():
    cells = "2024-03-25 14:30", "2024-03-25T14:30:00.123Z", "2024-03-25 16:30:00 +0200", "2024-03-25T09:00:00-05:30"
    cells += "3/25/2024 2:30 PM", "Mon, 25 Mar 2024 14:30:00 GMT", "Mon Mar 25 14:30:00 +0000 2024", "20240325143000"
    assert parse(*cells, "20240325T143000Z", "March 25, 2024 at 2:30 p.m.") == [MOMENT] * 10
    assert parse("202403251430", "20240325 1430", "20240325143000123") == [MOMENT] * 3
    assert parse("45376.604166667") == [MOMENT]
    assert parse("3/25/2024 12:00 AM") == [DAY]


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"'01/02/2024' is ambiguous.*--date-order"):
        parse("01/01/2024", "01/02/2024")
    assert parse("01/02/2024", order="day-first") == parse("2024-02-01")
    assert parse("01/02/2024", "01/13/2024", None) == parse("2024-01-02", "2024-01-13", None)


def test_a_year_of_two_digits_may_come_first_or_last():
    days = pl.date_range(date(2023, 1, 1), date(2023, 3, 31), eager=True)
    for spelling in "%y/%m/%d", "%d/%m/%y", "%m-%d-%y", "%y%m%d", "%d%m%y":
        assert parse(*days.dt.strftime(spelling)) == days.dt.epoch("s").to_list(), spelling
    assert parse(*days.dt.strftime("%d/%m/%y"), "31/02/23") == [*days.dt.epoch("s"), None]
    with pytest.raises(InputError, match=r"ambiguous.*day-first or year-first"):
        parse("24-03-25")
    assert parse("24-03-25", order="year-first") == [DAY]


def test_mixed_orders_are_refused():
    with pytest.raises(InputError, match="'01/13/2024', are not"):
        parse("13/01/2024", "01/13/2024")


@pytest.mark.parametrize("cell", ["20240325", "45376", "1711324800", "25032024", "2024-03-25 00:00:00"])
def test_a_placeholder_is_no_date_and_moves_no_other(cell):
    marks = "0", "-1", "99999999", "9999-12-31", "1900-01-01", "1970-01-01 00:00:00", "0000-00-00", "12/30/1899"
    assert parse(cell, *marks) == [DAY, *[None] * len(marks)]
    assert parse(cell, "0", "-1") == [DAY, None, None]


def test_years_months_and_counters(caplog):
    assert parse("2023", "2024") == parse("202301", "202401") == parse("2023-01-01", "2024-01-01")
    assert parse("0", "1", "2", "3") == [0, 1, 2, 3]
    assert "only put the rows in order" in caplog.text


@pytest.mark.parametrize("cell", ["soon", "2024-02-30", "14:30", "2024-03-25 99:00", "17"])
def test_a_few_bad_dates_cost_only_themselves_and_many_are_refused(tmp_path, caplog, cell):
    path = tmp_path / "orders.csv"
    path.write_text(f'user,item,text,date\na,x,"two\nlines",2024-03-25\n\nb,x,,{cell}\nc,x,,2024-03-25\n')
    assert read_domain(path)[0].pairs["time"].to_list() == [DAY, None, DAY]
    assert f"such as '{cell}': 1 (line 5)" in caplog.text
    path.write_text(f"user,item,date\na,x,2024-03-25\nb,x,{cell}\nc,x,{cell}\n")
    with pytest.raises(InputError, match=f"Cannot read the date '{cell}', in line 3"):
        read_domain(path)


def test_blanks_and_typed_columns():
    frame = pl.DataFrame({"user": ["a", "b"], "item": "x", "date": ["N/A", "2024-03-25 14:30"]})
    typed = pl.col("date").str.to_datetime(strict=False, time_zone="UTC").dt.convert_time_zone("Asia/Tokyo")
    for data in frame, frame.with_columns(typed):
        assert read_domain(data)[0].pairs["time"].to_list() == [None, MOMENT]
