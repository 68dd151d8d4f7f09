"""The Ranker as a Keras model, and a group of signals from outside the package."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tdar_tf as tdar
from tdar_tf.data.generated import generate_items, generate_reviews
from tdar_tf.errors import InputError
from tdar_tf.ranker.examples import query_of
from tdar_tf.ranker.inspection import head_of
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.model import Ranker
from tdar_tf.ranker.signal import Closest, Fact, Vectors
from tdar_tf.recipes.extensions import Extensions
from tests.ranker.shops import Shop, frame
from tests.serving.toy import only_signatures

REVIEWS = generate_reviews(1200, 120, 60, words=8)


def beats_popularity(shop, scorer=None):
    return shop.ndcg(shop.scores(scorer)) > 1.5 * shop.ndcg(shop.split.train.liked().sum(axis=0))


def test_folds_side_by_side_give_the_model_that_folds_in_turn_give(monkeypatch):
    together = Shop.fit(REVIEWS, ranker__folds=6).scores()
    monkeypatch.setattr("tdar_tf.recipes.ranker_lists.FEW_ROWS", 0)
    np.testing.assert_array_equal(Shop.fit(REVIEWS, ranker__folds=6).scores(), together)


def test_a_long_row_of_items_scores_the_same_in_parts(monkeypatch):
    shop = Shop.fit(REVIEWS)
    whole = shop.scores()[:3]
    users, items = np.arange(3, dtype=np.int32), tf.tile(tf.range(60)[None], [3, 1])
    query = query_of(users, Likes.of(shop.split.train, shop.fitted.words).histories[users], False)
    monkeypatch.setattr("tdar_tf.ranker.scorer.PAIRS_AT_ONCE", 9)
    np.testing.assert_allclose(shop.fitted.scorer.score(query, items), whole, atol=1e-4)


def test_a_checkpoint_loads_and_scores_as_the_fitted_model_does(tmp_path):
    shop = Shop.fit(
        REVIEWS, generate_items(60), extensions=Extensions([keras.callbacks.ModelCheckpoint(tmp_path / "last.keras")])
    )
    model = keras.models.load_model(tmp_path / "ranker-last.keras")
    assert isinstance(model, Ranker)
    np.testing.assert_allclose(shop.scores(model.scorer()), shop.scores(), atol=1e-4)
    assert beats_popularity(shop)
    with pytest.raises(InputError, match="no signals to serve"):
        Ranker(["popularity"]).scorer()


@pytest.mark.parametrize("changes", [{"training__mixed_precision": True}, {"ranker__units": 0}], ids=str)
def test_it_learns_in_16_bits_and_without_a_hidden_layer(changes):
    shop = Shop.fit(REVIEWS, **changes)
    assert np.isfinite(shop.fitted.curves["ranker"]["loss"]).all()
    assert beats_popularity(shop)
    assert keras.config.dtype_policy().name == "float32"


def test_a_group_that_is_left_out_is_not_built_and_an_unknown_one_is_refused():
    signals = Shop.fit(REVIEWS, ranker__without="ease,words").fitted.scorer.signals()
    assert {"steps", "ease", "words"} & {signal.group for signal in signals} == {"steps"}
    with pytest.raises(InputError, match=r"ranker\.without cannot hold eas\. .*ease"):
        Shop.fit(REVIEWS, ranker__without="eas")


class Promoted:
    """What only the shop knows: the items on its front page."""

    def applies(self, context):
        return True

    def build(self, likes, context):
        return [Fact("on_the_front_page", context.item_ids.is_in(["i041", "i042"]).to_numpy(), prior=20)]


class Unused(Promoted):
    def applies(self, context):
        return False


def test_the_shortlist_knows_the_worth_of_new_items_that_were_on_no_training_shortlist():
    """The hidden layer alone lifts an unsold item by 5, and those stand only among the drawn candidates."""
    model = Ranker(["popularity", "unsold"], units=1)
    for weight, value in ((model.linear, [[1], [0]]), (model.hidden, [[0], [1]]), (model.out, [[5]])):
        weight.assign(np.float32(value))
    popularity, drawn = np.random.default_rng(0).normal(size=(50, 20)), np.tile(np.arange(20) >= 18, (50, 1))
    lists = {"signals": np.stack([popularity, drawn], axis=2), "offsets": 3.0 * drawn}
    signals = [Fact(name, np.zeros(1)) for name in model.names]
    assert head_of(model, signals, lists).slopes == pytest.approx([1, 5], abs=1e-3)


def test_a_signal_that_the_shortlist_reads_stands_in_for_one_that_it_does_not():
    """The score is 3 times the closest match alone, and that is twice the mean match."""
    model, table = Ranker(["closest", "mean"], units=1), np.zeros((1, 1))
    model.linear.assign(np.float32([[3], [0]]))
    mean = np.random.default_rng(0).normal(size=(50, 20))
    lists = {"signals": np.stack([2 * mean, mean], axis=2), "offsets": np.zeros_like(mean)}
    slopes = head_of(model, [Closest("closest", table), Vectors("mean", table)], lists).slopes
    assert slopes[1] == pytest.approx(6, rel=0.02)


@only_signatures("serving_default")
def test_a_group_from_outside_goes_through_training_saving_export_and_a_query(tiny_config, tmp_path):
    rng = np.random.default_rng(0)
    rows = frame(rng.integers(100, size=400), rng.integers(40, size=400))
    items = frame([0] * 44, range(44)).select("item_id", title="user_id")
    groups, settings = {"promoted": Promoted(), "unused": Unused()}, {"refit": False}
    tdar.train(rows, items=items, config=tiny_config, settings=settings, signals=groups, out=tmp_path / "run")

    run = tdar.load(tmp_path / "run")
    own = [(each.group, each.name) for each in run.served.scorer.signals() if each.group in groups]
    assert own == [("promoted", "on_the_front_page")]
    exported = tf.saved_model.load(str(run.export(tmp_path / "model", k=2)))
    answer = exported.signatures["serving_default"](user_id=tf.constant(["u001"]))
    assert set(answer["item_id"].numpy()[0]) == {b"i041", b"i042"}
    with pytest.raises(InputError, match="Only the ranker reads `signals`"):
        tdar.train(rows, config="paper", signals=groups, out=tmp_path / "paper")
