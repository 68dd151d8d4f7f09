import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tdar_tf.errors import InputError
from tdar_tf.layers.interactions import MLP
from tdar_tf.training.loop import DivergedError
from tdar_tf.training.strategy import use_mixed_precision
from tests.models import shops


def compiled(*arguments, **options):
    tcf = shops.new_tcf(shops.target())
    tcf.compile(*arguments, **options)
    return tcf


def test_validation_follows_the_interaction_functions_weights():
    tcf, validation = shops.new_tcf(shops.target(), interaction=MLP()), shops.validation()
    before = validation(tcf)
    tcf.interaction.weights[-2].assign(-tcf.interaction.weights[-2])
    assert before != validation(tcf) == shops.validation()(tcf)


def test_keras_callbacks_see_the_validation_metrics(tmp_path):
    tcf, validation = shops.new_tcf(shops.target(), interaction=MLP()), shops.validation()
    tcf.compile(0.05)
    watch = {"monitor": "val_ndcg@10", "mode": "max"}
    callbacks = [
        keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True, **watch),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True, **watch),
        keras.callbacks.TensorBoard(tmp_path / "logs"),
    ]
    history = tcf.fit(shops.pairs(), epochs=99, validation_data=validation, callbacks=callbacks, verbose=0).history
    curve = history["val_ndcg@10"]
    assert len(curve) == len(history["val_f1@2"]) == np.argmax(curve) + 3
    # A new Validation traces the model afresh, whereas `fit` kept copying weights into its first Recommender.
    assert tcf.evaluate(shops.validation())["ndcg@10"] == max(curve)
    assert shops.same(keras.models.load_model(tmp_path / "best.keras").get_weights(), tcf.get_weights())
    events = EventAccumulator(str(tmp_path / "logs" / "validation")).Reload()
    assert {"epoch_ndcg@10", "epoch_f1@2"} <= set(events.Tags()["tensors"])


def test_backup_and_restore_resumes_to_the_same_weights(tmp_path):
    def fit(*callbacks):
        tdar = shops.new_tdar()
        tdar.compile()
        return tdar, tdar.fit(shops.both_domains(), epochs=4, callbacks=callbacks, verbose=0).epoch

    with pytest.raises(KeyboardInterrupt):
        fit(keras.callbacks.BackupAndRestore(tmp_path), shops.interrupt_at(2))
    resumed, epochs = fit(keras.callbacks.BackupAndRestore(tmp_path))
    assert epochs == [2, 3]
    assert shops.same(resumed.get_weights(), fit()[0].get_weights())


def test_the_steps_a_call_and_the_kind_of_dataset_change_nothing():
    batches = shops.pairs()
    arrays = {key: np.stack([batches.batch(step)[key] for step in range(len(batches))]) for key in ("user", "items")}
    first, second = compiled(steps_per_execution=3), compiled(steps_per_execution=32)
    first.fit(batches, verbose=0)
    second.fit(tf.data.Dataset.from_tensor_slices(arrays), verbose=0)
    assert shops.same(first.get_weights(), second.get_weights())
    assert len(first.train_function.traced) == 1


def test_a_dataset_may_end_in_a_short_batch_and_any_optimizer_will_do():
    tcf = compiled(keras.optimizers.SGD(1.0))
    dataset = tf.data.Dataset.from_tensor_slices(shops.pairs().batch(0)).batch(100)
    losses = tcf.fit(dataset, epochs=2, verbose=0).history["loss"]
    assert int(tcf.optimizer.iterations.numpy()) == 6
    assert losses[1] < losses[0]


def test_a_step_budget_ends_mid_epoch_with_a_validation():
    tcf = compiled()
    history = tcf.fit(shops.pairs(), epochs=9, max_steps=13, validation_data=lambda _: {"f1@2": 1.0}, verbose=0)
    assert int(tcf.optimizer.iterations.numpy()) == 13
    assert history.history["val_f1@2"] == [1.0, 1.0]


@pytest.mark.parametrize(("rate", "steps", "cause"), [(1e30, 10, "loss"), (float("inf"), 1, "weights")])
def test_divergence_stops_with_the_cause_before_anything_is_saved(tmp_path, rate, steps, cause):
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "tcf.keras")
    with pytest.raises(DivergedError, match=f"TCF's {cause} became NaN.*Lower the rates"):
        compiled(rate).fit(shops.pairs(), steps_per_epoch=steps, callbacks=[checkpoint], verbose=0)
    assert not any(tmp_path.iterdir())


def test_wrong_arguments_name_the_right_ones():
    with pytest.raises(InputError, match="compile"):
        shops.new_tcf(shops.target()).fit(shops.pairs())
    with pytest.raises(InputError, match="PairBatches"):
        compiled().fit(shops.target())
    with pytest.raises(InputError, match="Validation"):
        compiled().fit(shops.pairs(), validation_data=shops.split().validation)


def test_mixed_precision_trains_float32_weights_and_scores_in_float32():
    use_mixed_precision()
    try:
        tdar = shops.new_tdar(MLP(), joint=True)
        tdar.compile()
        losses = tdar.fit(shops.both_domains(), epochs=2, verbose=0).history["source_loss"]
        scorer = tdar.scorer()
    finally:
        use_mixed_precision(False)
    assert losses[1] < losses[0]
    assert tdar.target.user_encoder(tf.range(2), {}).joined().dtype == tf.bfloat16
    assert {weight.dtype for weight in tdar.trainable_weights} == {"float32"}
    assert scorer.interaction(scorer.users[:1], scorer.users[None, :2]).dtype == tf.float32
