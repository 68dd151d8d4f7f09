"""The one reader: files or a frame to a Domain."""

import logging
from collections import Counter

import numpy as np
import polars as pl

from tdar_tf.config import ReadSettings
from tdar_tf.data.columns import Layout
from tdar_tf.data.counting import WordCounts
from tdar_tf.data.counts import no_words, positions
from tdar_tf.data.domain import Domain, merge_pairs, no_texts
from tdar_tf.data.files import Data, check_files
from tdar_tf.data.items import add_items
from tdar_tf.data.likes import settle_returns
from tdar_tf.data.reviews import read_reviews
from tdar_tf.data.summary import Summary
from tdar_tf.errors import InputError

_RESPELLED_NUMBER = r"^\d+\.0$|^\d[.,]\d+E\+\d+$"

logger = logging.getLogger(__name__)


def read_domain(
    data: Data,
    settings: ReadSettings | None = None,
    items: Data | None = None,
    seed: int = 0,
    sequence_tokens: int = 0,
) -> tuple[Domain, Summary]:
    """Reads reviews, purchases or events, and `items` with their titles, descriptions and attributes.

    `seed` draws the pairs that `thin_to` keeps. `sequence_tokens` keeps that many of each review's first words in
    order, for the models that read sequences.

    >>> domain, summary = read_domain(pl.DataFrame({"Customer ID": ["007", "7"], "SKU": ["a", "a"]}))
    >>> domain.user_ids.to_list(), summary.interactions
    (['007', '7'], 2)
    """
    settings = settings or ReadSettings()
    check_files(items)
    layout, rules, dropped = Layout.of_reviews(settings), Counter[str](), Counter[str]()
    rows, words = read_reviews(data, layout, settings, sequence_tokens, rules)
    count, with_text, with_date = len(rows), int(rows["has_text"].sum()), rows["time"].count()
    rows = _usable(rows, dropped)
    user_ids, item_ids = rows["user"].unique().sort(), rows["item"].unique().sort()
    rows = rows.with_columns(user=positions(rows["user"], user_ids), item=positions(rows["item"], item_ids))
    rows, views = _set_views_apart(rows, rules)
    kept = len(rows)
    rows = _in_order(rows)
    copies = kept - len(rows)
    whole = _assemble(settle_returns(rows, rules), views, words, user_ids, item_ids)
    dense = _k_core(whole, settings.k_core)
    domain = _thin(dense, settings.thin_to, seed)
    dropped["outside the k-core"] = len(whole.pairs) - len(dense.pairs)
    dropped["thinned out"] = len(dense.pairs) - len(domain.pairs)
    if domain.pairs.is_empty():
        causes = ", ".join(f"{number:,} {cause}" for cause, number in (+dropped).items())
        raise InputError(f"None of the {count:,} rows is left ({causes}). Check the id columns and k_core.")
    if items is not None:
        domain = add_items(domain, items, settings, item_ids.filter(~item_ids.is_in(domain.item_ids.implode())))
    times = domain.reviews["time"]
    summary = Summary(
        rows=count,
        interactions=len(domain.pairs),
        users=domain.user_count,
        items=domain.item_count,
        words=len(domain.terms),
        rows_with_text=with_text,
        rows_with_date=with_date,
        first_time=times.min(),
        last_time=times.max(),
        not_liked=len(domain.pairs) - int(domain.pairs["liked"].sum()),
        views=len(views),
        only_viewed=len(views.select("user", "item").unique().join(whole.pairs, on=["user", "item"], how="anti")),
        unreviewed_items=domain.item_count - domain.pairs["item"].n_unique(),
        merged=+Counter({"exact copy": copies, "repeated pair": kept - copies - len(whole.pairs)}),
        dropped=+dropped,
        rules=+rules,
        columns={role: sorted(names) for role, names in layout.found.items()},
        attributes=domain.attributes.columns,
    )
    _warn(domain, summary, layout, lost=count - kept - len(views))
    return domain, summary


def _usable(rows: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
    for cause, is_dropped in {
        "piece of a broken line": pl.col("is_fragment"),
        "blank user id": pl.col("user").is_null(),
        "blank item id": pl.col("item").is_null(),
        "a blank event, or one to ignore": pl.col("event").eq_missing("ignore"),
    }.items():
        dropped[cause] = rows.select(is_dropped.sum()).item()
        if dropped[cause]:
            rows = rows.remove(is_dropped)
    return rows


def _set_views_apart(rows: pl.DataFrame, rules: Counter[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_view = rows["event"].eq_missing("view")
    if is_view.any() and rows["event"].is_in(["view", "refund", "dislike"]).fill_null(False).all():
        rules["are views or carts, which count as likes because no row is a purchase"] = int(is_view.sum())
        return rows, rows.clear()
    return (rows.filter(~is_view), rows.filter(is_view)) if is_view.any() else (rows, rows.clear())


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sorted by `key`, the pair, and then by all that is read, without exact copies.

    Most pairs have one row, and need none of the slow sort by many columns.
    """
    key = pl.col("key")
    rows = rows.with_columns(key=pl.col("user").cast(pl.Int64) * 2**31 + pl.col("item"))
    rows = rows[rows["key"].arg_sort()]
    is_repeated = (key.diff() == 0).fill_null(False) | (key.diff(-1) == 0).fill_null(False)
    content = ["key", "time", "liked", "split", "text", "quantity", "event", "unread"]
    repeated = rows.filter(is_repeated).sort(content).filter(_differs_from_the_last(content))
    return rows.filter(~is_repeated).merge_sorted(repeated, "key")


def _differs_from_the_last(names: list[str]) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in names)


def _assemble(
    rows: pl.DataFrame, views: pl.DataFrame, words: WordCounts, user_ids: pl.Series, item_ids: pl.Series
) -> Domain:
    rows = rows.filter(_differs_from_the_last(["key", "time", "liked", "split", "text"]))
    order = rows["index"].to_numpy()
    pairs, reviews = merge_pairs(rows)
    # A view keeps no mark of its part, so one that is marked as held out is left out for good.
    views = views.filter(pl.col("split").fill_null("train") == "train").select("user", "item", "time")
    return Domain(
        user_ids=user_ids,
        item_ids=item_ids,
        titles=no_texts("title", len(item_ids)),
        descriptions=no_texts("description", len(item_ids)),
        attributes=pl.DataFrame(),
        pairs=pairs,
        reviews=reviews,
        views=views.sort(pl.all()),
        review_words=words.counts[order],
        item_words=no_words(len(item_ids), len(words.terms)),
        terms=words.terms,
        sequences=words.sequences[order],
    ).with_used_terms()


def _k_core(domain: Domain, k: int) -> Domain:
    """The largest part in which every user and every item has at least `k` pairs."""
    users, items = domain.pairs["user"].to_numpy(), domain.pairs["item"].to_numpy()
    kept = np.full(len(users), True)
    while True:
        weak = kept & ((np.bincount(users, kept)[users] < k) | (np.bincount(items, kept)[items] < k))
        if not weak.any():
            return domain if kept.all() else domain.keep(kept).compact()
        kept &= ~weak


def _thin(domain: Domain, pairs: int | None, seed: int) -> Domain:
    """At most this many pairs, drawn at random, without the users and items that are left with none."""
    if pairs is None or pairs >= len(domain.pairs):
        return domain
    return domain.keep(np.random.default_rng(seed).permutation(len(domain.pairs)) < pairs).compact()


def _warn(domain: Domain, summary: Summary, layout: Layout, lost: int) -> None:
    if "text" in layout.usual and "text" not in layout.found and domain.terms.is_empty():
        logger.warning("%s", layout.refusal("Found no text column, so no words are used", "text", list(layout.offered)))
    for id_ in pl.concat([domain.user_ids, domain.item_ids]).str.extract(_RESPELLED_NUMBER, 0).drop_nulls().head(1):
        logger.warning("Ids such as %r look like numbers that a spreadsheet has respelled. They are read as text.", id_)
    if 2 * lost > summary.rows:
        logger.warning(
            "Most rows are dropped (%d of %d). Check that the right columns were chosen.", lost, summary.rows
        )
    if 2 * summary.not_liked > summary.interactions:
        logger.warning("Most interactions are not liked. Check the rating column, or set min_rating.")
