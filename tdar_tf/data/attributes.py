"""Which columns of the items are attributes: labels that items share, such as a category, a brand or "in stock"."""

import polars as pl

from tdar_tf.data.columns import LIST_MARK, bare, plain

SEPARATOR = "|"
"""Stands between the values of an item that has several, as in "Action|Drama"."""

LONGEST_VALUE = 60
_FEW_VALUES = 20
_MOST_NUMBERS = 200
_LABEL_NAMES = ("brand", "category", "categories", "genre", "genres", "tags")
_LIST_NAMES = ("categories", "genre", "genres", "tags", "keywords", "labels")
# An address, a nested record, an amount of money or a measure, and a moment.
_NO_LABEL = r"://|^www\.|^\{|^\p{Sc}|\p{Sc}$|^-?\d+[.,]\d\d+$|\d:\d\d:\d\d"


def read_attributes(cells: pl.DataFrame, item_count: int) -> pl.DataFrame:
    """One row an item and one column an attribute, from rows of a numbered `item` and the columns that may be one.

    A cell holds the item's distinct values, sorted and joined by `SEPARATOR`, or "".
    """
    items = pl.DataFrame({"item": pl.int_range(item_count, dtype=pl.Int32, eager=True)})
    columns = {}
    for name in sorted(column for column in cells.columns if column != "item"):
        values = _values(pl.DataFrame({"item": cells["item"], "value": cells[name]}), name)
        if _are_labels(values, name):
            joined = values.group_by("item").agg(pl.col("value").sort().str.join(SEPARATOR))
            columns[bare(name)] = items.join(joined, on="item", how="left", maintain_order="left")["value"].fill_null(
                ""
            )
    return pl.DataFrame(columns)


def _values(cells: pl.DataFrame, name: str) -> pl.DataFrame:
    """A comma parts values only where the name says so and nothing else does: "Home, Garden" is one category."""
    value = pl.col("value").str.replace_all(LIST_MARK, SEPARATOR)
    if name.endswith(":token_seq"):
        value = value.str.replace_all(" ", SEPARATOR)
    elif plain(name) in _LIST_NAMES and not cells.select(value.str.contains(SEPARATOR, literal=True).any()).item():
        value = value.str.replace_all("[,;]", SEPARATOR)
    values = cells.with_columns(value.str.split(SEPARATOR)).explode("value")
    tidy = pl.col("value").str.replace_all("&amp;", "&").str.replace_all(r"\s+", " ").str.strip_chars()
    return values.with_columns(tidy).filter(pl.col("value") != "").unique()


def _are_labels(values: pl.DataFrame, name: str) -> bool:
    value = values["value"]
    if value.is_empty():
        return False
    if plain(name) in _LABEL_NAMES:
        return True
    distinct = value.n_unique()
    is_odd = value.str.contains(_NO_LABEL) | (value.str.len_chars() > LONGEST_VALUE)
    is_amount = distinct > _MOST_NUMBERS and value.cast(pl.Float64, strict=False).null_count() == 0
    is_shared = distinct <= max(_FEW_VALUES, len(value) // 2)
    return is_shared and not is_amount and is_odd.sum() <= len(value) // 10
