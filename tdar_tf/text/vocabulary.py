"""The words that the models know, and their vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.config import TextSettings
from tdar_tf.data.counts import recolumn
from tdar_tf.data.domain import Domain
from tdar_tf.data.files import digest
from tdar_tf.data.storage import read_stored, refusing_damage
from tdar_tf.text.learned import learn_vectors
from tdar_tf.text.pretrained import LEARNED, vectors_file
from tdar_tf.text.vector_files import read_vectors

PLACEHOLDER = "<none>"
"""The only word when there is no text, so that no table is empty. No text gives it as a token."""

FEW_SHARED = 0.7


@dataclass(frozen=True)
class Vocabulary:
    """Sorted `words`, whose positions are their ids, and float32 `vectors` `[words, dimensions]`."""

    words: pl.Series
    vectors: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.words)

    def counts(self, matrix: sparse.csr_array, terms: pl.Series) -> sparse.csr_array:
        """Counts by `terms` as counts by these words."""
        return recolumn(matrix, terms, self.words)

    def fingerprint(self) -> str:
        return digest(["\n".join(self.words).encode(), self.vectors.tobytes()])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"word": self.words, "vector": self.vectors}).write_parquet(folder / "vocabulary.parquet")

    @classmethod
    def load(cls, folder: Path) -> Vocabulary:
        with refusing_damage(folder):
            frame = read_stored(folder / "vocabulary.parquet")
            return cls(frame["word"], frame["vector"].to_numpy(writable=True))


def build_vocabulary(domains: Sequence[Domain], settings: TextSettings) -> Vocabulary:
    """The domains' commonest words that have a vector. Give it training rows only."""
    if settings.vectors == LEARNED:
        words = choose_words(domains, settings.max_vocabulary)
        return Vocabulary(words, learn_vectors(domains, words, settings.dimensions, settings.documents))
    words, vectors = read_vectors(vectors_file(settings.vectors), _commonest_first(domains), settings.max_vocabulary)
    if words.is_empty():
        return Vocabulary(_or_placeholder(words), np.zeros((1, vectors.shape[1]), np.float32))
    return Vocabulary(words.sort(), vectors[words.arg_sort()])


def choose_words(domains: Sequence[Domain], limit: int) -> pl.Series:
    """At most `limit` sorted words. The domains take turns, so a large one cannot crowd out a small one."""
    return _or_placeholder(_commonest_first(domains).head(limit).sort())


def text_counts(domain: Domain) -> NDArray[np.int64]:
    """For each term, the number of reviews and item descriptions that have it."""
    return np.asarray(domain.review_words.count_nonzero(axis=0) + domain.item_words.count_nonzero(axis=0))


def word_overlap(domain: Domain, words: pl.Series) -> float | None:
    """The share of the domain's running words that are among `words`, or None if it has no text."""
    if domain.terms.is_empty():
        return None
    uses = np.asarray(domain.review_words.sum(axis=0) + domain.item_words.sum(axis=0), np.float64)
    return float(uses[domain.terms.is_in(words.implode()).to_numpy()].sum() / uses.sum())


def overlap_warnings(target: Domain, source: Domain | None, words: pl.Series) -> list[str]:
    """A sentence for the vocabulary's `words` and for the source, if they cover little of the target's text."""
    checks = [(words, "have a vector: try learned vectors, or a larger max_vocabulary")]
    if source is not None:
        checks.append((source.terms, "occur in the source, so its text can teach little"))
    shares = [(word_overlap(target, known), ending) for known, ending in checks]
    return [
        f"Only {share:.0%} of the words in the target's text {ending}."
        for share, ending in shares
        if share is not None and share < FEW_SHARED
    ]


def _commonest_first(domains: Sequence[Domain]) -> pl.Series:
    ranked = [
        domain.terms.gather(np.argsort(-text_counts(domain), kind="stable")).to_frame("word").with_row_index("rank")
        for domain in domains
    ]
    return pl.concat(ranked).sort("rank", "word")["word"].unique(maintain_order=True)


def _or_placeholder(words: pl.Series) -> pl.Series:
    return pl.Series("word", [PLACEHOLDER]) if words.is_empty() else words
