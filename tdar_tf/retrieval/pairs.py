"""Rows of one person and one item each, as fewer rows of several items. Most of a pair's cost is the person's."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from tdar_tf.retrieval.tables import marked

# Every group is padded to the longest, so this bounds the waste.
LONGEST_GROUP = 16


class Groups(NamedTuple):
    """Neighbouring rows with the same person.

    Attributes:
        person: each group's inputs, `[G]`.
        rows: `[G, C]`, each group's rows, and then any others as padding.
        places: `[B, 2]`, where each row is among those.
    """

    person: dict[str, tf.Tensor]
    rows: tf.Tensor
    places: tf.Tensor

    @classmethod
    def of(cls, person: Mapping[str, tf.Tensor]) -> Groups:
        columns = tf.stack(list(person.values()), axis=1)
        rows = tf.range(tf.shape(columns, tf.int64)[0])
        is_new = (rows == 0) | tf.reduce_any(columns != tf.gather(columns, tf.maximum(rows - 1, 0)), axis=1)
        slots = (rows - tf.gather(marked(is_new), _numbered(is_new))) % LONGEST_GROUP
        firsts, width = marked(slots == 0), tf.maximum(tf.reduce_max(slots), 0) + 1
        return cls(
            {name: tf.gather(column, firsts) for name, column in person.items()},
            tf.minimum(firsts[:, None] + tf.range(width), tf.size(rows, tf.int64) - 1),
            tf.stack([_numbered(slots == 0), slots], axis=1),
        )

    def of_pairs(self, values: tf.Tensor) -> tf.Tensor:
        """`[B, ...]` from `[G, C, ...]`."""
        return tf.gather_nd(values, self.places)

    def of_people(self, values: tf.Tensor) -> tf.Tensor:
        """`[B]` from `[G]`."""
        return tf.gather(values, self.places[:, 0])


def _numbered(starts: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(starts, tf.int64)) - 1
