import keras
import numpy as np
import pytest
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.layers.interactions import MLP
from tdar_tf.layers.losses import InBatchSoftmax, Softmax
from tdar_tf.models.tcf import TCF
from tdar_tf.retrieval import frames
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.training.batches import PairBatches
from tests.models import shops


@keras.saving.register_keras_serializable("someone_else")
class Bilinear(keras.layers.Layer):
    def build(self, user_shape):
        self.matrix = self.add_weight(shape=(user_shape[-1],) * 2, initializer="identity", regularizer="l2")

    def call(self, user, items):
        return keras.ops.einsum("bd,de,bce->bc", user, self.matrix, items)


def recommender_of(model):
    return Recommender(model.scorer(), Catalogue.from_domain(shops.target(), shops.vocabulary().words))


def fitted(epochs, **options):
    tcf = shops.new_tcf(shops.target(), **options)
    tcf.compile(0.01)
    tcf.fit(shops.pairs(), epochs=epochs, verbose=0)
    return tcf


@pytest.mark.parametrize(
    "parts",
    [dict, lambda: {"interaction": MLP()}, lambda: {"loss": Softmax()}, lambda: {"loss": InBatchSoftmax()}],
    ids=["paper", "mlp", "softmax", "tfrs"],
)
def test_training_finds_the_planted_tastes(parts):
    assert shops.held_out_ndcg(fitted(40, **parts()).scorer()) > 2 * shops.popularity_ndcg()


@pytest.mark.parametrize("joint", [False, True])
def test_text_features_train_only_when_joint(joint):
    before = shops.new_tmn(shops.target()).tables()
    after = fitted(1, joint=joint).tables()
    assert [np.array_equal(old.text, new.text) for old, new in zip(before, after, strict=True)] == [not joint] * 2


def test_an_outside_layer_trains_saves_loads_and_exports(tmp_path):
    tcf = fitted(2, interaction=Bilinear())
    assert np.diag(tcf.interaction.matrix.numpy()).max() < 1  # Its regularizer counts.
    tcf.save(tmp_path / "tcf.keras")
    recommender = recommender_of(keras.models.load_model(tmp_path / "tcf.keras"))
    tf.saved_model.save(recommender, tmp_path / "1", {"serving_default": recommender.signatures()["serving_default"]})
    answer = tf.saved_model.load(tmp_path / "1").signatures["serving_default"](
        tf.constant([shops.target().user_ids[0]])
    )
    items = [shops.target().item_ids.index_of(item.decode()) for item in answer["item_id"].numpy()[0]]
    np.testing.assert_allclose(answer["score"], tcf({"user": np.array([0]), "items": np.array([items])}), atol=1e-5)


def test_a_layer_of_the_wrong_shape_is_refused():
    class Unsummed(keras.layers.Layer):
        def call(self, user, items):
            return user[:, None] * items

    with pytest.raises(InputError, match=r"logits \[B, C\].*Unsummed"):
        shops.new_tcf(shops.target(), interaction=Unsummed())


def test_signals_reach_the_interaction_function():
    class Weighted(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.weight, self.built = self.add_weight(shape=(2,), initializer="zeros"), True

        def call(self, user, items, signals):
            return keras.ops.dot(signals, self.weight)

    class Signalled(PairBatches):
        def complete(self, batch, rng):
            batch = super().complete(batch, rng)
            signals = np.zeros((*batch["items"].shape, 2), "f")
            signals[:, 0, 0] = signals[:, 1:, 1] = 1
            return batch | {"signals": signals}

    tcf = shops.new_tcf(shops.target(), interaction=Weighted())
    tcf.compile(0.01)
    tcf.fit(Signalled(shops.target()), verbose=0)
    assert np.sign(tcf.interaction.weight.numpy()).tolist() == [1, -1]


def test_the_scorer_is_a_snapshot():
    tcf = fitted(1, interaction=MLP())
    recommender = recommender_of(tcf)
    before = recommender.top_items(np.arange(5), 10)
    tcf.fit(shops.pairs(), verbose=0)
    assert shops.same(before, recommender.top_items(np.arange(5), 10))


def test_visitors_are_served_and_explained():
    tcf = TCF.from_text(shops.new_tmn(shops.target()), factors=8)
    tcf.compile(0.01)
    tcf.fit(shops.pairs(), epochs=40, verbose=0)
    recommender = recommender_of(tcf)
    by_text = frames.recommend(recommender, text="warm tube gritty delta", k=5, reasons=True)
    by_history = frames.recommend(recommender, history=["blues-guitar-0", "blues-amp-8"], k=5, reasons=True)
    for answer in (by_text, by_history):
        assert answer["item_id"].str.starts_with("blues").sum() >= 4
    assert "tube" in by_text["words"].explode().to_list()
    assert set(by_history["because"]) <= {"blues-guitar-0", "blues-amp-8"}
