"""The examples of the guides and the docstrings."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
LAYERS = ["layers.adversary", "layers.attention", "layers.interactions", "layers.table"]


def run_guide(name):
    names = {"__name__": "guide"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / name).read_text(), re.DOTALL)), names)
    return names


def test_the_signals_guide(small_default, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signals = run_guide("signals.md")["run"].served.scorer.signals()
    assert [signal.name for signal in signals if signal.group == "prices"] == ["price", "price_leaning"]


def test_the_keras_guide(small_default, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_guide("keras.md")
    assert names["best"].evaluate(names["validation"])["ndcg@10"] == max(names["history"].history["val_ndcg@10"])
    assert (tmp_path / "tcf.keras").exists()


def test_the_distributed_guide():
    assert run_guide("distributed.md")["tmn"].history.epoch == [0]


@pytest.mark.parametrize(
    "module", [*LAYERS, "training.batches", "models.tmn", "models.tcf", "models.tdar", "ranker.model"]
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"tdar_tf.{module}"))
    assert (failed, attempted > 0) == (0, True)
