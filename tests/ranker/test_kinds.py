"""Each kind of signal against a few lines of NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.ranker.kinds import Reader
from tdar_tf.ranker.signal import KINDS, Closest, Fact, Neighbours, Overlap, Vectors
from tdar_tf.ranker.storage import load_signals, save_signals
from tdar_tf.ranker.tables import in_order, pack
from tdar_tf.retrieval.query import NOBODY, Query, select

ITEMS, WORDS = 23, 11
ROWS = {"history": ITEMS, "user": 4, "request": WORDS}
# A user, their history, the words of the request, and the part of the history that it sent.
PEOPLE = [
    (2, [5, 0, 9, 22, 7], [], [5, 9]),
    (NOBODY, [], [3, 3, 10], []),
    (NOBODY, [4], [0], [4]),
    (NOBODY, [], [], []),
    (0, [1, 5], [2, 7], []),
]
CANDIDATES = np.random.default_rng(1).integers(ITEMS, size=(len(PEOPLE), 30), dtype=np.int32)


def every_kind():
    """Two of each kind and origin, with different options, since a bank's signals are read together."""
    rng = np.random.default_rng(0)

    def dense(*shape):
        return rng.normal(size=shape).astype(np.float32)

    def scattered(*shape):
        return sparse.csr_array(dense(*shape) * (rng.random(shape) < 0.5))

    signals = [Fact("", dense(ITEMS)), Fact("", rng.random(ITEMS) < 0.5, logarithmic=True)]
    signals += [Closest("", dense(ITEMS, 3)), Closest("", dense(ITEMS, 2), newest=2)]
    for origin, count in ROWS.items():
        for width, unit, options in ((3, True, {}), (12, False, {"newest": 2, "shrink": 2, "power": 1})):
            options = {"origin": origin, "logarithmic": unit, **options}
            for kind, table in ((Vectors, dense), (Overlap, scattered)):
                rows = None if origin == "history" else table(count, width)
                signals.append(kind("", table(ITEMS, width), rows=rows, unit=unit, **options))
            signals.append(Neighbours("", scattered(count, ITEMS), sent=3 * (origin == "user"), **options))
    return in_order(replace(signal, name=f"{signal.bank}-{place}") for place, signal in enumerate(signals))


SIGNALS = every_kind()


def array(table):
    return table.toarray() if sparse.issparse(table) else table


def by_numpy(signal, user, history, words, sent):
    """The signal of every item."""
    if isinstance(signal, Fact):
        return signal.values.astype(float)
    if isinstance(signal, Closest):
        return (signal.items @ signal.items[history[: signal.newest]].T).max(axis=1, initial=0)
    ids = {"history": history, "request": words, "user": [user] * (user >= 0)}[signal.origin][: signal.newest]
    table = signal.weights if isinstance(signal, Neighbours) else signal.items if signal.rows is None else signal.rows
    rows = array(table)[ids] / max(len(ids) + signal.shrink, 1) ** signal.power
    if isinstance(signal, Neighbours):
        return rows.sum(axis=0) + signal.sent * np.isin(np.arange(ITEMS), sent)
    length = np.linalg.norm(rows if isinstance(signal, Overlap) else rows.sum(axis=0))
    return array(signal.items) @ rows.sum(axis=0) / (length if signal.unit and length else 1)


def batch():
    users, *lists = zip(*PEOPLE, strict=True)
    zeros = tf.zeros(len(users), tf.int32)
    lists = [tf.ragged.constant(each, tf.int32) for each in lists]
    return Query(tf.constant(users), *lists, zeros > 0, zeros, tf.cast(zeros, tf.int64))


def read(signals, query, items):
    tables = {name: tf.constant(table) for name, table in pack(signals).items()}
    return Reader(tables, query).signals(tf.constant(items)).numpy()


@pytest.fixture(scope="module")
def together():
    return read(SIGNALS, batch(), CANDIDATES)


def test_every_kind_is_tried():
    assert {type(signal) for signal in SIGNALS} == set(KINDS.values())


@pytest.mark.parametrize("place", range(len(SIGNALS)), ids=[signal.name for signal in SIGNALS])
def test_a_kind_reads_as_numpy_does(together, place):
    raw = np.take_along_axis(np.array([by_numpy(SIGNALS[place], *person) for person in PEOPLE]), CANDIDATES, 1)
    expected = np.sign(raw) * np.log1p(np.abs(raw)) if SIGNALS[place].logarithmic else raw
    assert expected.any()
    np.testing.assert_allclose(together[:, :, place], expected, atol=1e-5)


@pytest.mark.parametrize("rows", [[], *([row] for row in range(len(PEOPLE)))], ids=str)
def test_a_row_reads_the_same_alone_as_in_a_batch(together, rows):
    alone = read(SIGNALS, select(batch(), tf.constant(rows, tf.int32)), CANDIDATES[rows, :7])
    np.testing.assert_allclose(alone, together[rows, :7], atol=1e-5)


def test_stored_signals_read_the_same(together, tmp_path):
    save_signals(tmp_path, SIGNALS)
    np.testing.assert_array_equal(read(load_signals(tmp_path), batch(), CANDIDATES), together)


def test_the_graph_follows_the_banks_and_not_the_signals():
    def ops(signals):
        tables = {name: tf.constant(table) for name, table in pack(signals).items()}
        query, items = batch(), tf.constant(CANDIDATES)
        traced = tf.function(lambda: Reader(tables, query).signals(items), autograph=False).get_concrete_function()
        return len(traced.graph.get_operations())

    one_of_each = list({signal.bank: signal for signal in SIGNALS}.values())
    common = [signal for signal in one_of_each if not isinstance(signal, Overlap | Closest)]
    assert ops(common) < ops(one_of_each) == ops(SIGNALS)


def test_two_signals_cannot_share_a_name():
    with pytest.raises(InputError, match="several are called price"):
        in_order([Fact("price", np.ones(3)), Vectors("price", np.ones((3, 1)))])
