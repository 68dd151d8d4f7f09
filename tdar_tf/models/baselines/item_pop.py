"""The same list for everyone."""

from typing import Self

import tensorflow as tf

from tdar_tf.data.domain import Domain
from tdar_tf.layers.encoders import Batch
from tdar_tf.layers.part import serializable
from tdar_tf.layers.table import Table
from tdar_tf.models.base import Model
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.training.steps import Logs, global_mean


@serializable
class ItemPop(Model):
    """Ranks items by their training pairs. It has nothing to learn: `fit` only reports and validates."""

    def __init__(self, counts: Table) -> None:
        super().__init__()
        self.counts = counts

    @classmethod
    def from_domain(cls, domain: Domain) -> Self:
        return cls(Table.of(Catalogue.from_domain(domain).popularity))

    def call(self, batch: Batch) -> tf.Tensor:
        return tf.cast(self.counts(batch["items"]), tf.float32)

    def train_step(self, batch: Batch) -> Logs:
        shares = self(batch)[:, 0] / tf.reduce_sum(self.counts.values.value)
        return {"loss": global_mean(-tf.math.log(shares))}

    def scorer(self, words: bool = True) -> Scorer:
        return PopularityScorer(self.counts.numpy())
