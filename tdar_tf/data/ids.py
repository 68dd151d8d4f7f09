"""Cells that are no id, or several."""

import logging

import polars as pl

from tdar_tf.data.columns import LIST_MARK

_NULL_MARKERS = ("", "NULL", "null", "(null)", r"\N", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "undefined")
_SEPARATORS = ";|,"

logger = logging.getLogger(__name__)


def trimmed(ids: pl.Expr) -> pl.Expr:
    """Null where a cell is blank, or holds what a database or a script writes for nothing."""
    ids = ids.str.strip_chars()
    return pl.when(~ids.is_in(_NULL_MARKERS)).then(ids)


def without_na(ids: pl.Series) -> pl.Series:
    """`NA` may be a name. Again and again among codes, it is R's mark for nothing."""
    is_na = ids == "NA"
    if is_na.sum() > 1 and not is_na.all() and ids.filter(~is_na).str.contains(r"\d").all():
        return ids.replace("NA", None)
    return ids


def shape(ids: pl.Expr) -> pl.Expr:
    """Whether a cell has digits, letters and spaces, which tells an id from a piece of prose."""
    return sum((ids.str.contains(kind) * 2**bit for bit, kind in enumerate((r"\d", r"\pL", r"\s"))), pl.lit(0))


def one_item_a_row(rows: pl.DataFrame) -> pl.DataFrame:
    """A row whose `item` is a list, such as a basket, becomes a row for each."""
    item = pl.col("item")
    cells = rows["item"].unique().drop_nulls()
    if not cells.str.contains(rf"^\[|[{LIST_MARK}{_SEPARATORS}]").any():
        return rows
    inside = item.str.strip_chars("[]").str.replace_all(r"""["']""", "").str.replace_all(",", LIST_MARK)
    is_list = item.str.contains(r"""^\[\s*(?:["'].*["']|[\d\s,]*)\s*\]$|^\[[^\[\]]*,[^\[\]]*\]$""")
    marked = pl.when(is_list).then(inside).otherwise(item)
    for separator in _SEPARATORS:
        if _parts_items(cells.to_frame().filter(~is_list)["item"], separator):
            logger.warning("Cells of the item column hold several items, and are split at %r.", separator)
            marked = marked.str.replace_all(separator, LIST_MARK, literal=True)
    return rows.with_columns(item=marked.str.split(LIST_MARK)).explode("item").with_columns(item=trimmed(item))


def _parts_items(cells: pl.Series, separator: str) -> bool:
    """Items also come alone, or in another order. The parts of one id, as in "shirt|red" or "I, Tonya", do not."""
    lists = cells.filter(cells.str.contains(separator, literal=True)).str.split(separator)
    if lists.is_empty():
        return False
    first, others = lists.list.first().str.strip_chars(), lists.list.slice(1).explode().str.strip_chars()
    items = pl.concat([cells, first.filter(first.is_in(others.implode()))])
    return 2 * pl.concat([first, others]).is_in(items.implode()).sum() >= len(first) + len(others) and bool(
        others.is_in(items.implode()).any()
    )
