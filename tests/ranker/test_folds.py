"""A fold hides its answers with all that they bring, and no held-out row reaches a signal."""

import numpy as np
import polars as pl
import pytest
import tensorflow as tf

from tdar_tf.cache import Workspace
from tdar_tf.data.splitting import split_domain
from tdar_tf.presets import load_settings
from tdar_tf.ranker import examples, folds
from tdar_tf.ranker.context import build_signals
from tdar_tf.ranker.model import EMPTY
from tdar_tf.ranker.scorer import Head, RankerScorer, Weights
from tdar_tf.ranker.signals import GROUPS
from tdar_tf.ranker.tables import pack
from tdar_tf.recipes.ranker_context import gather_context
from tests.ranker.shops import TINY, domain, frame, titled

ROWS, ITEMS = 1500, 150
TITLES = titled([f"{['red', 'green', 'blue'][item % 3]} thing{item % 7}" for item in range(ITEMS)])


def orders(seed=0):
    """With repeats. Each review has a word of its own, which shows where it went."""
    rng = np.random.default_rng(seed)
    users, items = rng.integers(60, size=ROWS), (ITEMS * rng.random(ROWS) ** 2).astype(int)
    return frame(users, items, rng.integers(200, size=ROWS), text=[f"fine word{row}" for row in range(ROWS)])


def gathered(train, folder):
    return gather_context(load_settings(TINY, {"repeats": True}), train, None, True, Workspace(folder))[:2]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return gathered(domain(orders(), TITLES), tmp_path_factory.mktemp("work"))


def rng():
    return np.random.default_rng(0)


def absent(likes, fold):
    """The rows whose own word is not in the fold's evidence."""
    unseen = (fold.known.words.sum(axis=0) == 0) & (likes.words.sum(axis=0) == 1)
    gone = likes.words @ unseen > 0
    assert gone.sum() == len(likes) - len(fold.known) > 0
    return gone


def wanted(likes, fold):
    """The rows whose pair the fold asks for."""
    return fold.hidden.toarray()[likes.users, likes.items] > 0


def applying(context):
    return {name: group for name, group in GROUPS.items() if group.applies(context)}


def test_a_period_is_read_from_its_past_alone(shop):
    likes, _ = shop
    ends = []
    for fold in folds.periods(likes, 3, repeats=True):
        gone = absent(likes, fold)
        assert likes.times[gone].min() > fold.known.times.max()
        assert fold.hidden.nnz == len(set(likes.pairs[gone & wanted(likes, fold)])) > 0
        ends.append(fold.known.times.max())
    assert ends[0] > ends[1] > ends[2]


def test_a_random_fold_has_no_signal_of_time(shop):
    likes, context = shop
    fold = next(folds.random_parts(likes, 3, context.described, True, rng()))
    in_fold, served = (build_signals(applying(context), rows, context) for rows in (fold.known, likes))
    assert not fold.known.times.any()
    assert {signal.group for signal in served} - {signal.group for signal in in_fold} >= {"trends"}


def test_a_hidden_repeats_review_is_not_in_the_evidence(shop):
    likes, context = shop
    for fold in folds.random_parts(likes, 3, context.described, True, rng()):
        gone = absent(likes, fold)
        assert fold.hidden.nnz == len(set(likes.pairs[gone & wanted(likes, fold)]))
        assert (fold.hidden * fold.known.matrix).nnz > 0


def test_without_repeats_a_hidden_pair_goes_with_all_its_rows_and_each_is_hidden_once(shop):
    likes, context = shop
    parts = list(folds.random_parts(likes, 3, context.described, False, rng()))
    for fold in parts:
        assert absent(likes, fold)[wanted(likes, fold)].all()
    assert (sum(fold.hidden for fold in parts) != likes.matrix).nnz == 0


def test_an_item_fold_hides_every_row_and_review_word_of_its_items(shop):
    likes, context = shop
    parts = list(folds.new_items(likes, 2, context.described, rng()))
    assert len(parts) == 2
    for fold in parts:
        new = fold.among[likes.items]
        assert (absent(likes, fold) == new).all()
        assert (wanted(likes, fold) == new).all()
        assert fold.known.item_bags[fold.among].nnz == 0


def test_training_and_serving_use_one_shortlist(shop):
    likes, context = shop
    fold = next(folds.random_parts(likes, 3, context.described, False, rng()))
    signals = build_signals(applying(context), fold.known, context)
    lists = examples.make_lists(fold, signals, [signal.name for signal in signals], None, False, rng())

    count = len(signals)
    shapes = (1, count), (1, count), (count, 1), (count, 0), (1, 0), (0, 1)
    priors = np.array([signal.prior for signal in signals], np.float32)
    scorer = RankerScorer.of(signals, Head.linear(priors, Weights(*(np.zeros(each, np.float32) for each in shapes))))
    scorer.tables["search/extra"].assign([examples.BY_VECTOR - 1, examples.BY_NEIGHBOURS - 1])
    served, _ = scorer.candidates(
        examples.query_of(lists["user"], fold.known.histories[lists["user"]], False), tf.constant(1)
    )
    trained = np.where(lists["offsets"] > EMPTY, lists["items"], -1)[:, : served.shape[1]]
    shared = [
        len(set(ours) & set(theirs)) / len(set(ours)) for ours, theirs in zip(trained, served.numpy(), strict=True)
    ]
    # The search's axes also heed the other purposes, so a few places at the edge may differ.
    assert np.mean(shared) > 0.95


def test_held_out_rows_reach_no_signal(tmp_path):
    rows = orders().sort("timestamp")
    held = pl.int_range(ROWS) >= ROWS - 300
    rows = rows.with_columns(split=pl.when(~held).then(pl.lit("train")).otherwise(pl.lit("test")))
    rows = rows.with_columns(
        split=pl.when(held & (pl.int_range(ROWS) < ROWS - 150)).then(pl.lit("valid")).otherwise("split")
    )

    def tables(where):
        others = pl.col("item_id").shuffle(0), pl.col("text") + " spoiler", pl.col("timestamp") + 999
        changed = rows.with_columns(pl.when(where).then(each).otherwise(each.meta.output_name()) for each in others)
        likes, context = gathered(split_domain(domain(changed, TITLES), repeats=True).train, tmp_path)
        return {name: table.tobytes() for name, table in pack(build_signals(applying(context), likes, context)).items()}

    assert tables(False) == tables(held) != tables(pl.int_range(ROWS) == 0)
