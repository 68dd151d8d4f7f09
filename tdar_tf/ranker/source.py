"""The source's own work. It depends on neither the target nor the seed, so all runs share it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tdar_tf.data.counts import column_factors, recolumn, sum_rows
from tdar_tf.data.domain import Domain
from tdar_tf.data.tokens import tokenize
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Dense, Sparse, damping, diagonal, entries, unit_rows
from tdar_tf.ranker.ridge import ridge
from tdar_tf.ranker.storage import load_arrays, save_arrays
from tdar_tf.ranker.wording import Wording, burst, item_texts
from tdar_tf.text.encoder import Encoder
from tdar_tf.text.vocabulary import choose_words

FACTORS, MAX_VOCABULARY, MAX_WORDS = 48, 50_000, 400
# Words are learned from a sample of this many reviews, and meanings from this many of the most liked items.
MAX_REVIEWS, MAX_ENCODED = 400_000, 20_000


@dataclass(frozen=True, eq=False)
class Source:
    """What a larger catalogue can lend.

    Attributes:
        words, title_words: the sorted columns of `texts` and `titles`.
        likes: ones, users by items.
        titles: ones, items by the words of their titles.
        texts: unit rows, items by all their words, each weighted by its `word_weights`.
        word_taste: `[words, 1 + FACTORS]`, from a row of `texts` to the item's log popularity and its factors.
        review_rarity, review_appeal: a review's words, weighted by the first to unit length and multiplied by the
            second, predict its item's log popularity.
        encoded_mean, encoded_taste: as `word_taste`, from the direction of the encoder's vector less the mean.
            They are empty without an encoder.
    """

    words: pl.Series
    title_words: pl.Series
    likes: Sparse
    titles: Sparse
    texts: Sparse
    word_weights: Dense
    word_taste: Dense
    review_rarity: Dense
    review_appeal: Dense
    encoded_mean: Dense
    encoded_taste: Dense

    @classmethod
    def learn(cls, domain: Domain, encoder: Encoder | None) -> Source:
        words = choose_words([domain], MAX_VOCABULARY)
        likes = Likes.of(domain.without_words(), words)
        rows = np.sort(np.random.default_rng(0).permutation(len(likes))[:MAX_REVIEWS])
        reviews, owners = (
            (recolumn(domain.review_words[rows], domain.terms, words) > 0).astype(np.float32),
            likes.items[rows],
        )
        bags = sum_rows(reviews, owners, domain.item_count)
        counts = bags + recolumn(domain.item_words, domain.terms, words)
        text = Wording.of(counts, MAX_WORDS, burst(reviews, bags, owners) if bags.nnz else None)

        popularity = likes.popularity
        factors, _ = column_factors(damping(likes.activity, 0.5) @ likes.matrix @ damping(popularity, 0.5), FACTORS)
        appeal = np.log1p(popularity)
        taste = np.column_stack([appeal - appeal.mean(), unit_rows(factors)])
        # Few likes say little of an item's factors, but they do say that it is not popular.
        trust = np.column_stack([np.ones(len(taste)), np.repeat((popularity / (popularity + 10))[:, None], FACTORS, 1)])
        penalties = np.append(4, np.ones(FACTORS))
        rarity = np.log((1 + len(rows)) / (1 + reviews.sum(axis=0)), dtype=np.float32)
        by_review = appeal[owners, None] - appeal[owners].mean()

        texts = item_texts(domain)
        chosen = np.argsort(-popularity * (texts != "").to_numpy(), kind="stable")[
            : min((texts != "").sum(), MAX_ENCODED)
        ]
        mean = encoded_taste = np.zeros(0, np.float32)
        if encoder and len(chosen):
            encoded = encoder.encode(texts.gather(chosen))
            mean = encoded.mean(axis=0)
            encoded_taste = ridge(unit_rows(encoded - mean), taste[chosen], 2 * penalties, trust[chosen])
        titles, title_words = words_of(domain.titles)
        word_taste = ridge(text.items, taste, 0.5 * penalties, trust)
        review_appeal = ridge(unit_rows(reviews @ diagonal(rarity)), by_review, 5, 1)[:, 0]
        return cls(
            words,
            title_words,
            likes.matrix,
            titles,
            text.items,
            text.weights,
            word_taste,
            rarity,
            review_appeal,
            mean,
            encoded_taste,
        )

    def save(self, folder: Path) -> None:
        arrays = dict(vars(self))
        for name in ("words", "title_words"):
            arrays.pop(name).to_frame("word").write_parquet(folder / f"{name}.parquet")
        save_arrays(folder / "arrays.npz", arrays)

    @classmethod
    def load(cls, folder: Path) -> Source:
        fields = load_arrays(folder / "arrays.npz")
        for name in ("words", "title_words"):
            fields[name] = pl.read_parquet(folder / f"{name}.parquet", glob=False)["word"]
        return cls(**fields)


def words_of(titles: pl.Series) -> tuple[Sparse, pl.Series]:
    """Ones, titles by their words, and those words."""
    found = tokenize(titles).to_frame("word").with_row_index().explode("word").drop_nulls().unique()
    words = found["word"].unique().sort()
    places = found["word"].rank("dense") - 1
    return entries(found["index"], places, np.ones(len(found)), (len(titles), len(words))), words
