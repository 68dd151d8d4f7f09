"""A source's copies of the target's rows, which would hand the held-out ones to the model."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data.counts import positions
from tdar_tf.data.domain import Domain

TELLING_WORDS = 8
"""Two people seldom write the same review if it has this many distinct words."""

_NUMBERED = r"^\D*\d{1,9}$"
_BEYOND_CHANCE = 0.2
_PAIR = ["user", "item"]


def without_copies(source: Domain, target: Domain) -> tuple[Domain, int]:
    """The source without the pairs that have a copy of a target row, and the number of rows left out.

    A source with no copy is returned itself, so that the work cached for it still serves.
    """
    ours, theirs = _rows(target), _rows(source)
    telling = ours.filter(pl.col("length") >= TELLING_WORDS)["words"]
    same_text = theirs.filter(pl.col("words").is_in(telling.implode()))
    ours = ours.with_columns(
        user=positions(target.user_ids, source.user_ids).gather(ours["user"]),
        item=positions(target.item_ids, source.item_ids).gather(ours["item"]),
    ).drop_nulls(_PAIR)
    copied = pl.concat([same_text.select(_PAIR), _same_pairs(ours, theirs, source)])
    is_copy = np.zeros(len(theirs), bool)
    is_copy[theirs.with_row_index().join(copied, on=_PAIR, how="semi")["index"].to_numpy()] = True
    if not is_copy.any():
        return source, 0
    views = source.views.join(copied, on=_PAIR, how="anti", maintain_order="left")
    return replace(source.keep_reviews(~is_copy), views=views), int(is_copy.sum())


def _rows(domain: Domain) -> pl.DataFrame:
    length = np.diff(domain.review_words.indptr)
    return domain.rows().select(*_PAIR, "time", words=_word_hashes(domain), length=length)


def _word_hashes(domain: Domain) -> NDArray[np.uint64]:
    """One number for each review's counts of words, which is the same in every domain."""
    counts, hashes, step = domain.review_words, domain.terms.hash().to_numpy(), 100_000
    return np.concatenate([counts[at : at + step].astype(np.uint64) @ hashes for at in range(0, counts.shape[0], step)])


def _same_pairs(ours: pl.DataFrame, theirs: pl.DataFrame, source: Domain) -> pl.DataFrame:
    """The pairs that both have, unless that is by chance, as when both number their users and items from 1."""
    possible = ours.select(_PAIR).unique()
    shared = possible.join(source.pairs, on=_PAIR, how="semi")
    users, items = (
        np.bincount(source.pairs[name], minlength=max(source.user_count, source.item_count)) for name in _PAIR
    )
    by_chance = -np.expm1(-users[possible["user"]] * items[possible["item"]] / len(source.pairs)).sum()
    if len(shared) - by_chance > max(_BEYOND_CHANCE * (len(possible) - by_chance), 4 * np.sqrt(by_chance), 5):
        return shared
    agreeing = pl.concat(
        ours.filter(known).join(theirs, on=[*_PAIR, name], how="semi").select(_PAIR)
        for name, known in (("time", pl.col("time").is_not_null()), ("words", pl.col("length") > 0))
    ).unique()
    is_numbered = source.user_ids.gather(shared["user"]).str.contains(_NUMBERED)
    is_numbered |= source.item_ids.gather(shared["item"]).str.contains(_NUMBERED)
    return pl.concat([shared.filter(~is_numbered), agreeing if 10 * len(agreeing) >= len(shared) else agreeing.clear()])
