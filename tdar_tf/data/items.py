"""Titles and descriptions, for reviewed items and for those that nobody has reviewed yet."""

import html
import logging
from dataclasses import replace

import polars as pl

from tdar_tf.config import ReadSettings
from tdar_tf.data.columns import Layout
from tdar_tf.data.counting import WordCounts, stack_counts
from tdar_tf.data.counts import positions, recolumn, sum_rows
from tdar_tf.data.domain import Domain
from tdar_tf.data.files import Data
from tdar_tf.data.rows import with_counts
from tdar_tf.data.streams import reading
from tdar_tf.data.tables import tables
from tdar_tf.errors import InputError

logger = logging.getLogger(__name__)


def add_items(domain: Domain, data: Data, settings: ReadSettings, leave_out: pl.Series) -> Domain:
    """The domain with the items of `data`, but for those of `leave_out`. Integer item ids change."""
    counted: list[tuple[pl.DataFrame, WordCounts]] = []
    text = pl.concat_str(pl.exclude("item"), separator=" ", ignore_nulls=True)
    for name, batches in tables(data, Layout.of_items(settings), settings.encoding):
        with reading(name, settings.encoding):
            counted += with_counts(cells.select("item", "title", text=text) for cells in batches)
    if not counted:
        raise InputError(f"{name} has no rows.")
    words = stack_counts([counts for _, counts in counted])
    rows = pl.concat(cells for cells, _ in counted).with_row_index()
    if blank := rows["item"].null_count():
        logger.warning("%d rows of the items have a blank id, and are dropped.", blank)
    rows = rows.filter(~pl.col("item").is_in(leave_out.implode())).unique(["item", "text"], maintain_order=True)
    if not domain.item_ids.is_in(rows["item"].implode()).any():
        logger.warning("No id of the items occurs in the reviews, whose ids look like %r.", domain.item_ids[0])

    item_ids = pl.concat([domain.item_ids, rows["item"]]).unique().sort()
    terms = pl.concat([domain.terms, words.terms]).unique().sort()
    item_words = recolumn(words.counts[rows["index"].to_numpy()], words.terms, terms)
    return replace(
        domain.by_terms(terms),
        item_ids=item_ids,
        titles=_titles(rows, item_ids),
        pairs=domain.pairs.with_columns(item=positions(domain.item_ids, item_ids).gather(domain.pairs["item"])),
        item_words=sum_rows(item_words, positions(rows["item"], item_ids), len(item_ids)),
    ).with_used_terms()


def _titles(rows: pl.DataFrame, item_ids: pl.Series) -> pl.Series:
    """Of an item's several titles the last in sorted order, so that the order of the rows changes nothing."""
    chosen = rows.group_by("item").agg(pl.col("title").max())
    titles = chosen["title"].gather(positions(item_ids, chosen["item"])).fill_null("")
    return pl.Series("title", [" ".join(html.unescape(title).split()) for title in titles], pl.String)
