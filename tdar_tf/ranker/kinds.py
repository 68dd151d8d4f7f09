"""The ways to read signals for a batch of queries and their candidates, for training, serving and explaining."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import tensorflow as tf

from tdar_tf.ranker.tables import BLOCK
from tdar_tf.retrieval.query import Query
from tdar_tf.retrieval.tables import first_values, marked, ragged, row_ids, spans

type Tensors = Mapping[str, tf.Tensor]

ORIGINS = ("history", "request", "user")
SHARING_ITEMS = 8


class Asked(NamedTuple):
    """The rows of a table that the queries pool: their `ids`, each one's query and place in it, and `[B, 1]` counts."""

    ids: tf.Tensor
    rows: tf.Tensor
    places: tf.Tensor
    counts: tf.Tensor

    @classmethod
    def of(cls, lists: tf.RaggedTensor) -> Asked:
        rows = row_ids(lists)
        places = tf.range(tf.size(rows, tf.int64)) - tf.gather(lists.row_splits, rows)
        counts = tf.cast(lists.row_lengths(), tf.float32)
        return cls(lists.values, tf.cast(rows, tf.int32), tf.cast(places, tf.float32)[:, None], counts[:, None])


class Reached(NamedTuple):
    """The distinct (query, item) pairs that were given or that a sparse table links, and their signals.

    Attributes:
        keys: `row * item count + item`. The given pairs come before the others.
        given: `[B, C]`, their places among the keys.
        ends: where the given pairs end, and then those that each origin added. Each such part is in the rows' order.
    """

    keys: tf.Tensor
    signals: tf.Tensor
    given: tf.Tensor
    ends: list[tf.Tensor]

    def linked(self) -> tf.Tensor:
        """`[B, C, n]`, the signals of the given pairs."""
        return tf.gather(self.signals, self.given)


class Reader:
    """Known users, visitors and strangers alike. Only the banks that the tables have become ops."""

    def __init__(self, tables: Tensors, query: Query) -> None:
        self.tables, self.query = tables, query
        self.count, self.item_count = tf.size(query.user), tf.shape(tables["fact/values"])[0]
        self._asked: dict[str, Asked] = {}

    def banks(self, kind: str) -> dict[str, str]:
        """By origin."""
        return {origin: f"{kind}/{origin}" for origin in ORIGINS if f"{kind}/{origin}/power" in self.tables}

    def asked(self, origin: str) -> Asked:
        if origin not in self._asked:
            query = self.query
            if origin == "user":
                known = query.user >= 0
                splits = tf.cumsum(tf.pad(tf.cast(known, tf.int64), [[1, 0]]))
                lists = ragged(tf.gather(query.user, marked(known)), splits)
            else:
                lists = query.items if origin == "history" else query.words
            self._asked[origin] = Asked.of(lists)
        return self._asked[origin]

    def pooling(self, origin: str, bank: str) -> tf.Tensor:
        """`[ids, signals]`, the weight of each asked row in each of a bank's signals."""
        asked, newest = self.asked(origin), self.tables[f"{bank}/newest"]
        counts = tf.minimum(tf.gather(asked.counts, asked.rows), newest) + self.tables[f"{bank}/shrink"]
        return tf.where(asked.places < newest, counts ** -self.tables[f"{bank}/power"], 0.0)

    @cached_property
    def vectors(self) -> dict[str, tf.Tensor]:
        """The queries' vectors `[B, D]` for each bank of that kind."""
        pooled = {}
        for origin, bank in self.banks("vectors").items():
            asked, owners = self.asked(origin), self.tables[f"{bank}/owners"]
            rows = tf.gather(self.tables[f"{bank}/{'items' if origin == 'history' else 'rows'}"], asked.ids)
            weights = tf.matmul(self.pooling(origin, bank), owners, transpose_b=True)
            sums = tf.math.unsorted_segment_sum(rows * weights, asked.rows, self.count)
            to_unit = tf.math.rsqrt(tf.maximum(tf.matmul(tf.square(sums), owners), 1e-20))
            scales = tf.where(self.tables[f"{bank}/unit"] > 0, to_unit, 1.0)
            pooled[bank] = sums * tf.matmul(scales, owners, transpose_b=True)
        return pooled

    def keys(self, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """One int32 for each pair, which is why a batch must have few rows."""
        return tf.reshape(rows * self.item_count + items, [-1])

    def links(self, origin: str, bank: str) -> tuple[tf.Tensor, ...]:
        """The asked rows' most telling links: each block's place in `asked.ids`, its columns, weights and channels.

        Up to `SHARING_ITEMS` items of a history share the table's number of `links`, and each further one gets as many.
        """
        asked, blocks = self.asked(origin), None
        if origin == "history" and "links" in self.tables:
            sharing = tf.cast(tf.minimum(asked.counts[:, 0], SHARING_ITEMS), tf.int64)
            blocks = self.tables["links"] // BLOCK // tf.gather(sharing, asked.rows)
        return self.entries(bank, asked.ids, "channels", most=blocks)

    def reach(self, given: tf.Tensor, first: tf.Tensor | None = None) -> Reached:
        """Follows the links, and finds the `given` items `[B, C]` among what they reach.

        The distinct keys of `first` take the first places.
        """
        first = tf.zeros([0], tf.int32) if first is None else first
        keys, values, signals = [first, self.keys(tf.range(self.count)[:, None], given)], [], []
        width = 0
        for origin, bank in self.banks("neighbours").items():
            owners, columns, weights, channels = self.links(origin, bank)
            keys.append(self.keys(tf.gather(self.asked(origin).rows, owners)[:, None], columns))
            channels, pooling = tf.cast(channels, tf.int32), self.pooling(origin, bank)
            count = pooling.shape[1]
            shares = tf.gather(tf.reshape(pooling, [-1]), tf.cast(owners, tf.int32)[:, None] * count + channels)
            values.append(weights * shares)
            signals.append(channels + width if width else channels)
            width += count
        has_past = "user" in self.banks("neighbours")
        if has_past:
            sent = Asked.of(self.query.sent)
            keys.append(self.keys(sent.rows, sent.ids))
        distinct, places = tf.unique(tf.concat(keys, 0))
        size, (_, *parts) = tf.size(distinct), tf.split(places, [tf.size(each) for each in keys])
        cells = [part * width + tf.reshape(each, [-1]) for part, each in zip(parts[1:], signals, strict=False)]
        if has_past:  # Its signals are the last.
            values.append(tf.ones_like(sent.places) * self.tables["neighbours/user/sent"])
            cells.append(parts[-1][:, None] * width + tf.range(width - count, width))
        sums = tf.zeros([0])
        if width:
            values, cells = (tf.concat([tf.reshape(each, [-1]) for each in some], 0) for some in (values, cells))
            sums = tf.math.unsorted_segment_sum(values, cells, size * width)
        ends = [tf.size(first)]
        for part in parts:
            ends.append(tf.maximum(tf.reduce_max(part) + 1, ends[-1]))
        return Reached(distinct, tf.reshape(sums, [size, width]), tf.reshape(parts[0], tf.shape(given)), ends[1:])

    def among(self, reached: Reached, items: tf.Tensor) -> tf.Tensor:
        """The sparse signals `[B, C, n]` of any `items`, without following the links again."""
        count = tf.size(reached.keys)
        _, places = tf.unique(tf.concat([reached.keys, self.keys(tf.range(self.count)[:, None], items)], 0))
        places = tf.reshape(places[count:], tf.shape(items))
        return tf.where(places[:, :, None] < count, tf.gather(reached.signals, tf.minimum(places, count - 1)), 0.0)

    def entries(self, bank: str, ids: tf.Tensor, *parts: str, most: tf.Tensor | None = None) -> tuple[tf.Tensor, ...]:
        """These rows of a sparse table, or the first `most` blocks of each.

        It gives each block's place in `ids`, its columns, its weights and any other `parts`.
        """
        starts = tf.gather(self.tables[f"{bank}/starts"], ids)
        lengths = tf.gather(self.tables[f"{bank}/starts"], ids + 1) - starts
        splits, places = spans(starts, lengths if most is None else tf.minimum(lengths, most))
        read = (tf.gather(self.tables[f"{bank}/{part}"], places) for part in ("columns", "weights", *parts))
        return row_ids(ragged(places, splits)), *read

    def closest(self, items: tf.Tensor) -> tf.Tensor:
        """`[B, C, signals]` of that kind."""
        table, owners, newest = (self.tables[f"closest/{part}"] for part in ("items", "owners", "newest"))
        asked = Asked.of(first_values(self.query.items, tf.cast(tf.reduce_max(newest), tf.int64)))
        counted = tf.cast(asked.places < newest, tf.float32)
        by_signal = tf.gather(table, asked.ids)[:, None] * counted[:, :, None] * tf.transpose(owners)
        # One place more than the longest history has, whose zeros are the floor.
        length, (width, signals) = (
            tf.cast(tf.reduce_max(tf.pad(asked.counts, [[1, 0], [0, 0]])), tf.int32) + 1,
            owners.shape,
        )
        cells = asked.rows * length + tf.cast(asked.places[:, 0], tf.int32)
        histories = tf.math.unsorted_segment_sum(by_signal, cells, self.count * length)
        histories = tf.reshape(histories, [self.count, length * signals, width])
        products = tf.matmul(tf.gather(table, items), histories, transpose_b=True)
        return tf.reduce_max(tf.reshape(products, [self.count, tf.shape(items)[1], length, signals]), axis=2)

    def overlaps(self, origin: str, bank: str, items: tf.Tensor) -> tf.Tensor:
        """`[B, C, signals]` of one bank of that kind. An item that several queries have is read once."""
        asked, owners = self.asked(origin), self.tables[f"{bank}/owners"]
        width, signals = owners.shape
        places, columns, values = self.entries(f"{bank}/{'items' if origin == 'history' else 'rows'}", asked.ids)
        values = values[..., None] * tf.gather(owners, columns) * tf.gather(self.pooling(origin, bank), places)[:, None]
        rows = tf.gather(asked.rows, places)
        squares = tf.math.unsorted_segment_sum(tf.reduce_sum(tf.square(values), axis=1), rows, self.count)
        scales = tf.where(self.tables[f"{bank}/unit"] > 0, tf.math.rsqrt(tf.maximum(squares, 1e-20)), 1.0)
        queries = tf.math.unsorted_segment_sum(values, columns * self.count + rows[:, None], width * self.count)

        distinct, given = tf.unique(tf.reshape(items, [-1]))
        places, columns, values = self.entries(f"{bank}/items", distinct)
        cells = tf.stack([tf.broadcast_to(places[:, None], tf.shape(columns)), tf.cast(columns, tf.int64)], axis=2)
        shape = tf.cast([tf.size(distinct), width], tf.int64)
        matrix = tf.SparseTensor(tf.reshape(cells, [-1, 2]), tf.reshape(values, [-1]), shape)
        products = tf.sparse.sparse_dense_matmul(matrix, tf.reshape(queries, [width, self.count * signals]))
        pairs = tf.reshape(given, tf.shape(items)) * self.count + tf.range(self.count)[:, None]
        return tf.gather(tf.reshape(products, [-1, signals]), pairs) * scales[:, None]

    def signals(self, items: tf.Tensor, linked: tf.Tensor | None = None) -> tf.Tensor:
        """`[B, C, signals]` in the order of the tables' columns. `linked` is the sparse part, if already known."""
        linked = self.reach(items).linked() if linked is None else linked
        parts = [self.closest(items)] if "closest/items" in self.tables else []
        parts += [tf.gather(self.tables["fact/values"], items), linked]
        parts += [self.overlaps(origin, bank, items) for origin, bank in self.banks("overlap").items()]
        for bank, vectors in self.vectors.items():
            by_signal = vectors[:, :, None] * self.tables[f"{bank}/owners"]
            parts.append(tf.matmul(tf.gather(self.tables[f"{bank}/items"], items), by_signal))
        raw = tf.concat(parts, 2)
        return tf.where(self.tables["logarithmic"], signed_log(raw), raw)


def signed_log(values: tf.Tensor) -> tf.Tensor:
    # `log1p` has no vectorised kernel, and the graph optimiser would put it in place of `log(1 + x)`.
    return tf.sign(values) * tf.math.log(tf.abs(values) - -1)
