import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from tdar_tf.errors import InputError
from tdar_tf.training import cluster, strategy
from tdar_tf.training.loop import for_this_worker
from tests.training import replicas
from tests.training.namespace import isolated

# Calls and loops, which the runtime turns into other ops.
STRUCTURE = {"PartitionedCall", "StatefulPartitionedCall", "While", "StatelessWhile"}


@cache
def on_one_device(name):
    return replicas.fit(name, tf.distribute.get_strategy())


def run(role, folder, prefix=()):
    command = [*prefix, sys.executable, "-m", replicas.__name__, role, folder]
    root, environment = Path(__file__).parents[2], os.environ | {"RANK": "0"}
    result = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]


def assert_parity(file, name, epochs=(0, 1, 2)):
    (model, history), stored = on_one_device(name), np.load(file)
    assert (stored["replicas"], tuple(stored["epochs"])) == (2, epochs)
    assert stored["loss"] == pytest.approx(history.history["loss"][-1], rel=1e-5)
    for index, weights in enumerate(model.get_weights()):
        np.testing.assert_allclose(stored[f"arr_{index}"], weights, atol=2e-5)


def test_two_logical_devices_train_as_one(tmp_path):
    run("mirrored", tmp_path)
    for name in replicas.STAGES:
        assert_parity(tmp_path / f"{name}-0.npz", name)


def test_two_workers_train_as_one_and_resume_after_a_kill(tmp_path):
    run("cluster", tmp_path, isolated())
    for rank in (0, 1):
        for name in replicas.STAGES:
            assert_parity(tmp_path / f"{name}-{rank}.npz", name, epochs=(2,) if name == "tdar" else (0, 1, 2))
    assert {file.stem for file in tmp_path.glob("*.keras")} == {f"{name}-0" for name in replicas.STAGES}


def has_gpu_kernel(node):
    def allows(constraint):
        return node.attr[constraint.name].type in constraint.allowed_values.list.type

    return any(
        kernel.device_type in ("GPU", "DEFAULT") and all(map(allows, kernel.constraint))
        for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
    )


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow registers no GPU kernels")
@pytest.mark.parametrize("name", replicas.STAGES)
def test_every_op_of_a_train_step_has_a_gpu_kernel(name):
    (function,) = on_one_device(name)[0].train_function.traced.values()
    nodes = [node for each in function.graph.as_graph_def().library.function for node in each.node_def]
    assert ("ResourceApplyAdam" if name == "ranker" else "ResourceScatterUpdate") in {node.op for node in nodes}
    assert {node.op for node in nodes if not has_gpu_kernel(node)} <= STRUCTURE
    assert not has_gpu_kernel(tf.compat.v1.NodeDef(op="StringToHashBucketFast"))


def join(monkeypatch, jobs, kind, index):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": jobs, "task": {"type": kind, "index": index}}))


@pytest.mark.parametrize(
    ("jobs", "kind", "index", "chief"),
    [
        ({"worker": ["a", "b"]}, "worker", 0, True),
        ({"worker": ["a", "b"]}, "worker", 1, False),
        ({"chief": ["a"], "worker": ["b"]}, "worker", 0, False),
        ({"chief": ["a"], "worker": ["b"]}, "chief", 0, True),
    ],
)
def test_the_chief_is_found_in_tf_config(monkeypatch, jobs, kind, index, chief):
    join(monkeypatch, jobs, kind, index)
    assert (cluster.is_chief(), cluster.worker_count()) == (chief, 2)


@pytest.mark.parametrize(
    "config", ["{", "[1]", '{"cluster": {"worker": ["a"]}, "task": {"type": "worker", "index": 3}}']
)
def test_a_broken_tf_config_is_explained(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(InputError, match="TF_CONFIG must list"):
        cluster.is_chief()


def test_other_workers_restore_a_keras_backup_but_never_write_or_delete_it(monkeypatch, tmp_path):
    model = on_one_device("tmn")[0]
    writer = keras.callbacks.BackupAndRestore(tmp_path)
    writer.set_model(model)
    writer.on_epoch_end(4)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    join(monkeypatch, {"worker": ["a", "b"]}, "worker", 1)
    hooks = keras.callbacks.CallbackList(for_this_worker([keras.callbacks.BackupAndRestore(tmp_path)]), model=model)
    hooks.on_train_begin()
    hooks.on_epoch_end(5, {})
    hooks.on_train_end()
    assert model._initial_epoch == 5
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("count", [1, 2])
def test_several_gpus_are_mirrored_and_their_memory_grows(monkeypatch, count):
    gpus, grown = [f"gpu{index}" for index in range(count)], []
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: gpus)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda _: gpus)
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda gpu, _: grown.append(gpu))
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda: "mirrored")
    assert (strategy.choose_strategy.__wrapped__() == "mirrored") == (count > 1)
    assert grown == gpus
