import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import tdar_tf as tdar
from tdar_tf.recipes.extensions import Extensions
from tdar_tf.runs.models import load_model
from tests.serving.toy import only_signatures


class Weighted(keras.layers.Layer):
    """A user's own interaction function, which Keras has not registered."""

    def build(self, shape):
        self.scale = self.add_weight(shape=shape[-1:], initializer=keras.initializers.RandomUniform(0.5, 1.5))

    def call(self, user, items):
        return keras.ops.einsum("bd,bcd->bc", user * self.scale, items)


class Recorder(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.epochs, self.seen = 0, []

    def on_epoch_end(self, epoch, logs):
        self.epochs += 1
        self.seen.append((self.epochs, "val_ndcg@10" in logs))


def test_each_stage_starts_the_callbacks_afresh(review_files, tiny_config, tmp_path):
    recorder = Recorder()
    callbacks = [
        recorder,
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", "val_ndcg@10", save_best_only=True, mode="max"),
        keras.callbacks.EarlyStopping("val_ndcg@10", min_delta=1, patience=1, mode="max"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    tdar.train(review_files.target, config=tiny_config, out=tmp_path / "run", callbacks=callbacks)
    starts = [validated for epoch, validated in recorder.seen if epoch == 1]
    assert starts.count(True) == len(list(tmp_path.glob("selection-*-best.keras"))) > 0
    assert starts.count(False) > 0
    assert len(starts) == len(list(tmp_path.glob("*-log.csv")))
    assert max(epoch for epoch, validated in recorder.seen if validated) == 2
    assert isinstance(keras.models.load_model(next(tmp_path.glob("*.keras"))), keras.Model)


def test_callbacks_can_be_made_for_each_stage_and_never_match_an_earlier_call():
    names = []
    parts = Extensions(lambda stage: names.append(stage) or [Recorder()], label="refit")
    assert len(parts.fresh_callbacks("tdar", validated=False)) == 1
    assert names == ["refit/tdar"]
    assert parts.fingerprint() != Extensions(parts.callbacks).fingerprint()
    assert Extensions().fingerprint() == Extensions().fingerprint()


@only_signatures("serving_default", "score", "explain")
def test_a_users_own_layer_survives_training_saving_loading_and_export(review_files, tmp_path):
    settings = {"refit": False, "control": False, "training.epochs": 1, "training.source_steps": 8}
    run = tdar.train(*review_files[:2], settings=settings, interaction=Weighted(), out=tmp_path / "run")
    assert "The paper recipe trained" in " ".join(run.summary)
    with pytest.raises(tdar.InputError, match=r"'Weighted'.*custom_objects"):
        tdar.load(run.folder).recommend(["music-fan-3"])

    opened = tdar.load(run.folder, custom_objects={"Weighted": Weighted})
    assert opened.evaluate()["metrics"].items() > run.metrics["metrics"].items()
    assert isinstance(opened.served.scorer.interaction, Weighted)
    lists = opened.recommend(["music-fan-3"])
    exported = tf.saved_model.load(str(opened.export(tmp_path / "model")))
    answer = exported.signatures["serving_default"](user_id=tf.constant(["music-fan-3"]))
    assert [item.decode() for item in answer["item_id"].numpy()[0]] == lists["item_id"].to_list()
    np.testing.assert_allclose(answer["score"][0], lists["score"], rtol=1e-5)


def test_the_mlp_is_stored_and_a_run_can_name_no_code_to_import(train_paper, review_files):
    run = train_paper(review_files.target, settings={"tcf.interaction": "mlp", "training.epochs": 1})
    assert run.evaluate()["metrics"].items() > run.metrics["metrics"].items()
    model = run.folder / "models" / "evaluated"
    described = model / "scorer" / "interaction.json"
    described.write_text(json.dumps(json.loads(described.read_text()) | {"class": "subprocess.Popen"}))
    with pytest.raises(tdar.InputError, match="a layer of your own"):
        load_model(model, False, {})
