"""Batches of text to sparse word counts, with no Python string for a review or a word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.counts import ones_at, padded, positions, recolumn, renumber
from tdar_tf.data.tokens import split_words, strip_markup, tokenize


class WordCounts(NamedTuple):
    counts: sparse.csr_array
    terms: pl.Series
    sequences: NDArray[np.int32]

    def by(self, terms: pl.Series) -> "WordCounts":
        return WordCounts(recolumn(self.counts, self.terms, terms), terms, renumber(self.sequences, self.terms, terms))


def count_words(texts: pl.Series, sequence_tokens: int = 0) -> WordCounts:
    """The counts of what `tokenize` gives, texts by sorted terms, and each text's first terms in order.

    No word rule reaches across a space, so the rules need to see each distinct piece between spaces only once.
    """
    plain = strip_markup(texts.fill_null("")).rechunk().to_arrow().cast(pa.large_string())
    split = pc.ascii_split_whitespace(plain)
    pieces = pc.dictionary_encode(split.values)
    found = pieces.indices.to_numpy()
    piece_counts = sparse.csr_array(
        (np.ones(len(found), np.float32), found, split.offsets.to_numpy()), shape=(len(texts), len(pieces.dictionary))
    )
    words = _flatten(split_words(pl.Series(pieces.dictionary)))
    terms = words["word"].unique().sort()
    counts = piece_counts @ ones_at(
        words["index"], positions(words["word"], terms), (piece_counts.shape[1], len(terms))
    )
    first = _flatten(tokenize(texts if sequence_tokens else texts.clear()).list.head(sequence_tokens))
    shape = len(texts), sequence_tokens
    sequences = padded(first["index"].to_numpy(), positions(first["word"], terms).to_numpy(), shape)
    # Transposing twice sorts each row's terms in linear time.
    return WordCounts(counts.tocsc().tocsr(), terms, sequences)


def stack_counts(batches: Sequence[WordCounts]) -> WordCounts:
    """The batches' rows one after another, by all of their terms."""
    terms = pl.concat([batch.terms for batch in batches]).unique().sort()
    counts, _, sequences = zip(*(batch.by(terms) for batch in batches), strict=True)
    return WordCounts(sparse.vstack(counts, format="csr"), terms, np.concatenate(sequences))


def _flatten(words: pl.Series) -> pl.DataFrame:
    return words.to_frame("word").with_row_index().explode("word").drop_nulls()
