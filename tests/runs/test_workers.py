"""`tdar train` on two workers. Run as a module, this file starts them with the arguments that it is given."""

import subprocess
import sys
from pathlib import Path

import pytest

import tdar_tf as tdar
from tests.training.namespace import bring_up_loopback, isolated, worker_environment


def test_two_workers_write_one_run_that_scores_as_one_device_does(tiny_run, review_files, tiny_config, tmp_path):
    target, source, items = review_files
    train = ["train", "--target", target, "--source", source, "--items", items, "--config", tiny_config]
    train += ["--set", "refit=false", "control=false", "--out", tmp_path]
    launch = [*isolated(), sys.executable, "-m", "tests.runs.test_workers", *train]
    done = subprocess.run(launch, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    assert done.stderr.count("Measuring the model") == 1
    assert not (tmp_path / "unfinished").exists()
    ours, one_device = (run.metrics["metrics"]["ndcg@10"] for run in (tdar.load(tmp_path), tiny_run))
    assert ours == pytest.approx(one_device, abs=0.02)


if __name__ == "__main__":
    bring_up_loopback()
    command = [sys.executable, "-m", "tdar_tf.cli", *sys.argv[1:]]
    workers = [subprocess.Popen(command, env=worker_environment(rank)) for rank in (0, 1)]
    try:
        sys.exit(any(worker.wait(500) for worker in workers))
    finally:
        for worker in workers:
            worker.kill()
