"""Inner-product top-10 through a reloaded SavedModel, beside exact search in TFRS and implicit.

Ours also looks up string ids and leaves out seen items. implicit leaves them out too; TFRS does neither.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from implicit.cpu.als import AlternatingLeastSquares
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.factors import factorise, indexed_recommender, interactions
from benchmarks.table import Row, best_time
from tdar_tf.layers.tfrs import load_tfrs
from tdar_tf.retrieval.contract import DEFAULT_K, MAX_BATCH

DIMENSIONS = 128


class Shop(NamedTuple):
    liked: sparse.csr_array
    users: NDArray[np.float32]
    items: NDArray[np.float32]
    user_ids: NDArray[np.object_]
    model: Any
    label: str


def rows(data: Path | None) -> Iterator[Row]:
    yield from many_users(build(users=50_000, items=100_000, pairs=1_500_000))
    # A size that the index's constants were not chosen on.
    yield from many_users(build(users=40_000, items=300_000, pairs=2_000_000))
    yield one_user(build(users=200_000, items=1_000_000, pairs=6_000_000))


def build(users: int, items: int, pairs: int) -> Shop:
    liked = interactions(users, items, pairs)
    user_vectors, item_vectors = factorise(liked, DIMENSIONS)
    recommender, label = indexed_recommender(liked, user_vectors, item_vectors)
    user_ids = recommender.catalogue.user_ids.to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(recommender, folder, signatures=recommender.signatures())
        return Shop(liked, user_vectors, item_vectors, user_ids, tf.saved_model.load(folder), label)


def many_users(shop: Shop) -> Iterator[Row]:
    users = _sample(shop, MAX_BATCH)
    ids, seen = tf.constant(shop.user_ids[users]), sparse.csr_matrix(shop.liked[users])
    ours = best_time(lambda: shop.model.signatures["serving_default"](user_id=ids), 5)
    for name, seconds in exact_searches(shop.users[users], shop.items, seen):
        yield Row(f"inner-product top-10 for {len(users):,} users; {shop.label}", ours, name, seconds, "s", 2)


def one_user(shop: Shop) -> Row:
    users = _sample(shop, 50)[:, None]
    ids, vectors = ([tf.constant(table[user]) for user in users] for table in (shop.user_ids, shop.users))
    brute_force = _brute_force(shop.items)
    ours = best_time(lambda: [shop.model.signatures["serving_default"](user_id=one) for one in ids], 5)
    theirs = best_time(lambda: [brute_force(one) for one in vectors])
    each = 1000 / len(users)
    return Row(f"top-10 for one user; {shop.label}", ours * each, "TFRS BruteForce", theirs * each, "ms", 10)


def _sample(shop: Shop, count: int) -> NDArray[np.int64]:
    return np.random.default_rng(1).choice(np.flatnonzero(np.diff(shop.liked.indptr)), count, replace=False)


def _brute_force(items: NDArray[np.float32]) -> Any:
    return tf.function(load_tfrs().layers.factorized_top_k.BruteForce(k=DEFAULT_K).index(tf.constant(items)))


def exact_searches(
    users: NDArray[np.float32], items: NDArray[np.float32], seen: sparse.csr_matrix
) -> Iterator[tuple[str, float]]:
    """Each baseline's seconds. implicit's are the fewer of one BLAS thread, which it advises, and all of them."""
    brute_force, queries, rows = _brute_force(items), tf.constant(users), np.arange(len(users))
    yield "TFRS BruteForce", best_time(lambda: brute_force(queries), 5)
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(items.shape[1])
        als.user_factors, als.item_factors = users.copy(), items.copy()
        advised = best_time(lambda: als.recommend(rows, seen, DEFAULT_K))
    yield "implicit's ALS", min(advised, best_time(lambda: als.recommend(rows, seen, DEFAULT_K)))
