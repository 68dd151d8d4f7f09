"""What every model must do, baselines and the paper's own alike."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.layers.table import Table
from tdar_tf.models.baselines.fit import BASELINES, build_baseline, fit_baseline
from tdar_tf.models.baselines.inputs import BaselineData, BaselineSettings
from tdar_tf.models.baselines.readers import ConvolutionReader, RecurrentReader
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.recommender import Recommender
from tests.models import shops

SETTINGS = BaselineSettings(factors=8, batch_size=256, source_steps=100, max_tokens=12)
OURS = {
    "tmn": lambda: (shops.new_tmn(shops.target()), shops.pairs()),
    "tcf": lambda: (shops.new_tcf(shops.target()), shops.pairs()),
    "tdar": lambda: (shops.new_tdar(), shops.both_domains()),
}


def data():
    text = shops.new_tmn(shops.target())
    return BaselineData(shops.target(), shops.split().validation, shops.source(), shops.vocabulary(), text)


def build(name, settings=SETTINGS):
    if name in BASELINES:
        return build_baseline(name, data(), settings)
    model, batches = OURS[name]()
    model.compile()
    return model, batches


@pytest.fixture(scope="module", params=[name for name in [*BASELINES, *OURS] if name != "lstm"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    model, batches = build(name)
    model.fit(batches, epochs=2 if name in ("itempop", "recdan", "tmn") else 30, verbose=0)
    return model


def test_it_finds_the_planted_tastes(name, model):
    ratio = shops.held_out_ndcg(model.scorer()) / shops.popularity_ndcg()
    if name == "itempop":
        assert ratio == 1
    else:
        assert ratio > 1.5


def test_lists_hold_the_unseen_items_that_the_model_scores_highest(model):
    users, domain = np.arange(20), shops.target()
    logits = model({"user": users, "items": np.tile(np.arange(domain.item_count), (20, 1))}).numpy()
    logits[domain.seen()[users].nonzero()] = -np.inf
    items, _ = Recommender(model.scorer(), Catalogue.from_domain(domain)).top_items(users, 5)
    np.testing.assert_allclose(np.take_along_axis(logits, items, 1), -np.sort(-logits)[:, :5], atol=1e-4)


def test_it_survives_saving(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded, batch = keras.models.load_model(tmp_path / "model.keras"), shops.pairs().batch(0)
    np.testing.assert_array_equal(loaded(batch), model(batch))
    assert shops.same(*([v.numpy() for adam in each.optimizers for v in adam.variables] for each in (model, loaded)))


def test_it_starts_from_weights_that_only_the_seed_decides(name):
    assert shops.same(*(build(name, replace(SETTINGS, source_steps=0))[0].get_weights() for _ in range(2)))


def test_fit_baseline_stops_early_at_its_best_epoch():
    model = fit_baseline("mf", data(), replace(SETTINGS, patience=2))
    curve = model.history.history["val_f1@2"]
    assert len(curve) == np.argmax(curve) + 3
    assert model.evaluate(shops.validation())["f1@2"] == max(curve)


@pytest.mark.parametrize(("variant", "adversarial_rate"), [("recdan", SETTINGS.adversarial_rate), ("lstm", 0)])
def test_rec_dan_and_its_base_take_no_label_from_the_target(variant, adversarial_rate):
    model, batches = build_baseline(variant, data(), replace(SETTINGS, source_steps=0))
    assert model.rates["adversarial_rate"] == pytest.approx(adversarial_rate)
    with tf.GradientTape() as tape:
        loss = model.target.batch_loss(model.target.scored(batches.batch(0)["target"]))
    assert all(gradient is None for gradient in tape.gradient(loss, model.trainable_weights))
    assert model.source.user_encoder.reader is model.target.user_encoder.reader


@pytest.mark.parametrize("kind", [ConvolutionReader, RecurrentReader])
def test_readers_heed_word_order_and_ignore_padding(kind):
    reader = kind(Table.of(np.eye(4)), factors=8)
    forward, backward = reader(tf.constant([[0, 1, 2], [2, 1, 0]])).numpy()
    assert not np.allclose(forward, backward)
    np.testing.assert_allclose(reader(tf.constant([[0, 1, 2, -1, -1]]))[0], forward, atol=1e-6)


@pytest.mark.parametrize(("model_name", "message"), [("dann", "--source"), ("wtcf", "TMN"), ("svd", "itempop, mf")])
def test_what_is_missing_is_named(model_name, message):
    with pytest.raises(InputError, match=message):
        build_baseline(model_name, replace(data(), source=None, text=None), SETTINGS)
