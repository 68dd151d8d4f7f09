"""Standard output. Ids, titles and words are printed as plain text, never as markup or control codes."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# One long title should not push every other row's columns off the screen.
_WIDEST_PADDING = 48


def printable(text: str) -> str:
    """With control characters spelled out, so that no id can move the cursor or turn a line around."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    from rich.cells import cell_len

    table = [[printable(_cell(value)) for value in row] for row in (headers, *rows)]
    widths = [min(max(map(cell_len, column)), _WIDEST_PADDING) for column in zip(*table, strict=True)]
    if title:
        say(title)
    for row in table:
        print(
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def show_frame(frame: pl.DataFrame) -> None:
    show_table(frame.columns, frame.iter_rows())


def _cell(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
