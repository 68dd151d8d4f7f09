from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.presets import load_settings
from tdar_tf.study.bench import Bench
from tdar_tf.study.experiments import Effort, leaky
from tdar_tf.study.reproduce import read_pair


@pytest.fixture(scope="module")
def arguments(small, review_files, tmp_path_factory):
    files = ["--source", review_files.source, "--target", review_files.target]
    out = tmp_path_factory.mktemp("reproduce")
    options = ["--quick", "--models", "tdar", "--vectors", "learned", *small, "target.thin_to=900", "source.k_core=5"]
    return ["reproduce", "movies-videos", *files, *options, "--out", out]


@pytest.fixture(scope="module")
def printed(command, arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Effort, "of", lambda self, sweep: sweep[:1])  # Every point costs a fit.
        yield command(*arguments).stdout


def test_quick_mode_draws_the_table_and_every_figure(arguments, printed):
    out = arguments[-1]
    assert any(line.split()[:3] == ["Videos", "target.csv", "900"] for line in printed.splitlines())
    lines = {path.stem: len(ElementTree.parse(path).findall(".//{*}polyline")) for path in out.glob("*.svg")}
    assert lines == {"figure-3": 2 * (1 + 2), "figure-4": 1 + 2, "figure-5": 1 + 2}
    ran = set(pl.read_csv(out / "results.csv").select("data", "model").rows())
    assert ran == {("Movies", "tcf"), ("Videos", "tcf"), ("Videos", "tdar")}
    assert "in quick mode" in (out / "report.html").read_text()


def test_a_second_call_fits_nothing(command, arguments, printed):
    again = command(*arguments)
    assert again.stdout == printed
    assert "Fitting" not in again.stderr


def test_no_leaky_model_is_left_to_export(command, arguments, printed, tmp_path):
    assert "leaky" in printed
    assert not list(arguments[-1].rglob("weights*"))
    command("export", arguments[-1], "--to", tmp_path, status=2)


def test_the_leak_adds_held_out_words_and_no_held_out_pair(review_files, tmp_path):
    whole, _ = read_domain(review_files.target)
    split = split_domain(whole)
    train = leaky(Bench(tmp_path, {}, split.train, split.validation, None), whole).train
    assert train.pairs.equals(split.train.pairs)
    assert (
        train.user_bags().sum() == train.item_bags().sum() == whole.review_words.sum() > split.train.user_bags().sum()
    )
    assert train.fingerprint() != split.train.fingerprint()


@pytest.mark.parametrize(("name", "sparsity"), [("videos", 0.998453), ("cds", 0.999931), ("clothes", 0.999884)])
def test_the_presets_thin_to_table_one(name, sparsity):
    pair = read_pair(f"movies-{name}")
    pairs, *sizes = pair.target.published
    settings = load_settings("paper", pair.settings)
    assert (settings.target.thin_to, settings.source.k_core) == (pairs, 30)
    assert settings.training.source_steps is settings.training.validation_users is None
    assert 1 - pairs / np.prod(sizes) == pytest.approx(sparsity, abs=1e-6)


@pytest.mark.parametrize(
    ("configs", "message"),
    [(["paper"], "names no pair"), (["movies-cds", "movies-videos"], "one --target for each")],
)
def test_a_mistake_is_named_before_any_download(command, review_files, tmp_path, configs, message):
    files = ["--source", review_files.source, "--target", review_files.target]
    assert message in command("reproduce", *configs, *files, "--out", tmp_path, status=2).stderr
