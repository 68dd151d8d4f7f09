"""Fixtures for every test: a cache of their own, and one small trained run."""

import gc
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import huggingface_hub.errors
import pytest
from filelock import FileLock
from typer.testing import CliRunner

import tdar_tf as tdar
from tdar_tf import presets
from tdar_tf.cli import app

gc.set_threshold(100_000)  # As the `tdar` command does. It saves an eighth of the time.


class ReviewFiles(NamedTuple):
    target: Path
    source: Path
    items: Path


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TDAR_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_hub():
    """The default preset goes on without its encoder, so no test needs the network or depends on a download."""

    def unreachable(*_):
        raise huggingface_hub.errors.LocalEntryNotFoundError("The tests do not reach the hub.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
        patch.setattr(huggingface_hub, "hf_hub_download", unreachable)
        yield


@pytest.fixture
def traced(monkeypatch):
    """Even the first request goes through its graph."""
    monkeypatch.setattr("tdar_tf.retrieval.tracing.PATIENCE", 0)


@pytest.fixture(scope="session")
def command():
    """Runs `tdar` in this process, and checks its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def review_files(tmp_path_factory):
    """Generated reviews. The last ten items have a title and no review."""
    from tdar_tf.data.generated import generate_items, generate_reviews

    files = ReviewFiles(*(tmp_path_factory.mktemp(name) / f"{name}.csv" for name in ReviewFiles._fields))
    generate_reviews(1200, 120, 60, shop="music").write_csv(files.target)
    generate_reviews(1500, 100, 60, shop="films", seed=1).write_csv(files.source)
    generate_items(70, shop="music").write_csv(files.items)
    return files


@pytest.fixture(scope="session")
def tiny_config():
    """Small sizes and few epochs, for the default recipe."""
    return Path(__file__).with_name("tiny.yaml")


@pytest.fixture
def small_default(tiny_config, tmp_path_factory, monkeypatch):
    """Makes the default preset a small one, so that examples run as they are written."""
    folder = tmp_path_factory.mktemp("presets")
    shutil.copytree(presets.PRESETS, folder, dirs_exist_ok=True)
    presets.write_settings(
        presets.load_settings(tiny_config, {"refit": False, "control": False}), folder / "default.yaml"
    )
    monkeypatch.setattr(presets, "PRESETS", folder)


@pytest.fixture(scope="session")
def tiny_run(session_cache, review_files, tiny_config, tmp_path_factory):
    """Shared, so change nothing in it."""
    target, source, items = review_files
    return tdar.train(target, source, items=items, config=tiny_config, out=tmp_path_factory.mktemp("tiny") / "run")


@pytest.fixture(scope="session")
def plain_run(session_cache, review_files, tiny_config, tmp_path_factory):
    """An inner-product run, whose small graph exports and loads quickly. Shared, so change nothing in it."""
    settings = {"tcf.interaction": "inner", "refit": False}
    out = tmp_path_factory.mktemp("plain") / "run"
    return tdar.train(review_files.target, items=review_files.items, config=tiny_config, settings=settings, out=out)


@pytest.fixture(scope="session")
def tiny_export(tiny_run, tmp_path_factory):
    """The version's folder; its parent is the base. Shared, also by the test processes, so change nothing in it."""
    own = tmp_path_factory.getbasetemp()
    base = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "tiny-export"
    with FileLock(base.with_suffix(".lock")):
        return base / "1" if (base / "1").exists() else tiny_run.export(base)
