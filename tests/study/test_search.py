"""The searches, on a bench whose scores are known."""

import math
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tdar_tf.errors import InputError
from tdar_tf.presets import changed, load_settings
from tdar_tf.study.bench import DIVERGED, Trial
from tdar_tf.study.models import MODELS
from tdar_tf.study.search import by_budget, by_protocol

PEAK = {"rate": 0.005, "penalty": 0.2, "training.batch_size": 256, "factors": 16}


def closeness(choices):
    return 100 - sum(abs(math.log(choices.get(name, 1000) / best)) for name, best in PEAK.items())


def bench_of(score, seconds=1):
    calls = []

    def trial(model, choices, repeats=1, measure=None):
        calls.append(SimpleNamespace(model=model.name, choices=choices, measure=measure and measure.__name__))
        return Trial(score(choices), seconds)

    presets = {"paper": load_settings("paper"), "default": load_settings()}
    return SimpleNamespace(trial=trial, calls=calls, presets=presets, forget_weights=lambda: None)


def test_the_fine_grid_surrounds_the_best_of_the_coarse_one(tmp_path):
    bench = bench_of(closeness)
    assert by_protocol(bench, MODELS["mf"], tmp_path) == PEAK
    assert len(bench.calls) == 16 + 25 + 5 + 5
    fine = [call.choices for call in bench.calls[16:41]]
    assert {choices["rate"] for choices in fine} == {0.002, 0.005, 0.01, 0.02, 0.05}
    assert {choices["penalty"] for choices in fine} == {0.02, 0.05, 0.1, 0.2, 0.5}


def test_tdar_follows_the_papers_order_and_inherits_each_choice(tmp_path):
    bench = bench_of(lambda choices: choices.get("tdar.source_rate", 0))
    best = by_protocol(bench, MODELS["tdar"], tmp_path)
    assert list(dict.fromkeys((call.model, call.measure) for call in bench.calls)) == [
        ("tmn", None),
        ("tdar", "source_quality"),
        ("tdar", "classifier_accuracy"),
        ("tdar", "classifier_confusion"),
        ("tdar", None),
    ]
    assert {call.choices["tdar.source_rate"] for call in bench.calls if call.measure == "classifier_accuracy"} == {0.5}
    assert changed(bench.presets["paper"], best).tdar.source_rate == 0.5


@pytest.mark.parametrize("model", [model for model in MODELS.values() if model.ours], ids=lambda model: model.name)
def test_every_value_of_a_space_is_a_valid_setting_that_changes_something(model):
    settings = load_settings(model.preset)
    for name, values in model.space.items():
        assert len({changed(settings, {name: value}).model_dump_json() for value in values}) == len(values)


def test_models_of_one_kind_try_the_same_points_after_the_given_settings(tmp_path):
    tried = []
    for name in ("mf", "tcf", "tdar"):
        bench = bench_of(lambda _: 0.5)
        assert by_budget(bench, MODELS[name], tmp_path, trials=5) == {}
        tried.append([tuple(call.choices.values()) for call in bench.calls])
    assert tried[0] == tried[1] == tried[2]
    assert len(set(tried[0])) == 5


@pytest.mark.parametrize(("minutes", "trials"), [(0, 1), (1, 3), (1.5, 4)])
def test_no_trial_starts_once_the_minutes_are_spent(tmp_path, minutes, trials):
    bench = bench_of(closeness, seconds=25)
    by_budget(bench, MODELS["default"], tmp_path, minutes=minutes)
    assert len(bench.calls) == trials


def test_each_trial_is_logged_once_for_hparams(tmp_path):
    for _ in range(2):
        by_budget(bench_of(closeness), MODELS["mf"], tmp_path, trials=3)
    assert len(list(tmp_path.rglob("events.*"))) == 3
    events = EventAccumulator(str(tmp_path / "mf" / "002")).Reload()
    assert b"penalty" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    assert "val_f1@2" in events.Tags()["tensors"]


def test_a_failure_stops_the_search_and_is_not_a_low_score(tmp_path):
    def full_disk(_):
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        by_protocol(bench_of(full_disk), MODELS["mf"], tmp_path)


def test_a_search_in_which_all_diverges_says_so(tmp_path):
    with pytest.raises(InputError, match="diverged in every trial"):
        by_budget(bench_of(lambda _: DIVERGED), MODELS["mf"], tmp_path, trials=2)
