"""Tables to typed rows and word counts. Text is counted batch by batch and then let go."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from tdar_tf.config import ReadSettings
from tdar_tf.data.columns import Layout, option
from tdar_tf.data.counting import WordCounts, count_words, stack_counts
from tdar_tf.data.dates import parse_dates
from tdar_tf.data.files import Data
from tdar_tf.data.streams import reading
from tdar_tf.data.tables import Batches, tables
from tdar_tf.errors import InputError

THREADS = min(pl.thread_pool_size(), 8)

_BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", r"\n", "0000-00-00", "0000-00-00 00:00:00")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_reviews(
    data: Data, layout: Layout, settings: ReadSettings, sequence_tokens: int
) -> tuple[pl.DataFrame, WordCounts]:
    """Rows of `user`, `item`, `time`, `liked`, `split` and a hash of the `text`, and their words."""
    frames, words = [], []
    for name, batches in tables(data, layout, settings.encoding):
        with reading(name, settings.encoding):
            counted = list(with_counts(batches, sequence_tokens))
            if counted:
                frames.append(_typed(pl.concat(cells for cells, _ in counted), settings))
                words += [counts for _, counts in counted]
    if not frames:
        raise InputError(f"{name} has no rows.")
    layout.check_found(*([] if settings.min_rating is None else ["rating"]))
    return pl.concat(frames), stack_counts(words)


def with_counts(batches: Batches, sequence_tokens: int = 0) -> Iterator[tuple[pl.DataFrame, WordCounts]]:
    """Each batch with a hash in place of its `text`, and its words. Threads count while the next is read."""

    def count(cells: pl.DataFrame) -> tuple[pl.DataFrame, WordCounts]:
        text = cells["text"].fill_null("") if "text" in cells else pl.repeat("", len(cells), eager=True)
        return cells.with_columns(text=text.hash()), count_words(text, sequence_tokens)

    waiting: deque[Future[tuple[pl.DataFrame, WordCounts]]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for cells in batches:
            waiting.append(pool.submit(count, cells))
            if len(waiting) > THREADS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _typed(cells: pl.DataFrame, settings: ReadSettings) -> pl.DataFrame:
    # A row without ids, such as a line of totals, is dropped whatever else it holds.
    has_ids = cells["user"].is_not_null() & cells["item"].is_not_null()

    def given(role: str) -> pl.Series:
        column = cells.get_column(role, default=pl.repeat(None, len(cells), dtype=pl.String, eager=True))
        column = column.str.strip_chars()
        return pl.select(pl.when(has_ids & ~column.str.to_lowercase().is_in(_BLANKS)).then(column)).to_series()

    return cells.select(
        "user",
        "item",
        time=parse_dates(given("time"), settings.date_order),
        liked=_parse_ratings(given("rating")) >= (settings.min_rating or 0),
        split=_parse_splits(given("split")),
        text="text",
    )


def _parse_ratings(cells: pl.Series) -> pl.Series:
    """4, 4.5, 4,5, "4/5" or "4 stars"."""
    ratings = (
        cells.str.extract(r"^([+-]?[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?)(?:$|[ /])")
        .str.replace(",", ".")
        .cast(pl.Float64)
    )
    for cell in cells.filter(cells.is_not_null() & ratings.is_null()).sort():
        raise InputError(f"The rating {cell!r:.60} is not a number. Mend it, or check {option('rating_column')}.")
    return ratings


def _parse_splits(cells: pl.Series) -> pl.Series:
    parts = cells.str.to_lowercase().replace_strict(_SPLITS, default=None, return_dtype=pl.String)
    for cell in cells.filter(cells.is_not_null() & parts.is_null()).sort():
        raise InputError(f"The split {cell!r:.60} is not train, validation or test. Mend it, or rename the column.")
    return parts
