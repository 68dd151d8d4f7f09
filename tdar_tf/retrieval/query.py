"""What a scorer is told about the people it recommends to."""

from typing import NamedTuple

import tensorflow as tf

from tdar_tf.retrieval.tables import rows_of

NOBODY = -1
NO_ITEM = -1
# What a list is for: a person, "like this item", or "bought with this basket".
FOR_PERSON, LIKE_THIS, BOUGHT_WITH = range(3)


class Query(NamedTuple):
    """A batch of known users, visitors and strangers, in integer ids.

    Attributes:
        user: int32 `[B]`, the user's row, or `NOBODY` for someone with no training row.
        items: ragged int32 `[B, None]`, distinct liked items: fresh ones, then the stored history, newest first.
            It is capped at `Scorer.max_history`; the Recommender keeps the complete list for masking.
        words: ragged int32 `[B, None]`, the vocabulary ids of the request's free text, with repeats. A known
            user's own words are not here: a scorer that needs them holds them by `user`.
        sent: ragged int32 `[B, None]`, the distinct items of the request's own history, also those that the user had.
            It has the same cap.
        repeats: bool `[B]`, whether the row's `items` may be in its list.
        purpose: int32 `[B]`, `FOR_PERSON`, `LIKE_THIS` or `BOUGHT_WITH`. For the last two, `items` is the subject.
        fresh: int64 `[B]`, how many of the row's first `items` came with the request and are not stored.
    """

    user: tf.Tensor
    items: tf.RaggedTensor
    words: tf.RaggedTensor
    sent: tf.RaggedTensor | None = None
    repeats: tf.Tensor | None = None
    purpose: tf.Tensor | None = None
    fresh: tf.Tensor | None = None


NUMBERS, FLAGS = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.bool)
LISTS = tf.RaggedTensorSpec([None, None], tf.int32)
QUERY_SPEC = Query(NUMBERS, LISTS, LISTS, LISTS, FLAGS, NUMBERS, tf.TensorSpec([None], tf.int64))


def select[Batch: NamedTuple](batch: Batch, rows: tf.Tensor) -> Batch:
    """These rows of a query that has all its fields, as the Recommender's have, or of any such named tuple."""
    parts = (rows_of(part, rows) if isinstance(part, tf.RaggedTensor) else tf.gather(part, rows) for part in batch)
    return type(batch)(*parts)
