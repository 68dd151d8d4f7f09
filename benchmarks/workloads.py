"""Models and batches of a chosen size, on generated long-tail interactions."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.factors import interactions
from tdar_tf.data.domain import Domain
from tdar_tf.layers.encoders import EmbeddingEncoder, FixedText
from tdar_tf.layers.losses import Loss, PositivesOnly
from tdar_tf.layers.table import Table
from tdar_tf.models.tcf import TCF
from tdar_tf.models.tdar import TDAR
from tdar_tf.training.batches import DomainBatches, PairBatches

FACTORS, TEXT_WIDTH, PAIRS_A_ROW = 32, 64, 5


def domain_of(rows: int) -> Domain:
    """As many users as items, and no text."""
    users, items = interactions(rows, rows, PAIRS_A_ROW * rows).nonzero()
    ids, empty = pl.Series(np.arange(rows)).cast(pl.String).str.zfill(9), sparse.csr_array((0, 0), dtype=np.float32)
    pairs = pl.DataFrame({"user": users, "item": items, "liked": True})
    none = pl.DataFrame()
    return Domain(ids, ids, ids, ids, none, pairs, none, none, empty, empty, ids[:0], np.zeros((0, 0), np.int32))


def random_rows(rows: int, width: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((rows, width), np.float32) / np.float32(width**0.5)


def long_tail_words(rows: int, words: int, vocabulary: int, seed: int) -> NDArray[np.int32]:
    """Distinct words in each row, drawn by Zipf's law."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(50, vocabulary + 50)
    draws = [rng.choice(vocabulary, words, replace=False, p=shares / shares.sum()) for _ in range(rows)]
    return np.array(draws, np.int32)


def tcf_on(text: NDArray[np.float32], loss: Loss | None = None) -> TCF:
    no_words = [Table.of(np.zeros((1, 1), kind)) for kind in (np.float32, np.int32, np.float32)]
    users, items = (
        EmbeddingEncoder(Table((len(text), FACTORS), seed=seed), FixedText(Table.of(text), *no_words), penalty=0.01)
        for seed in (1, 2)
    )
    return TCF(users, items, loss=loss)


def tdar_on(text: NDArray[np.float32]) -> TDAR:
    return TDAR(tcf_on(text), tcf_on(text, PositivesOnly()))


def both_sides(domain: Domain, batch_size: int = 1024) -> DomainBatches:
    return DomainBatches(PairBatches(domain, batch_size), PairBatches(domain, batch_size, negatives=0, seed=1))
