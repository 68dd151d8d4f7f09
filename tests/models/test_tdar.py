import keras
import numpy as np
import pytest
from scipy.special import expit

from tdar_tf.errors import InputError
from tdar_tf.layers.interactions import MLP
from tdar_tf.layers.losses import PositivesOnly
from tdar_tf.models.tcf import TCF
from tdar_tf.models.tdar import RATES, TDAR
from tdar_tf.training.batches import DomainBatches
from tests.models import shops

PAPER_RATES = dict(zip(RATES, (0.02, 0.005, 0.01, 0.003), strict=True))
NO_RATES = dict.fromkeys(RATES, 0.0)


def groups(tdar):
    return {
        "source": tdar.source.user_encoder.trainable_weights + tdar.source.item_encoder.trainable_weights,
        "target": tdar.target.user_encoder.trainable_weights + tdar.target.item_encoder.trainable_weights,
        "interaction": tdar.source.interaction.trainable_weights,
        "classifiers": tdar.user_classifier.trainable_weights + tdar.item_classifier.trainable_weights,
    }


def largest_moves(tdar, **options):
    """How far one step moves each group of weights."""
    before = {name: shops.values(weights) for name, weights in groups(tdar).items()}
    tdar.fit(shops.both_domains(), steps_per_epoch=1, verbose=0, **options)
    return {
        name: max((np.abs(new.numpy() - old).max() for new, old in zip(weights, before[name], strict=True)), default=0)
        for name, weights in groups(tdar).items()
    }


def classifier_gradients(weights, inputs, label):
    """Back-propagation of the mean cross entropy: the gradients of the inputs and of the weights."""
    layers = [inputs]
    for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        layers.append(np.maximum(layers[-1] @ kernel + bias, 0))
    delta, gradients = (expit(layers[-1] @ weights[-2] + weights[-1]) - label) / len(inputs), []
    for kernel, below in zip(weights[-2::-2], layers[::-1], strict=True):
        gradients = [below.T @ delta, delta.sum(axis=0), *gradients]
        delta = delta @ kernel.T * (1 if below is inputs else below > 0)
    return delta, gradients


def first_adam_step(gradient):
    return gradient / (np.abs(gradient) + 1e-7 / np.sqrt(0.001))


def summed(rows, ids, table):
    total = np.zeros(table.shape)
    np.add.at(total, ids, rows[..., : table.shape[1]])
    return total


def test_one_update_is_equations_9_to_11():
    tdar, batch = shops.new_tdar(), shops.both_domains().batch(0)
    classifiers = [shops.values(each.weights) for each in (tdar.user_classifier, tdar.item_classifier)]
    expected, by_domain = [], []
    for label, name in enumerate(["source", "target"]):
        tables, ids = getattr(tdar, name).tables(), (batch[name]["user"], batch[name]["items"])
        user, items = (np.hstack(table[:2])[rows].astype(float) for table, rows in zip(tables, ids, strict=True))
        errors = expit(np.einsum("bd,bcd->bc", user, items)) - np.eye(items.shape[1])[0]
        by_loss = np.einsum("bc,bcd->bd", errors, items) + 0.01 * user, errors[..., None] * user[:, None] + 0.01 * items
        for side, (rows, inputs) in enumerate([(ids[0], user), (ids[1][:, 0], items[:, 0])]):
            table = tables[side].embedding
            by_input, by_weight = classifier_gradients(classifiers[side], inputs, label)
            descent = PAPER_RATES[f"{name}_rate"] * first_adam_step(summed(by_loss[side], ids[side], table) / 256)
            ascent = PAPER_RATES["adversarial_rate"] * first_adam_step(summed(by_input, rows, table))
            expected.append(table - descent + ascent)
            by_domain.append(by_weight)
    for side, weights in enumerate(classifiers):
        for weight, *gradients in zip(weights, by_domain[side], by_domain[side + 2], strict=True):
            expected.append(weight - PAPER_RATES["classifier_rate"] * first_adam_step(sum(gradients)))

    tdar.compile(**PAPER_RATES)
    tdar.fit(shops.both_domains(), steps_per_epoch=1, verbose=0)
    for weight, value in zip([each for group in groups(tdar).values() for each in group], expected, strict=True):
        np.testing.assert_allclose(weight.numpy(), value, atol=2e-5)


@pytest.mark.parametrize(
    ("rate", "moved"),
    [
        ("source_rate", {"source", "interaction"}),
        ("target_rate", {"target", "interaction"}),
        ("classifier_rate", {"classifiers"}),
        ("adversarial_rate", {"source", "target"}),
    ],
)
def test_each_rate_moves_its_own_weights_by_its_own_size(rate, moved):
    tdar = shops.new_tdar(MLP())
    tdar.compile(**NO_RATES | {rate: 0.03}, run_eagerly=True)
    assert largest_moves(tdar) == {name: pytest.approx(0.03, rel=0.02) if name in moved else 0 for name in groups(tdar)}


def test_learning_rate_callbacks_scale_all_four_rates():
    plain, slowed = shops.new_tdar(), shops.new_tdar()
    plain.compile(**PAPER_RATES, run_eagerly=True)
    slowed.compile(**PAPER_RATES)
    tenth = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 10)
    expected = {name: move / 10 for name, move in largest_moves(plain).items()}
    assert largest_moves(slowed, callbacks=[tenth]) == pytest.approx(expected, rel=1e-3)

    plateau = keras.callbacks.ReduceLROnPlateau("val_ndcg@10", factor=0.5, patience=1, mode="max")
    slowed.fit(
        shops.both_domains(), epochs=2, validation_data=lambda _: {"ndcg@10": 0.1}, callbacks=[plateau], verbose=0
    )
    assert slowed.rates == pytest.approx({name: rate / 20 for name, rate in PAPER_RATES.items()})


def test_the_adversary_puzzles_classifiers_that_otherwise_win():
    def accuracies(adversarial_rate):
        # The same text on both sides, so that only the embeddings tell the domains apart.
        source, target = shops.new_tcf(shops.target()), shops.new_tcf(shops.target(), seed=1)
        for weight in target.trainable_weights:
            weight.assign_add(np.full(weight.shape, 0.1, "f"))
        tdar = TDAR(source, target)
        tdar.compile(**NO_RATES | {"classifier_rate": 0.001, "adversarial_rate": adversarial_rate})
        history = tdar.fit(DomainBatches(shops.pairs(), shops.pairs()), epochs=40, verbose=0).history
        return [np.mean(history[name][-20:]) for name in ("user_accuracy", "item_accuracy")]

    assert min(accuracies(0.0)) > 0.95
    assert max(accuracies(0.003)) < 0.7


def test_the_papers_stages_beat_popularity():
    texts = [shops.new_tmn(domain) for domain in (shops.source(), shops.target())]
    source, batches = TCF.from_text(texts[0], factors=8), shops.both_domains()
    source.compile(0.01)
    source.fit(batches.source, epochs=5, verbose=0)
    tdar = TDAR(source, TCF.from_text(texts[1], factors=8, loss=PositivesOnly()))
    tdar.compile()
    tdar.fit(batches, epochs=10, verbose=0)
    assert shops.held_out_ndcg(tdar.scorer()) > 2 * shops.popularity_ndcg()


def test_the_adversary_leaves_jointly_trained_text_as_the_anchor():
    tdar = shops.new_tdar(joint=True)
    before = tdar.target.tables()[0]
    tdar.compile(**NO_RATES | {"adversarial_rate": 0.1}, run_eagerly=True)
    largest_moves(tdar)
    after = tdar.target.tables()[0]
    assert np.array_equal(before.text, after.text)
    assert not np.array_equal(before.embedding, after.embedding)


def test_a_saved_model_keeps_its_shared_layer_and_trains_on_identically(tmp_path):
    tdar = shops.new_tdar(MLP(), joint=True)
    tdar.compile(**PAPER_RATES)
    halve = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    tdar.fit(shops.both_domains(), steps_per_epoch=3, callbacks=[halve], verbose=0)
    tdar.save(tmp_path / "tdar.keras")
    loaded = keras.models.load_model(tmp_path / "tdar.keras")
    assert loaded.source.interaction is loaded.target.interaction
    assert loaded.rates == tdar.rates
    for model in (tdar, loaded):
        model.fit(shops.both_domains(), steps_per_epoch=3, verbose=0)
    assert shops.same(tdar.get_weights(), loaded.get_weights())


def test_mismatched_domains_and_negative_rates_are_refused():
    source = shops.new_tcf(shops.source(), interaction=MLP())
    with pytest.raises(InputError, match="share one layer"):
        TDAR(source, shops.new_tcf(shops.target(), interaction=MLP()))
    with pytest.raises(InputError, match="same factors"):
        TDAR(source, TCF.from_text(shops.new_tmn(shops.target()), factors=3, interaction=source.interaction))
    with pytest.raises(InputError, match="0 or more"):
        shops.new_tdar().compile(adversarial_rate=-0.1)
