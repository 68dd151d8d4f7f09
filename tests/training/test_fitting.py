import logging

import numpy as np
import pytest

from tdar_tf.training import fitting
from tdar_tf.training.projector import POINTS_A_DOMAIN, write_projector
from tests.models import shops

SCORES = [0.1, 0.5, 0.4, 0.5, 0.3, 0.9]


def fit(**options):
    tdar = shops.new_tdar()
    tdar.compile()
    batches = shops.both_domains()

    def scripted(model):
        return {"ndcg@10": SCORES[int(model.optimizer.iterations.numpy()) // len(batches) - 1]}

    settings = {"name": "tdar", "epochs": 6, "validation": scripted, "patience": 3} | options
    return fitting.fit_stage(tdar, batches, **settings), tdar.get_weights()


@pytest.fixture(scope="module")
def uninterrupted():
    return fit()


def test_the_best_epoch_is_restored_and_can_be_repeated_without_validation(uninterrupted, monkeypatch, caplog):
    outcome, weights = uninterrupted
    assert (outcome.best_epoch, outcome.curves["val_ndcg@10"]) == (2, SCORES[:5])
    monkeypatch.setattr(fitting, "PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "tdar_tf"):
        repeated, repeated_weights = fit(epochs=outcome.best_epoch, validation=None)
    assert repeated.best_epoch == 2
    assert shops.same(weights, repeated_weights)
    assert "tdar: epoch 2, step 10 of 10, loss" in caplog.text


def test_a_resumed_stage_remembers_its_best_epoch(uninterrupted, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "BACKUP_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(backup=tmp_path, callbacks=[shops.interrupt_at(3)])
    outcome, weights = fit(backup=tmp_path, callbacks=[shops.interrupt_at(2)])
    assert outcome == uninterrupted[0]
    assert shops.same(weights, uninterrupted[1])


def test_the_projector_gets_a_labelled_sample_of_each_domain(tmp_path):
    write_projector(tmp_path, {"users": {"source": np.zeros((5000, 3)), "target": np.ones((7, 3))}})
    labels = (tmp_path / "users-domains.tsv").read_text().split()
    assert labels == ["source"] * POINTS_A_DOMAIN + ["target"] * 7
    assert np.loadtxt(tmp_path / "users.tsv")[:, 0].tolist() == [label == "target" for label in labels]
    assert "users.tsv" in (tmp_path / "projector_config.pbtxt").read_text()
