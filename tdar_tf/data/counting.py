"""Batches of text to sparse word counts, with no Python string for a review or a word."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.counts import ones_at, padded, positions, renumber
from tdar_tf.data.tokens import LONGEST_WORD, split_words, strip_markup, tokenize

THREADS = min(pl.thread_pool_size(), 8)


class WordCounts(NamedTuple):
    counts: sparse.csr_array
    terms: pl.Series
    sequences: NDArray[np.int32]


def count_words(texts: pl.Series, sequence_tokens: int = 0) -> WordCounts:
    """The counts of what `tokenize` gives, texts by sorted terms, and each text's first terms in order.

    No word rule reaches across a space, so the rules need to see each distinct piece between spaces only once.
    """
    every_piece, ends = _pieces(strip_markup(texts.fill_null("")))
    pieces = pc.dictionary_encode(every_piece)
    found, piece_count = np.from_dlpack(pieces.indices), len(pieces.dictionary)
    piece_counts = sparse.csr_array((np.ones(len(found), np.float32), found, ends), shape=(len(texts), piece_count))
    words = _words_of_pieces(pl.Series("word", pieces.dictionary).str.strip_chars(" "))
    terms = words["word"].unique().sort()
    # By columns, repeats merge and each text's terms come out sorted, all in linear time.
    piece_counts = piece_counts.tocsc()
    piece_counts.sum_duplicates()
    counts = piece_counts @ ones_at(words["index"], positions(words["word"], terms), (piece_count, len(terms)))
    return WordCounts(counts.tocsr(), terms, _first_terms(texts, terms, sequence_tokens))


def with_counts(batches: Iterable[pl.DataFrame], sequence_tokens: int = 0) -> Iterator[tuple[pl.DataFrame, WordCounts]]:
    """Each batch with a hash in place of its `text`, and its words. Threads count while the next is read."""

    def count(cells: pl.DataFrame) -> tuple[pl.DataFrame, WordCounts]:
        text = cells["text"].fill_null("") if "text" in cells else pl.repeat("", len(cells), eager=True)
        words = count_words(text, sequence_tokens)
        has_text = np.diff(words.counts.indptr) > 0
        return cells.with_columns(text=text.hash(), has_text=has_text), words

    waiting: deque[Future[tuple[pl.DataFrame, WordCounts]]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for cells in batches:
            waiting.append(pool.submit(count, cells))
            if len(waiting) > THREADS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def stack_counts(batches: Sequence[WordCounts]) -> WordCounts:
    """The batches' rows one after another, by all of their terms."""
    named = pl.concat([batch.terms for batch in batches])
    terms = named.unique().sort()
    places = np.split(positions(named, terms).to_numpy(), np.cumsum([len(batch.terms) for batch in batches]))[:-1]
    parts = [sparse.csr_array(batch.counts) for batch in batches]
    for part in parts:
        part.resize(part.shape[0], len(terms))
    counts, start = sparse.vstack(parts, format="csr"), 0
    for batch, columns in zip(batches, places, strict=True):
        # Renumbering in place spares a copy of the largest thing that is read.
        counts.indices[start : (start := start + batch.counts.nnz)] = columns.take(batch.counts.indices)
    sequences = [renumber(batch.sequences, batch.terms, terms) for batch in batches]
    return WordCounts(counts, terms, np.concatenate(sequences))


def _first_terms(texts: pl.Series, terms: pl.Series, count: int) -> NDArray[np.int32]:
    if not count:
        return np.empty((len(texts), 0), np.int32)
    first = _flatten(pl.int_range(len(texts), eager=True), tokenize(texts).list.head(count))
    return padded(first["index"].to_numpy(), positions(first["word"], terms).to_numpy(), (len(texts), count))


@cache
def _ascii_table() -> bytes:
    """What the word rules make of each ASCII character. Other bytes stay."""
    words = split_words(pl.Series(map(chr, range(128)))).list.first().fill_null(" ")
    return "".join(words).encode() + bytes(range(128, 256))


def _pieces(texts: pl.Series) -> tuple[pa.Array, NDArray[np.int32]]:
    """The texts cut after each run of spaces, with no copy of a piece, and the number of pieces before each text.

    The rules are first applied to the ASCII bytes alone, which is quick and leaves most pieces as finished words.
    """
    array = texts.rechunk().to_arrow().cast(pa.large_string())
    _, offsets, characters = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]
    plain = characters.to_pybytes().translate(_ascii_table())
    spaces = np.frombuffer(plain, np.uint8, bounds[-1]) == ord(" ")
    begins = np.zeros(len(spaces) + 1, bool)
    np.greater(spaces[:-1], spaces[1:], out=begins[1:-1])
    begins[: bounds[0]], begins[bounds] = False, True
    starts = np.flatnonzero(begins)
    pieces = pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(plain))
    return pieces, np.searchsorted(starts, bounds).astype(np.int32)


def _words_of_pieces(pieces: pl.Series) -> pl.DataFrame:
    """Each `word` with the `index` of its piece."""
    size = pieces.str.len_bytes()
    finished = (size == pieces.str.len_chars()) & size.is_between(1, LONGEST_WORD)
    table = pieces.to_frame().with_row_index()
    rest = table.filter(~finished)
    return pl.concat([table.filter(finished), _flatten(rest["index"], split_words(rest["word"]))])


def _flatten(index: pl.Series, words: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"index": index, "word": words}).explode("word").drop_nulls()
