"""The signals of (query, item) pairs: written once, for training, serving and explaining."""

import tensorflow as tf

from tdar_tf.signals.evidence import FACTS
from tdar_tf.signals.names import SIGNALS
from tdar_tf.signals.people import ITEM_CHANNELS, REQUEST_TOPICS, REQUEST_WORDS, People
from tdar_tf.signals.sparse_ops import read_rows

# Tables whose signal is the history's direction times the item's row.
_POOLED = (
    "factors",
    "broad_factors",
    "topics",
    "near_topics",
    "broad_topics",
    "item_text",
    "source_topics",
    "broad_source_topics",
)


class Pairs:
    """Each of the `people` with each of their `items` `[B, C]`. An item that several of them have is read once."""

    def __init__(self, people: People, items: tf.Tensor) -> None:
        self.people, self.tables, self.items = people, people.tables, items
        self._distinct, places = tf.unique(tf.reshape(items, [-1]))
        self._cells = tf.reshape(places, tf.shape(items)) * people.count + tf.range(people.count)[:, None]
        words = read_rows(self.tables, "item_words", self._distinct)
        overlaps = self._pick(people.words.overlap(words, tf.size(self._distinct)))
        self._history_words, self._own_words, self._request_words = tf.unstack(overlaps, axis=2)

    def signals(self) -> tf.Tensor:
        """`[B, C, len(SIGNALS)]`, before scaling."""
        people, own_text = self.people, self.people.own_text()
        facts = tf.unstack(self._of("facts"), len(FACTS), axis=2)
        reached = tf.unstack(self._pick(people.items.at(self._distinct)), axis=2)
        leanings = tf.unstack(people.leanings()[:, None] * self._of("unusual_facts"), len(FACTS), axis=2)
        everywhere = tf.ones_like(facts[0])
        named = {
            **dict(zip(FACTS, facts, strict=True)),
            **{f"{name}_leaning": value for name, value in zip(FACTS, leanings, strict=True)},
            "history_length": tf.math.log1p(people.history_length)[:, None] * everywhere,
            "has_text": tf.reduce_sum(tf.square(own_text), axis=1, keepdims=True) * everywhere,
            **dict(zip(ITEM_CHANNELS, reached, strict=True)),
            "history_words": self._history_words,
            "own_words": self._own_words,
            "latest_topics": self._dot(people.latest_topics(), "near_topics"),
            "closest_topics": self._closest("topics"),
            "own_text": self._dot(own_text, "item_text"),
            **{name: self._dot(people.pooled(name), name) for name in _POOLED},
        }
        return tf.stack([named[name] for name in SIGNALS], axis=2)

    def relevance(self) -> tf.Tensor:
        """`[B, C]`, what the request's free text adds to the logits: 0 without any."""
        return REQUEST_WORDS * self._request_words + REQUEST_TOPICS * self._dot(self.people.request_topics(), "topics")

    def _of(self, name: str) -> tf.Tensor:
        return tf.gather(self.tables[name], self.items)

    def _pick(self, table: tf.Tensor) -> tf.Tensor:
        """`[B, C, ...]` from `[distinct items, B, ...]`."""
        return tf.gather(tf.reshape(table, [-1, *table.shape[2:]]), self._cells)

    def _dot(self, vectors: tf.Tensor, name: str) -> tf.Tensor:
        return self._pick(tf.matmul(tf.gather(self.tables[name], self._distinct), vectors, transpose_b=True))

    def _closest(self, name: str) -> tf.Tensor:
        """The highest cosine with any one item of the history."""
        history, table = self.people.history, self.tables[name]
        cosines = tf.matmul(tf.gather(table, history.columns), tf.gather(table, self._distinct), transpose_b=True)
        highest = tf.math.unsorted_segment_max(cosines, history.rows, self.people.count)
        return self._pick(tf.transpose(tf.maximum(highest, 0)))
