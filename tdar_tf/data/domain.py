"""One catalogue's interactions and words, in integer ids."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.counts import ones_at, positions, recolumn, renumber, sum_rows
from tdar_tf.data.files import digest

PARTS = ("train", "validation", "test")
NO_VIEWS = pl.DataFrame(schema={"user": pl.Int32, "item": pl.Int32, "time": pl.Int64})


@dataclass(frozen=True)
class Domain:
    """Everything is sorted, so the order of a file's rows changes nothing. No review's text is held.

    Attributes:
        user_ids, item_ids: sorted strings; a position is the integer id. `item_ids` includes unreviewed items.
        titles: one string an item, empty where none was given.
        descriptions: likewise, without markup and cut to 600 characters.
        attributes: one row an item, and one String column an attribute; no columns if there is none. A cell is "" or
            the item's values, joined by `attributes.SEPARATOR`.
        pairs: one row a distinct pair, sorted: `user` and `item` (Int32), `liked` (Boolean), `time` (the first
            date in Int64 seconds, or null) and `split` (the earliest of "train", "validation", "test", or null).
        reviews: one row a review or purchase: `pair` (Int32 row of `pairs`), `time`, `liked` (null without a
            rating or a return; a return that leaves nothing is a row that is not liked) and `split`.
        views: one row a look at an item, or a cart, sorted: `user`, `item` and `time`. They make no pair.
        review_words: counts, reviews by terms.
        item_words: counts in titles and descriptions, items by terms.
        terms: the sorted words that occur in `review_words` or `item_words`.
        sequences: each review's first terms in order, padded with -1. It has no columns unless they were asked for.
    """

    user_ids: pl.Series
    item_ids: pl.Series
    titles: pl.Series
    descriptions: pl.Series
    attributes: pl.DataFrame
    pairs: pl.DataFrame
    reviews: pl.DataFrame
    views: pl.DataFrame
    review_words: sparse.csr_array
    item_words: sparse.csr_array
    terms: pl.Series
    sequences: NDArray[np.int32]

    @property
    def user_count(self) -> int:
        return len(self.user_ids)

    @property
    def item_count(self) -> int:
        return len(self.item_ids)

    def keep(self, mask: NDArray[np.bool_]) -> Domain:
        """The same users and items with only these pairs, their reviews, and the terms that remain."""
        return self.keep_reviews(mask[self.reviews["pair"].to_numpy()])

    def keep_reviews(self, mask: NDArray[np.bool_]) -> Domain:
        """The same users and items as if only these reviews had been read."""
        pairs, reviews = merge_pairs(self.rows().filter(mask))
        return replace(
            self, pairs=pairs, reviews=reviews, review_words=self.review_words[mask], sequences=self.sequences[mask]
        ).with_used_terms()

    def with_used_terms(self) -> Domain:
        """Without the terms that no longer occur, which would betray the text that was taken out."""
        used = np.zeros(len(self.terms), bool)
        used[self.review_words.indices] = used[self.item_words.indices] = True
        return self if used.all() else self.by_terms(self.terms.filter(used))

    def by_terms(self, terms: pl.Series) -> Domain:
        """The same counts by other sorted terms."""
        return replace(
            self,
            review_words=recolumn(self.review_words, self.terms, terms),
            item_words=recolumn(self.item_words, self.terms, terms),
            sequences=renumber(self.sequences, self.terms, terms),
            terms=terms,
        )

    def without_words(self) -> Domain:
        return self.by_terms(self.terms.clear())

    def compact(self) -> Domain:
        """Without the users and items that have no pair. Integer ids change."""
        users, items = self.pairs["user"].unique().sort(), self.pairs["item"].unique().sort()

        def renumbered(rows: pl.DataFrame) -> pl.DataFrame:
            rows = rows.with_columns(user=positions(rows["user"], users), item=positions(rows["item"], items))
            return rows.drop_nulls(["user", "item"])

        return replace(
            self,
            user_ids=self.user_ids.gather(users),
            item_ids=self.item_ids.gather(items),
            titles=self.titles.gather(items),
            descriptions=self.descriptions.gather(items),
            attributes=self.attributes.select(pl.all().gather(items)),
            pairs=renumbered(self.pairs),
            views=renumbered(self.views),
            item_words=self.item_words[items.to_numpy()],
        ).with_used_terms()

    def rows(self) -> pl.DataFrame:
        """`reviews`, with `user` and `item` in place of `pair`."""
        return self.pairs.select("user", "item")[self.reviews["pair"]].hstack(self.reviews.drop("pair"))

    def pair_words(self) -> sparse.csr_array:
        """Counts, pairs by terms."""
        return sum_rows(self.review_words, self.reviews["pair"], len(self.pairs))

    def user_bags(self) -> sparse.csr_array:
        """Counts, users by terms."""
        return sum_rows(self.review_words, self.rows()["user"], self.user_count)

    def item_bags(self) -> sparse.csr_array:
        """Counts, items by terms, in reviews, titles and descriptions."""
        return sum_rows(self.review_words, self.rows()["item"], self.item_count) + self.item_words

    def liked(self) -> sparse.csr_array:
        """Ones, users by items, for the liked pairs."""
        pairs = self.pairs.filter("liked")
        return ones_at(pairs["user"], pairs["item"], (self.user_count, self.item_count))

    def seen(self) -> sparse.csr_array:
        """Ones, users by items, for all pairs."""
        return ones_at(self.pairs["user"], self.pairs["item"], (self.user_count, self.item_count))

    def optional_tables(self) -> dict[str, pl.DataFrame]:
        """Those of `descriptions`, `attributes` and `views` that hold anything. A run of format 1 has none."""
        described = self.descriptions.to_frame() if (self.descriptions != "").any() else pl.DataFrame()
        tables = {"descriptions": described, "attributes": self.attributes, "views": self.views}
        return {name: table for name, table in tables.items() if not table.is_empty()}

    def fingerprint(self) -> str:
        """A digest of the content."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        labels = [series.to_frame("value") for series in (self.user_ids, self.item_ids, self.titles, self.terms)]
        frames = *labels, self.pairs, self.reviews, *self.optional_tables().values()
        tables = [frame.write_csv().encode() for frame in frames]
        arrays = [
            array
            for counts in (self.review_words, self.item_words)
            for array in (np.asarray(counts.indptr, np.int64), np.asarray(counts.indices, np.int32), counts.data)
        ]
        return digest([*tables, self.sequences.tobytes(), *(array.data for array in arrays)])


def no_texts(name: str, count: int) -> pl.Series:
    return pl.repeat("", count, dtype=pl.String, eager=True).alias(name)


def merge_pairs(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A Domain's `pairs` and `reviews`, from rows sorted by user, item and time.

    The latest rating or return says whether a pair is liked, and a pair with neither is.
    """
    starts_pair = (pl.col("user").diff() != 0) | (pl.col("item").diff() != 0)
    rows = rows.with_columns(pair=starts_pair.fill_null(True).cum_sum().cast(pl.Int32) - 1)
    pairs = rows.group_by("pair", maintain_order=True).agg(
        pl.col("user", "item").first(),
        pl.col("liked").last(ignore_nulls=True).fill_null(True),
        pl.col("time").min(),
        pl.col("split").cast(pl.Enum(PARTS)).min().cast(pl.String),
    )
    return pairs.drop("pair"), rows.select("pair", "time", "liked", pl.col("split").cast(pl.String))
