"""Item lists on held-out baskets, beside implicit: `python -m benchmarks.baskets FILE [--items FILE] [--repeats]`.

A basket is one user's test rows of one day. A list is asked for one of its items, or for up to four, and should
hold the others. No model has seen a validation or test row.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.table import print_cells
from tdar_tf.cache import Workspace
from tdar_tf.data.counts import padded, positions
from tdar_tf.data.domain import Domain
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import Split, split_domain
from tdar_tf.evaluation.metrics import HEADLINE, ranking_metrics
from tdar_tf.evaluation.statistics import estimate
from tdar_tf.presets import load_settings
from tdar_tf.ranker.bought_with import split_baskets
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Sparse
from tdar_tf.ranker.signals.baskets import baskets_of
from tdar_tf.recipes.fit import fit
from tdar_tf.retrieval import frames
from tdar_tf.retrieval.recency import choose_half_life
from tdar_tf.retrieval.recommender import Recommender

K, MOST_BASKETS = 10, 2000

Lister = Callable[[Sparse], NDArray[np.int32]]
"""From baskets by items to their lists `[baskets, K]`, padded with -1."""


def main() -> None:
    split, recommender = trained(__doc__)
    compare(split, dict([*ours(recommender), *peers(split.train)]))


def trained(description: str) -> tuple[Split, Recommender]:
    """The default recipe, on the training rows of the files that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", type=Path)
    parser.add_argument("--items", type=Path)
    parser.add_argument("--repeats", action="store_true")
    arguments = parser.parse_args()
    settings = load_settings(None, {"repeats": arguments.repeats})
    split = split_domain(read_domain(arguments.file, items=arguments.items)[0], repeats=arguments.repeats)
    with tempfile.TemporaryDirectory() as scratch:
        fitted = fit(settings, split.train, split.validation, None, Workspace(Path(scratch)))
    return split, fitted.recommender(split.train, settings, choose_half_life(split.train, split.validation))


def compare(split: Split, listers: dict[str, Lister]) -> None:
    baskets, rng = baskets_in(split.test), np.random.default_rng(0)
    baskets = baskets[rng.permutation(np.flatnonzero(np.diff(baskets.indptr) > 1))[:MOST_BASKETS]]
    questions = [split_baskets(baskets, rng, most) for most in (1, 4)]
    print(f"{baskets.shape[0]:,} baskets")
    print_cells(["list", "NDCG@10 from one item", "from up to four", "share of lists with the commonest item"])
    for name, lister in listers.items():
        lists = [lister(given) for given, _ in questions]
        figures = [str(estimate(ndcg(found, rest))) for found, (_, rest) in zip(lists, questions, strict=True)]
        distinct = lists[0][np.unique(questions[0][0].indices, return_index=True)[1]]
        print_cells([name, *figures, f"{np.bincount(distinct[distinct >= 0]).max() / len(distinct):.0%}"])


def baskets_in(domain: Domain) -> Sparse:
    return baskets_of(Likes.of(domain, domain.terms, dated=True).positive)


def ndcg(lists: NDArray[np.int32], rest: Sparse) -> NDArray[np.float64]:
    hits = (rest[np.arange(len(lists))[:, None], np.maximum(lists, 0)].toarray() > 0) & (lists >= 0)
    return ranking_metrics(hits, np.diff(rest.indptr), (K,))[HEADLINE]


def ours(recommender: Recommender) -> Iterator[tuple[str, Lister]]:
    ids = recommender.catalogue.item_ids

    def lister(answer: Callable[[list[list[str]]], pl.DataFrame]) -> Lister:
        def lists(given: Sparse) -> NDArray[np.int32]:
            found = answer([ids.gather(row).to_list() for row in np.split(given.indices, given.indptr[1:-1])])
            rows = (found["rank"] == 1).cum_sum().to_numpy().astype(int) - 1
            return padded(rows, positions(found["item_id"], ids).to_numpy(), (given.shape[0], K))

        return lists

    def named(baskets: list[list[str]]) -> dict[str, list[str]]:
        return {str(row): basket for row, basket in enumerate(baskets)}

    yield "bought with this", lister(lambda baskets: frames.bought_with(recommender, named(baskets), K))
    # A filter takes the request to the signature `slot`, whose `like` may list several items.
    yield "like this", lister(lambda baskets: frames.similar(recommender, map("\n".join, baskets), K, seen="exclude"))
    yield (
        "a visitor's list",
        lister(lambda baskets: frames.recommend(recommender, history=named(baskets), seen="exclude")),
    )


def peers(train: Domain) -> Iterator[tuple[str, Lister]]:
    """Each from users' likes and from orders. For several items, their similarities are added up."""
    for rows, matrix in (("users", train.liked()), ("orders", baskets_in(train))):
        models = {
            "ALS": AlternatingLeastSquares(64, regularization=10, alpha=4, random_state=0),
            "cosine": CosineRecommender(100),
            "BM25": BM25Recommender(100),
        }
        for name, model in models.items():
            model.fit(sparse.csr_matrix(matrix), show_progress=False)
            items, scores = model.similar_items(np.arange(train.item_count), N=100)
            found = items >= 0
            table = sparse.csr_array((scores[found], (found.nonzero()[0], items[found])), shape=(train.item_count,) * 2)
            yield f"implicit's {name}, on {rows}", lambda given, table=table: _best(given @ table, given)


def _best(scores: Sparse, given: Sparse) -> NDArray[np.int32]:
    scores = (scores - scores * given).tocoo()
    order = np.lexsort((-scores.data, scores.row))
    return padded(scores.row[order], scores.col[order], (given.shape[0], K))


if __name__ == "__main__":
    main()
