"""Titles and descriptions, for reviewed items and for those that nobody has reviewed yet."""

import html
import logging
from dataclasses import replace

import polars as pl

from tdar_tf.config import ReadSettings
from tdar_tf.data.attributes import read_attributes
from tdar_tf.data.columns import ITEM_NAMES, OTHER, Layout
from tdar_tf.data.counting import WordCounts, stack_counts, with_counts
from tdar_tf.data.counts import positions, recolumn, sum_rows
from tdar_tf.data.domain import Domain
from tdar_tf.data.files import Data
from tdar_tf.data.streams import reading
from tdar_tf.data.tables import tables
from tdar_tf.data.tokens import TAG
from tdar_tf.errors import InputError

DESCRIPTION_CHARACTERS = 600
_ATTRIBUTE_CHARACTERS = 1_000
_MISSING_SHARE = 0.1

logger = logging.getLogger(__name__)


def add_items(domain: Domain, data: Data, settings: ReadSettings, leave_out: pl.Series) -> Domain:
    """The domain with the items of `data`, but for those of `leave_out`. Integer item ids change."""
    counted: list[tuple[pl.DataFrame, WordCounts]] = []
    layout = Layout.of_items(settings)
    for name, batches in tables(data, layout, settings.encoding):
        with reading(name, settings.encoding):
            counted += with_counts(map(_cells, batches))
    if not counted:
        raise InputError(f"{name} has no rows.")
    words = stack_counts([counts for _, counts in counted])
    rows = pl.concat([cells for cells, _ in counted], how="diagonal").with_row_index()
    if blank := rows["item"].null_count():
        logger.warning("%d rows of the items have a blank id, and are dropped.", blank)
    rows = rows.filter(~pl.col("item").is_in(leave_out.implode()))
    _warn_of_missing(domain.item_ids.gather(domain.pairs["item"].unique().sort()), rows["item"])
    if not rows["has_text"].any():
        logger.warning(
            "The items give no words. Call a column 'title' or 'description'; theirs are %s.", list(layout.offered)[:40]
        )

    item_ids = pl.concat([domain.item_ids, rows["item"]]).unique().sort()
    terms = pl.concat([domain.terms, words.terms]).unique().sort()
    rows, moved = rows.with_columns(item=positions(rows["item"], item_ids)), positions(domain.item_ids, item_ids)
    distinct = rows.unique(["item", "text"], maintain_order=True)
    item_words = recolumn(words.counts[distinct["index"].to_numpy()], words.terms, terms)
    others = {name.removeprefix(OTHER): rows[name] for name in rows.columns if name.startswith(OTHER)}
    return replace(
        domain.by_terms(terms),
        item_ids=item_ids,
        titles=_one_an_item(rows, "title", len(item_ids)),
        descriptions=_one_an_item(rows, "description", len(item_ids)),
        attributes=read_attributes(pl.DataFrame({"item": rows["item"], **others}), len(item_ids)),
        pairs=domain.pairs.with_columns(item=moved.gather(domain.pairs["item"])),
        views=domain.views.with_columns(item=moved.gather(domain.views["item"])),
        item_words=sum_rows(item_words, distinct["item"], len(item_ids)),
    ).with_used_terms()


def _warn_of_missing(sold: pl.Series, listed: pl.Series) -> None:
    missing = sold.filter(~sold.is_in(listed.implode()))
    if len(missing) > len(sold) * _MISSING_SHARE:
        loose = pl.first().str.to_lowercase().str.strip_chars_start("0").str.strip_suffix(".0").alias("loose")
        alike = missing.to_frame("sold").with_columns(loose).join(listed.to_frame().with_columns(loose), on="loose")
        example = "{0!r} beside {2!r} in the items".format(*min(alike.rows())) if len(alike) else repr(missing[0])
        logger.warning(
            "%d of the %d sold items are not among the items, so they have no title, such as %s.",
            *(len(missing), len(sold), example),
        )


def _cells(batch: pl.DataFrame) -> pl.DataFrame:
    """All the `text` that gives words, and no more of the other cells than is kept."""
    batch = batch.with_columns(pl.lit(None, pl.String).alias(role) for role in ITEM_NAMES if role not in batch)
    description = pl.coalesce(pl.col("description").replace("", None), "features").str.replace_all(TAG, " ")
    return batch.select(
        "item",
        "title",
        description.str.strip_chars().str.head(DESCRIPTION_CHARACTERS),
        pl.selectors.starts_with(OTHER).str.head(_ATTRIBUTE_CHARACTERS),
        text=pl.concat_str(pl.col(list(ITEM_NAMES)[1:]), separator=" ", ignore_nulls=True),
    )


def _one_an_item(rows: pl.DataFrame, name: str, item_count: int) -> pl.Series:
    """Of an item's several texts the last in sorted order, so that the order of the rows changes nothing."""
    chosen = rows.group_by("item").agg(pl.col(name).max()).drop_nulls()
    texts = [""] * item_count
    for item, text in chosen.iter_rows():
        texts[item] = " ".join(html.unescape(text).split())
    return pl.Series(name, texts, pl.String)
