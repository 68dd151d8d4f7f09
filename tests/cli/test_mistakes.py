"""Bad input exits 2 with one message, before TensorFlow is imported and before anything is written."""

import json
import subprocess
import sys

import pytest

from tests.runs.store_run import STORED

RUN = str(STORED / "format-1")
TRAIN = ["train", "--out", "run", "--target"]
INSTANT = [
    (["train", "--targt", "good.csv"], "--target"),
    ([*TRAIN, "missing.csv"], "no file missing.csv"),
    ([*TRAIN, "good.csv", "--source", "missing.csv"], "no file missing.csv"),
    (["inspect", "missing.csv"], "no file missing.csv"),
    (["evaluate", "missing"], "no run in missing"),
    (["recommend", RUN], "Say for whom"),
    (["recommend", RUN, "--all", "--user", "a"], "not both"),
    (["recommend", RUN, "--users", "missing.txt"], "no file missing.txt"),
    (["recommend", RUN, "--stranger", "--where", "brand"], "--where expects NAME=VALUE"),
    (["recommend", RUN, "--stranger", "--cap", "brand=two"], "--cap expects NAME=N"),
    (["similar", RUN], "Say for which items"),
    (["bought-with", RUN], "Say what is in the basket"),
    (["serve", "missing"], "no exported model"),
]
AFTER_READING = [
    ([*TRAIN, "good.csv", "--set", "training.epoch=1"], "training.epochs"),
    ([*TRAIN, "good.csv", "--seed", "-1"], "seed cannot be"),
    ([*TRAIN, "good.csv", "--config", "missing"], "neither a file nor a preset"),
    ([*TRAIN, "good.csv", "--vectors", "missing.bin"], "missing.bin"),
    ([*TRAIN, "good.csv", "--user-column", "nobody"], "nobody"),
    ([*TRAIN, "good.csv", "--source", "odd.csv"], "In the source"),
    ([*TRAIN, "odd.csv"], "--user-column"),
    ([*TRAIN, "few.csv"], "split"),
    (["train", "--target", "good.csv", "--out", "."], "not a tdar run folder"),
    (["train", "--target", "good.csv", "--out", "good.csv/run"], "good.csv/run"),
    (["train", "--target", "good.csv", "--out", RUN], "--overwrite"),
    (["recommend", RUN, "--all", "-k", "0"], "k must be"),
    (["recommend", RUN, "--all", "--out", "top.doc"], ".parquet"),
    (["export", RUN, "--to", "."], "new or empty folder"),
    (["query", "--user", "a", "--signature", "similar"], "takes item_id, k"),
]
SCRIPT = """
import json, sys
from typer.testing import CliRunner
from tdar_tf.cli import app
for arguments in json.loads(sys.argv[1]):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    loaded = [name for name in ("numpy", "polars", "tensorflow") if name in sys.modules]
    print(json.dumps([result.exit_code, result.stdout, result.stderr, loaded]))
"""


@pytest.fixture(scope="module")
def outcomes(review_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    (folder / "good.csv").write_bytes(review_files.target.read_bytes())
    (folder / "odd.csv").write_text("a,b\n1,2\n")
    (folder / "few.csv").write_text("user_id,item_id\n1,2\n")
    commands = [["--help"], *(arguments for arguments, _ in INSTANT + AFTER_READING)]
    done = subprocess.run([sys.executable, "-c", SCRIPT, json.dumps(commands)], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert len(list(folder.iterdir())) == 3
    return dict(zip(map(tuple, commands), map(json.loads, done.stdout.splitlines()), strict=True))


def test_help_loads_no_heavy_library(outcomes):
    status, stdout, _, loaded = outcomes["--help",]
    assert (status, loaded) == (0, [])
    assert "recommend" in stdout


@pytest.mark.parametrize(("arguments", "words"), INSTANT + AFTER_READING)
def test_a_mistake_gets_one_message(outcomes, arguments, words):
    status, stdout, stderr, loaded = outcomes[tuple(arguments)]
    assert (status, stdout, stderr.count("Error:")) == (2, "", 1)
    assert words in stderr.splitlines()[-1]
    assert not loaded if (arguments, words) in INSTANT else "tensorflow" not in loaded
