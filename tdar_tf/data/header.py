"""Which of a table's first rows is its header, if any is."""

import re
from collections.abc import Sequence

from tdar_tf.data.columns import Layout

HEADER_SEARCH = 30
"""The header is looked for among this many rows."""

Row = Sequence[str]

_NUMBER_OR_DATE = re.compile(r"\s*-?\d[\d\s.,:/+TZ-]*")
_MOVIELENS_RATINGS = re.compile(r"\d+\t\d+\t\d\d?(\.\d)?\t\d{9,10}")


def header_rank(row: Row, layout: Layout) -> tuple[int, bool]:
    """Highest for the row with the most known names; failing that, for one with several cells."""
    return layout.score(row), sum(map(bool, row)) > 1


def find_header(rows: Sequence[Row], layout: Layout, delimiter: str = "") -> tuple[list[str], int]:
    """The columns' names, and the place of the first row of data."""
    best = max(range(len(rows)), key=lambda place: header_rank(rows[place], layout))
    first = next((place for place, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    if layout.names_ids(rows[best]) or not _is_data(rows[first], rows[first + 1 :], layout):
        return list(rows[best]), best + 1
    known = _movielens_names(rows[first], layout, delimiter)
    width = max(map(len, rows[first:]))
    return [f"{name} (column {place})".strip() for place, name in enumerate([*known, *[""] * width][:width], 1)], first


def _is_data(row: Row, later: Sequence[Row], layout: Layout) -> bool:
    if list(row) == [str(place) for place in range(len(row))]:  # As pandas names columns.
        return False
    columns = [
        (cell, [other[place] for other in later if other[place:] and other[place]]) for place, cell in enumerate(row)
    ]
    if any(
        cell and below and not _has_digit(cell) and all(map(_NUMBER_OR_DATE.fullmatch, below))
        for cell, below in columns
    ):
        return False
    if any(all(map(_NUMBER_OR_DATE.fullmatch, [cell, *below[:1]])) for cell, below in columns):
        return True
    heads_codes = any(
        cell and below and not _has_digit(cell) and all(map(_has_digit, below)) for cell, below in columns
    )
    return layout.has_positions and not layout.score(row) and not heads_codes


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _movielens_names(row: Row, layout: Layout, delimiter: str) -> list[str]:
    """MovieLens's ratings.dat, u.data, movies.dat and u.item have no header, but are told by their form."""
    if layout.is_of_items:
        return {"::": ["item", "title", "genres"], "|": ["item", "title"]}.get(delimiter, [])
    is_ratings = delimiter in ("::", "\t") and _MOVIELENS_RATINGS.fullmatch("\t".join(row))
    return ["user", "item", "rating", "timestamp"] if is_ratings else []
