import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tdar_tf as tdar
from tdar_tf.cache import Workspace
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.models.tdar import TDAR
from tdar_tf.presets import load_settings
from tdar_tf.recipes.fit import fit
from tdar_tf.recipes.ranker import Recipe, Use
from tdar_tf.recipes.trainer import Trainer


@pytest.fixture(scope="module")
def domains(review_files):
    return split_domain(read_domain(review_files.target)[0]), read_domain(review_files.source)[0]


def test_validation_takes_the_likeliest_use_of_the_source(domains, tiny_config, tmp_path, monkeypatch):
    split, source = domains
    settings = load_settings(tiny_config, {"signals.source_weights": "0,2", "signals.adversarial_rates": "0.01"})

    def chosen(likelihoods):
        monkeypatch.setattr(Recipe, "likelihoods", lambda _, use: np.broadcast_to(likelihoods.get(use, -9.0), 40))
        return fit(settings, split.train, split.validation, source, Workspace(tmp_path))

    useless = chosen({Use(): -1})
    assert (useless.source_used, useless.adversary_weight) == (False, 0)
    lucky = chosen({Use(): -2, Use(0): -1.9, Use(2): np.tile([-6.0, 3.0], 20)})
    assert lucky.choices["source"] == [0, 0]
    aligned = chosen({Use(2): np.tile([-2, -3], 20), Use(2, 0.01): -1})
    assert (aligned.source_used, aligned.adversary_weight, aligned.choices["source"]) == (True, 0.01, [2, 0.01])
    assert "user_accuracy" in aligned.curves[Use(2, 0.01).stage]

    alone = fit(settings, split.train, split.validation, None, Workspace(tmp_path))
    lists = [each.recommender(split.train, settings).top_items(range(50), 5) for each in (aligned.control, alone)]
    np.testing.assert_array_equal(lists[0][0], lists[1][0])


def test_the_domains_share_the_interaction_function_in_the_papers_class(domains, tiny_config, tmp_path):
    split, source = domains
    settings = load_settings(tiny_config)
    trainer = Trainer(Workspace(tmp_path), settings.training, split.train, split.validation, seed=0)
    recipe = Recipe(settings, trainer, source, {})
    still, moved = (recipe.train(Use(2, rate)).model for rate in (0, 0.05))
    assert type(moved) is TDAR
    assert moved.source.interaction is moved.target.interaction
    assert not np.allclose(*(model.target.item_encoder.embeddings.numpy() for model in (still, moved)), atol=0.01)


def test_one_source_serves_another_target_and_seed(tiny_run, review_files, tiny_config, tmp_path, caplog):
    caplog.set_level("INFO", "tdar_tf")
    other = pl.read_csv(review_files.target).head(1100)
    tdar.train(other, review_files.source, config=tiny_config, seed=1, settings={"refit": False}, out=tmp_path)
    trained = [message.split(":")[0] for message in caplog.messages if "kept epoch" in message]
    assert "target-tcf" in trained
    assert not [name for name in trained if name.startswith("source")]


def test_the_linear_term_alone_in_mixed_precision_beats_popularity_on_orders_with_no_text(
    review_files, tiny_config, tmp_path
):
    orders = pl.read_csv(review_files.target).select("user_id", "item_id")
    settings = {"refit": False, "signals.units": 0, "training.mixed_precision": True}
    run = tdar.train(orders, review_files.source, config=tiny_config, settings=settings, out=tmp_path)
    assert run.metrics["metrics"]["ndcg@10"] > run.metrics["popularity"]["metrics"]["ndcg@10"]


def test_customers_who_never_come_back_get_popular_items(tiny_config, tmp_path):
    items = np.repeat(["a", "b", "c"], [10, 30, 20])
    run = tdar.train(pl.DataFrame({"user_id": range(60), "item_id": items}), config=tiny_config, out=tmp_path)
    assert_frame_equal(run.recommend(["0"]).select("item_id"), pl.DataFrame({"item_id": ["b", "c"]}))
