"""The one reader: files or a frame to a Domain."""

import logging

import numpy as np
import polars as pl

from tdar_tf.config import ReadSettings
from tdar_tf.data.columns import Layout
from tdar_tf.data.counting import WordCounts
from tdar_tf.data.counts import no_words, positions
from tdar_tf.data.domain import NO_VIEWS, Domain, merge_pairs, no_texts
from tdar_tf.data.files import Data, check_files
from tdar_tf.data.filtering import k_core, thin
from tdar_tf.data.items import add_items
from tdar_tf.data.rows import read_reviews
from tdar_tf.data.summary import Summary
from tdar_tf.errors import InputError

_RESPELLED_NUMBER = r"^\d+\.0$|^\d[.,]\d+E\+\d+$"

logger = logging.getLogger(__name__)


def read_domain(
    data: Data,
    settings: ReadSettings | None = None,
    items: "Data | None" = None,
    seed: int = 0,
    sequence_tokens: int = 0,
) -> tuple[Domain, Summary]:
    """Reads reviews or purchases, and `items` with their titles and descriptions.

    `seed` draws the pairs that `thin_to` keeps. `sequence_tokens` keeps that many of each review's first words in
    order, for the models that read sequences.

    >>> domain, summary = read_domain(pl.DataFrame({"Customer ID": ["007", "7"], "SKU": ["a", "a"]}))
    >>> domain.user_ids.to_list(), summary.interactions
    (['007', '7'], 2)
    """
    settings = settings or ReadSettings()
    check_files(items)
    layout = Layout.of_reviews(settings)
    rows, words = read_reviews(data, layout, settings, sequence_tokens)
    if "text" in layout.usual and "text" not in layout.found:
        logger.warning("%s", layout.refusal("Found no text column, so no words are used", "text", list(layout.offered)))
    with_ids = rows.with_row_index().drop_nulls(["user", "item"])
    with_text = np.count_nonzero(np.diff(words.counts.indptr))
    whole = _assemble(with_ids, words)
    for id_ in pl.concat([whole.user_ids, whole.item_ids]).str.extract(_RESPELLED_NUMBER, 0).drop_nulls().head(1):
        logger.warning("Ids such as %r look like numbers that a spreadsheet has respelled. They are read as text.", id_)
    dense = k_core(whole, settings.k_core)
    domain = thin(dense, settings.thin_to, seed)
    dropped = {
        "blank user id": rows["user"].null_count(),
        "blank item id": len(rows) - rows["user"].null_count() - len(with_ids),
        "outside the k-core": len(whole.pairs) - len(dense.pairs),
        "thinned out": len(dense.pairs) - len(domain.pairs),
    }
    merged = {
        "exact copy": len(with_ids) - len(whole.reviews),
        "repeated pair": len(whole.reviews) - len(whole.pairs),
    }
    if domain.pairs.is_empty():
        causes = ", ".join(f"{count:,} {cause}" for cause, count in _nonzero(dropped).items())
        raise InputError(f"None of the {len(rows):,} rows is left ({causes}). Check the id columns and k_core.")
    reviewed = domain.item_ids
    if items is not None:
        domain = add_items(domain, items, settings, whole.item_ids.filter(~whole.item_ids.is_in(reviewed.implode())))
    return domain, Summary(
        rows=len(rows),
        interactions=len(domain.pairs),
        users=domain.user_count,
        items=domain.item_count,
        words=len(domain.terms),
        rows_with_text=int(with_text),
        rows_with_date=rows["time"].count(),
        not_liked=len(domain.pairs.filter(~pl.col("liked"))),
        unreviewed_items=domain.item_count - len(reviewed),
        merged=_nonzero(merged),
        dropped=_nonzero(dropped),
        columns={role: sorted(names) for role, names in layout.found.items()},
    )


def _assemble(rows: pl.DataFrame, words: WordCounts) -> Domain:
    user_ids, item_ids = rows["user"].unique().sort(), rows["item"].unique().sort()
    rows = rows.with_columns(user=positions(rows["user"], user_ids), item=positions(rows["item"], item_ids))
    content = ["user", "item", "time", "liked", "split", "text"]
    rows = rows.unique(content).sort(content)
    order = rows["index"].to_numpy()
    pairs, reviews = merge_pairs(rows)
    return Domain(
        user_ids=user_ids,
        item_ids=item_ids,
        titles=no_texts("title", len(item_ids)),
        descriptions=no_texts("description", len(item_ids)),
        attributes=pl.DataFrame(),
        pairs=pairs,
        reviews=reviews,
        views=NO_VIEWS,
        review_words=words.counts[order],
        item_words=no_words(len(item_ids), len(words.terms)),
        terms=words.terms,
        sequences=words.sequences[order],
    ).with_used_terms()


def _nonzero(counts: dict[str, int]) -> dict[str, int]:
    return {cause: count for cause, count in counts.items() if count}
