"""The processes of test_distribute.py: `python -m tests.training.replicas ROLE FOLDER`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.training.namespace import bring_up_loopback, worker_environment

STAGES = ("tmn", "tcf", "in-batch-tmn", "ranker", "tdar")


def ranker():
    import numpy as np

    from tdar_tf.ranker.model import EMPTY, Ranker
    from tdar_tf.ranker.signal import Fact
    from tdar_tf.training.batches import Batches

    rng = np.random.default_rng(0)
    offsets = np.where(rng.random((200, 9)) < 0.1, EMPTY, rng.random((200, 9))).astype(np.float32)
    lists = {
        "user": np.arange(200, dtype=np.int32),
        "signals": rng.normal(size=(200, 9, 3)).astype(np.float16),
        "labels": ((rng.random((200, 9)) < 0.2) & (offsets > EMPTY)).astype(np.float32),
        "offsets": offsets,
    }
    model = Ranker(list("abc"), units=4, penalty=0.01)
    model.adapt([Fact(name, np.ones(5), prior=0.1) for name in "abc"], lists)
    return model, Batches(lists, 51)


def fit(name, strategy, folder=None, callbacks=()):
    """Three short epochs. The batch of 51 does not split evenly."""
    import keras

    from tdar_tf.layers.interactions import MLP
    from tdar_tf.layers.losses import InBatchSoftmax
    from tdar_tf.training import fitting
    from tests.models import shops

    with strategy.scope():
        model, batches = {
            "tmn": lambda: (shops.new_tmn(shops.target()), shops.pairs(51)),
            "tcf": lambda: (shops.new_tcf(shops.target(), interaction=MLP((8,))), shops.pairs(51)),
            "in-batch-tmn": lambda: (shops.new_tmn(shops.target(), loss=InBatchSoftmax(0.2)), shops.pairs(51)),
            "ranker": ranker,
            "tdar": lambda: (shops.new_tdar(), shops.both_domains(51)),
        }[name]()
        model.compile()
    validation = shops.validation() if name == "tcf" else lambda _: {"ndcg@10": 0.0}
    callbacks = [*callbacks]
    if folder:
        # Each process is given its own paths to write to, which shows who wrote.
        callbacks.append(keras.callbacks.ModelCheckpoint(folder / f"{name}-{os.environ['RANK']}.keras"))
        callbacks.append(fitting.Backup(folder / name / "backup.npz", selection := fitting.Selection("none", 9)))
        callbacks.insert(0, selection)
    history = model.fit(
        batches, epochs=3, steps_per_epoch=2, validation_data=validation, callbacks=callbacks, verbose=0
    )
    return model, history


def fit_and_store(name, strategy, folder, callbacks=()):
    import numpy as np

    model, history = fit(name, strategy, folder, callbacks)
    logs = {"epochs": history.epoch, "loss": history.history["loss"][-1], "replicas": strategy.num_replicas_in_sync}
    np.savez(folder / f"{name}-{os.environ['RANK']}.npz", *model.get_weights(), **logs)


def mirrored(folder):
    from benchmarks.devices import mirrored_cpus

    strategy = mirrored_cpus(2)
    for name in STAGES:
        fit_and_store(name, strategy, folder)


def worker(folder):
    import keras

    from tdar_tf.training import fitting
    from tdar_tf.training.strategy import barrier, choose_strategy

    def die(epoch, logs):
        if epoch == 2:
            barrier()  # The chief has written its backup.
            if os.environ["RANK"] == "1":
                os.kill(os.getpid(), signal.SIGKILL)

    strategy, fitting.BACKUP_SECONDS = choose_strategy(), 0
    if (folder / "tdar" / "backup.npz").exists():
        fit_and_store("tdar", strategy, folder)
    else:
        for name in STAGES:
            deadly = [keras.callbacks.LambdaCallback(on_epoch_begin=die)] if name == "tdar" else []
            fit_and_store(name, strategy, folder, deadly)
    barrier()


def cluster(folder):
    """Runs two workers, of which one is killed, and then both again."""
    bring_up_loopback()

    def start(rank):
        return subprocess.Popen([sys.executable, "-m", __spec__.name, "worker", folder], env=worker_environment(rank))

    for expected in (-signal.SIGKILL, 0):
        chief, other = start(0), start(1)
        try:
            assert other.wait(500) == expected
            assert expected or chief.wait(100) == 0
        finally:
            for process in (chief, other):
                process.kill()
                process.wait()


if __name__ == "__main__":
    {"mirrored": mirrored, "worker": worker, "cluster": cluster}[sys.argv[1]](Path(sys.argv[2]))
