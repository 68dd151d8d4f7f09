"""The baselines that know only who had what: MF and NeuMF."""

import keras
import tensorflow as tf

from tdar_tf.data.domain import Domain
from tdar_tf.layers.encoders import EmbeddingEncoder
from tdar_tf.layers.interactions import apply_stack, beside_each, build_stack, dense_stack
from tdar_tf.layers.part import Part, seeds, serializable
from tdar_tf.layers.table import Table
from tdar_tf.models.pair import PairModel


def mf(
    domain: Domain, factors: int, penalty: float, seed: int, interaction: keras.layers.Layer | None = None
) -> PairModel:
    """Matrix factorisation (Koren, 2009), on cross entropy."""
    users, items = (
        EmbeddingEncoder(Table((rows, factors), seed=each), penalty=penalty)
        for rows, each in zip((domain.user_count, domain.item_count), seeds(seed, 2), strict=True)
    )
    return PairModel(users, items, interaction)


def neumf(domain: Domain, factors: int, penalty: float, seed: int) -> PairModel:
    """Neural matrix factorisation (He et al., 2017), with `factors` for each of its two paths."""
    return mf(domain, 2 * factors, penalty, seed, NeuMFInteraction(factors, seed))


@serializable
class NeuMFInteraction(Part):
    """A weighted inner product of the embeddings' first halves, plus a tower of layers on their second halves."""

    def __init__(self, factors: int, seed: int = 0) -> None:
        super().__init__()
        self.factors, self.seed = factors, seed
        self.product_weights = self.add_weight(name="product_weights", shape=(factors,), initializer="ones")
        self.tower = dense_stack([2 * factors, factors, max(factors // 2, 1)], seed)
        build_stack(self.tower, 2 * factors)

    def call(self, user: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        (wide_user, deep_user), (wide_items, deep_items) = tf.split(user, 2, -1), tf.split(items, 2, -1)
        wide = tf.reduce_sum((wide_user * self.product_weights)[:, None] * wide_items, axis=-1)
        return wide + apply_stack(self.tower, beside_each(deep_user, deep_items))
