"""What the tables say about a batch of queries, before any candidate is looked at."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import tensorflow as tf

from tdar_tf.retrieval.query import NO_ITEM
from tdar_tf.retrieval.tables import first_values, in_chunks, pair_keys, rows_of
from tdar_tf.signals.evidence import FACTS
from tdar_tf.signals.sparse_ops import Entries, Profile, Tables

# How many of the newest items bring their neighbours, and their words.
STEPPING_ITEMS, WORDED_ITEMS, LATEST_ITEMS = 64, 16, 2
ITEM_CHANNELS = ("had", "one_step", "together", "strong_step", "latest_step")
# How retrieval weighs the trend, and the cosines of near topics and of factors. Only the shortlist depends on it.
_RETRIEVAL_WEIGHTS = 1.0, 4.0, 3.0
# A request's own words add this much to a logit for a perfect match of words, and of topics.
REQUEST_WORDS, REQUEST_TOPICS = 12.0, 6.0


class Query(NamedTuple):
    user: tf.Tensor
    items: tf.RaggedTensor
    words: tf.RaggedTensor


class People:
    """Known users and visitors alike: a history, and perhaps their own reviews' words and a request's."""

    def __init__(self, tables: Tables, query: Query) -> None:
        self.tables, self.query = tables, query
        self.count = tf.size(query.user)
        self.history, self._request = Entries.of(query.items), Entries.of(query.words)
        self.history_length = tf.cast(query.items.row_lengths(), tf.float32)
        self.known = tf.cast(query.user >= 0, tf.float32)
        self._user = tf.maximum(query.user, 0)

    def pooled(self, name: str) -> tf.Tensor:
        """The direction of the history's rows in a dense table."""
        return tf.math.l2_normalize(self.history.total(self.tables[name], self.count), axis=1)

    def latest_topics(self) -> tf.Tensor:
        return tf.math.l2_normalize(self._newest(LATEST_ITEMS).total(self.tables["near_topics"], self.count), axis=1)

    def own_text(self) -> tf.Tensor:
        """The text features (E) of a known user's reviews, else zeros."""
        return tf.gather(self.tables["user_text"], self._user) * self.known[:, None]

    def request_topics(self) -> tf.Tensor:
        return tf.math.l2_normalize(self._request.total(self.tables["word_topics"], self.count), axis=1)

    def leanings(self) -> tf.Tensor:
        """`[B, facts]`: how the history differs from the usual liked item, drawn to 0 where it is short."""
        return self.history.total(self.tables["unusual_facts"], self.count) / (self.history_length[:, None] + 2)

    def retrieval_vectors(self) -> tf.Tensor:
        """To be multiplied with `retrieval_table`."""
        trend, topics, factors = _RETRIEVAL_WEIGHTS
        wanted = topics * self.pooled("near_topics") + REQUEST_TOPICS * self.request_topics()
        return tf.concat([tf.fill([self.count, 1], trend), wanted, factors * self.pooled("factors")], axis=1)

    @cached_property
    def items(self) -> Profile:
        """Items, in the channels of `ITEM_CHANNELS`."""
        newest = self._newest(STEPPING_ITEMS)
        one_step, together = (newest.through(self.tables, name) for name in ("neighbours", "together"))
        strong = one_step._replace(weights=one_step.weights**3)
        latest = self._newest(LATEST_ITEMS).through(self.tables, "neighbours")
        channels = [self.history, one_step, together, strong, latest]
        return Profile(channels, self.count, tf.shape(self.tables["facts"])[0])

    @cached_property
    def words(self) -> Profile:
        """Words, in three channels: the history's, their own, and the request's."""
        user = Entries(tf.range(tf.cast(self.count, tf.int64)), self._user, self.known)
        request = self._request.scaled(tf.gather(self.tables["attention"], self._request.columns))
        lengths = tf.math.unsorted_segment_sum(tf.square(request.weights), request.rows, self.count)
        channels = [
            self._newest(WORDED_ITEMS).through(self.tables, "item_words"),
            user.through(self.tables, "user_words"),
            request.scaled(tf.math.rsqrt(tf.gather(lengths, request.rows))),
        ]
        return Profile(channels, self.count, tf.size(self.tables["attention"]))

    def prepare(self) -> None:
        """Builds both profiles now, so that a loop over candidates does not."""
        _ = self.items, self.words

    def near_items(self, count: tf.Tensor) -> tf.Tensor:
        """`[B, count]`: the items that the steps from the history reach most strongly, then `NO_ITEM`."""
        had, one_step, together, *_ = tf.unstack(self.items.at(self.items.columns), axis=2)
        reach = tf.transpose((one_step + together) * (1 - had))
        # Ties are common, and go to the lower id: the columns' own order depends on the rest of the batch.
        keys = pair_keys(tf.bitcast(reach, tf.int32), tf.int32.max - self.items.columns)
        best = tf.math.top_k(tf.pad(keys, [[0, 0], [0, count]]), count).values
        return tf.where(best >= 2**32, tf.int32.max - tf.cast(best % 2**32, tf.int32), NO_ITEM)

    def _newest(self, count: int) -> Entries:
        """Weighted to unit length."""
        newest = Entries.of(first_values(self.query.items, count))
        return newest.scaled(tf.gather(tf.math.rsqrt(tf.minimum(self.history_length, count)), newest.rows))


def retrieval_table(tables: Tables) -> tf.Tensor:
    """`[items, D]`, the vectors that candidates are searched by."""
    return tf.concat([tables["facts"][:, FACTS.index("trend"), None], tables["near_topics"], tables["factors"]], axis=1)


def in_groups(
    function: Callable[[People, slice], list[tf.Tensor]], tables: Tables, query: Query, like: list[tf.TensorSpec]
) -> list[tf.Tensor]:
    """Joins what `function` gives for a few of the people at a time, and for their slice of the batch."""

    def group(start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
        rows = tf.range(start, stop)
        some = Query(query.user[start:stop], rows_of(query.items, rows), rows_of(query.words, rows))
        return function(People(tables, some), slice(start, stop))

    def nothing() -> list[tf.Tensor]:
        return [tf.zeros([0, *(size or 1 for size in each.shape[1:])], each.dtype) for each in like]

    # A group shares its candidates' rows, which pays only where many candidates are the same.
    count, size = tf.size(query.user), tf.where(tf.shape(tables["facts"])[0] < 10_000, 64, 8)
    # TensorFlow's sparse product ends the process if it is given no rows.
    return tf.cond(count > 0, lambda: in_chunks(group, count, size, like), nothing)
