import json
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tdar_tf as tdar
from tests.runs.store_run import STORED


@pytest.fixture
def earlier(tmp_path):
    return shutil.copytree(STORED / "format-1", tmp_path / "run")


def manifest(folder):
    return json.loads((folder / "run.json").read_text())


def test_a_kill_in_every_stage_spares_the_earlier_run_and_changes_no_result(
    tiny_run, review_files, tiny_config, earlier, tmp_path
):
    marks = tmp_path / "marks"
    marks.mkdir()
    target, source, items = review_files
    train = ["train", "--target", target, "--source", source, "--items", items, "--config", tiny_config]
    done = subprocess.run(
        [
            sys.executable,
            Path(__file__).with_name("killing.py"),
            marks,
            earlier,
            *train,
            "--out",
            earlier,
            "--overwrite",
        ],
        env=os.environ | {"TDAR_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    killed_in = {re.sub(r"(-[0-9a-f]{24}.partial)?\.[0-9a-f]{8}$", "", mark.name) for mark in marks.iterdir()}
    assert killed_in > {
        "source-rows",
        "report.html",
        *(stage.name for stage in (earlier / "logs" / "selection").iterdir()),
    }
    assert manifest(earlier) == manifest(tiny_run.folder)
    assert not (earlier / "unfinished").exists()


def test_a_full_disk_gets_one_message_and_the_same_command_resumes(command, review_files, earlier):
    before = manifest(earlier)
    train = ["train", "--target", review_files.target, "--set", "recipe=paper", "refit=false", "training.epochs=1"]
    train += ["text.dimensions=4", "text.max_words=20", "tmn.factors=2", "tcf.factors=256"]
    train += ["--out", earlier, "--overwrite"]
    # Enough for the first stages, and too little for TCF's embeddings.
    limit = 40_000
    done = subprocess.run(
        [sys.executable, "-m", "tdar_tf.cli", *train],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: The output could not be written")
    assert not any(noise in done.stderr for noise in ("Traceback", "absl", ".cc:"))
    assert manifest(tdar.load(earlier).folder) == before

    resumed = command(*train)
    assert "target-tmn: kept" in done.stderr
    assert "target-tmn: kept" not in resumed.stderr
    assert tdar.load(earlier).metrics["data"]["target"]["rows"] == 1200
