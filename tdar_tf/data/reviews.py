"""Tables of reviews, orders or events to typed rows and word counts. Text is counted batch by batch and let go."""

import logging
from collections import Counter

import polars as pl

from tdar_tf.config import ReadSettings
from tdar_tf.data.columns import SKIP, Layout, option
from tdar_tf.data.counting import WordCounts, stack_counts, with_counts
from tdar_tf.data.dates import is_placeholder, parse_dates
from tdar_tf.data.domain import PARTS
from tdar_tf.data.files import Data
from tdar_tf.data.ids import one_item_a_row, shape, without_na
from tdar_tf.data.likes import liked_ratings, parse_events, parse_numbers
from tdar_tf.data.streams import reading
from tdar_tf.data.tables import tables
from tdar_tf.errors import InputError

_BLANKS = r"(?i)^(?:[-?]*|#?n/?a|<na>|na[nt]|null|none|\\n|undefined|unknown|nr|unrated|not rated|no rating)$"
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_TYPED_ROLES = ("time", "rating", "quantity", "event", "split")

logger = logging.getLogger(__name__)


def read_reviews(
    data: Data, layout: Layout, settings: ReadSettings, sequence_tokens: int, rules: Counter[str]
) -> tuple[pl.DataFrame, WordCounts]:
    """Typed rows, and their words. `rules` counts the rows that each rule of reading applied to.

    The columns are `user`, `item`, `time`, `liked`, `quantity`, `event` and `split`; hashes of the `text` and of the
    `unread` cells; `has_text`; `is_fragment`; and `index`, the row of the words.
    """
    frames, words, start = [], list[WordCounts](), 0
    for name, batches in tables(data, layout, settings.encoding):
        with reading(name, settings.encoding):
            table = []
            for cells, counts in with_counts(map(_without_blanks, batches), sequence_tokens):
                table.append(cells)
                words.append(counts)
            if table:
                cells, table = pl.concat(table, how="diagonal").with_row_index(offset=start), []
                start += len(cells)
                frames.append(_Table(name, cells, settings, rules).typed())
    if not frames:
        raise InputError(f"{name} has no rows.")
    layout.check_found(*([] if settings.min_rating is None else ["rating"]))
    return pl.concat(frames), stack_counts(words)


def _without_blanks(cells: pl.DataFrame) -> pl.DataFrame:
    """A row without ids, such as a line of totals, is dropped whatever else it holds."""
    has_ids = pl.col("user").is_not_null() & pl.col("item").is_not_null()
    trimmed = (pl.col(role).str.strip_chars() for role in _TYPED_ROLES if role in cells)
    return cells.with_columns(pl.when(has_ids & ~cell.str.contains(_BLANKS)).then(cell) for cell in trimmed)


class _Table:
    """One table's cells. Its scale of ratings and its order of day and month are its own."""

    def __init__(self, name: str, cells: pl.DataFrame, settings: ReadSettings, rules: Counter[str]) -> None:
        self.name, self.settings, self.rules = name, settings, rules
        self.cells = cells.with_columns(without_na(cells["user"]), without_na(cells["item"]))
        self.is_fragment = self._fragments()

    def typed(self) -> pl.DataFrame:
        ratings, events = self._given("rating"), parse_events(self._given("event"), self.settings.events)
        liked = liked_ratings(self._numbers("rating"), ratings, self.settings, self.rules)
        quantity = self._numbers("quantity").cast(pl.Float32)
        if events.count():  # Among events, a row that says nothing of itself is no purchase.
            says_nothing = events.is_null() & liked.is_null() & quantity.is_null() & ~self.cells["has_text"]
            events = events.scatter(says_nothing.arg_true(), "ignore")
        self.rules["are dislikes: seen, but not liked"] += int((events == "dislike").sum())
        rows = self.cells.select(
            *("user", "item", "text", "has_text", "unread", "index"),
            time=self._dates(),
            liked=pl.when(events == "dislike").then(False).otherwise(liked),
            quantity=quantity,
            event=events,
            split=_parse_splits(self._given("split")),
            is_fragment=self.is_fragment,
        )
        listed = one_item_a_row(rows)
        self.rules["were added for the further items of a cell that lists several"] += len(listed) - len(rows)
        return listed

    def _given(self, role: str) -> pl.Series:
        if role not in self.cells:
            return pl.repeat(None, len(self.cells), dtype=pl.String, eager=True)
        cells = self.cells[role]
        return pl.select(pl.when(~self.is_fragment).then(cells)).to_series() if self.is_fragment.any() else cells

    def _fragments(self) -> pl.Series:
        """Spreadsheets leave out a row's last empty cells, but the rest of a broken line is short too."""
        short = self.cells.get_column("is_short", default=pl.repeat(False, len(self.cells), eager=True))
        if not short.any():
            return short
        shapes = self.cells.select(shape(pl.col("user")), shape(pl.col("item")).alias("other"))
        is_like_whole_rows = pl.all_horizontal(each.is_in(each.filter(~short).implode()) for each in shapes)
        is_fragment = short & ~pl.select(is_like_whole_rows.fill_null(False)).to_series() & (not short.all())
        self.rules["have fewer cells than the header"] += int(short.sum())
        logger.warning(
            "%s: rows with fewer cells than the header: %s. Of those, %d have no ids like the other rows', and are "
            "dropped. Text that holds a line break needs quotes around it.",
            *(self.name, self._lines(short), is_fragment.sum()),
        )
        return is_fragment

    def _dates(self) -> pl.Series:
        cells = self._given("time")
        if not cells.count():
            return cells.cast(pl.Int64)
        seconds = parse_dates(cells, self.settings.date_order)
        unread = cells.is_not_null() & seconds.is_null()
        if unread.any():
            unread &= ~is_placeholder(cells)
            fix = f"Write it like 2024-01-31, check {option('date_order')}, or do without dates"
            self._check_unread("date", cells, unread, f"{fix} by giving --time-column {SKIP}")
            self.rules["have a placeholder for a date"] += cells.count() - seconds.count() - int(unread.sum())
        return seconds

    def _numbers(self, role: str) -> pl.Series:
        cells = self._given(role)
        numbers = parse_numbers(cells)
        fix = f"It is not a number. Mend it, or give {option(f'{role}_column')} another column or {SKIP}"
        self._check_unread(role, cells, cells.is_not_null() & numbers.is_null(), fix)
        return numbers

    def _check_unread(self, what: str, cells: pl.Series, unread: pl.Series, fix: str) -> None:
        """A few unreadable cells cost only themselves."""
        if count := int(unread.sum()):
            example = f"{cells.filter(unread)[0]!r:.60}"
            if 2 * count > cells.count():
                raise InputError(
                    f"Cannot read the {what} {example}, in line {self.cells['line'].filter(unread)[0]}. {fix}."
                )
            self.rules[f"have a {what} that cannot be read, and go without"] += count
            logger.warning(
                "%s: rows whose %s cannot be read, such as %s: %s.", self.name, what, example, self._lines(unread)
            )

    def _lines(self, mask: pl.Series) -> str:
        lines = self.cells["line"].filter(mask)
        listed = ", ".join(map(str, lines[:10])) + ", ..." * (len(lines) > 10)
        return f"{len(lines):,} (line{'s' * (len(lines) > 1)} {listed})"


def _parse_splits(cells: pl.Series) -> pl.Series:
    if not cells.count():
        return cells.cast(pl.Enum(PARTS))
    parts = cells.str.to_lowercase().replace_strict(_SPLITS, default=None, return_dtype=pl.Enum(PARTS))
    for cell in cells.filter(cells.is_not_null() & parts.is_null()).sort():
        raise InputError(f"The split {cell!r:.60} is not train, validation or test. Mend it, or rename the column.")
    return parts
