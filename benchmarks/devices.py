"""Checks parity with one device, and throughput, on this machine's GPUs or the workers of TF_CONFIG."""

import argparse
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from benchmarks import workloads
from benchmarks.table import print_cells
from benchmarks.training import our_step
from tdar_tf.models.base import Model
from tdar_tf.models.tmn import TMN
from tdar_tf.ranker.model import Ranker
from tdar_tf.training.batches import Batches, BatchSource, PairBatches
from tdar_tf.training.cluster import is_chief
from tdar_tf.training.strategy import choose_strategy

PARITY_STEPS = 3
TOLERANCE = 1e-5
CANDIDATES, SIGNALS = 96, 32


def mirrored_cpus(count: int) -> tf.distribute.Strategy:
    """Logical CPU devices, standing in for GPUs."""
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * count)
    return tf.distribute.MirroredStrategy([f"CPU:{index}" for index in range(count)])


def measure(build: Callable[[], Model], batches: BatchSource, steps: int) -> tuple[np.ndarray, float]:
    """The weights after a few steps, and then the milliseconds a step."""
    model = build()
    model.compile()
    model.fit(batches, steps_per_epoch=PARITY_STEPS, verbose=0)
    weights = np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])
    return weights, our_step(model, batches, steps)


def random_lists(count: int) -> Batches:
    """One batch, in which the candidate with the highest first signal is the hidden like."""
    signals = workloads.random_rows(count * CANDIDATES, SIGNALS).reshape(count, CANDIDATES, SIGNALS)
    labels = np.eye(CANDIDATES, dtype=np.float32)[signals[..., 0].argmax(axis=1)]
    return Batches({"signals": signals.astype(np.float16), "labels": labels, "offsets": 0 * labels}, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpus", type=int, help="split the CPU into this many logical devices, and use those")
    parser.add_argument("--rows", type=int, default=10_000, help="users, and items: a multiple of 1,000")
    parser.add_argument("--batch-size", type=int, default=1024, help="the global batch")
    parser.add_argument("--steps", type=int, default=32, help="the steps to time")
    options = parser.parse_args()
    strategy = mirrored_cpus(options.cpus) if options.cpus else choose_strategy()
    # Its 10-bit products would differ by more than rounding when a batch is split.
    tf.config.experimental.enable_tensor_float_32_execution(False)

    domain, text = workloads.domain_of(options.rows), workloads.random_rows(options.rows, workloads.TEXT_WIDTH)
    words = np.random.default_rng(0).integers(options.rows, size=(options.rows, 50))
    pairs = PairBatches(domain, options.batch_size)
    cases: list[tuple[str, Callable[[], Model], BatchSource]] = [
        ("Ranker", lambda: Ranker([f"signal {place}" for place in range(SIGNALS)]), random_lists(options.batch_size)),
        ("TMN", lambda: TMN.from_words(words, words, text), pairs),
        ("TCF", lambda: workloads.tcf_on(text), pairs),
        ("TDAR", lambda: workloads.tdar_on(text), workloads.both_sides(domain, options.batch_size)),
    ]
    replicas = f"{strategy.num_replicas_in_sync} replicas, rows/s"
    table = [["model", "one device, rows/s", replicas, "mean weight difference", "parity"], ["---"] * 5]
    for name, build, batches in cases:
        alone, alone_time = measure(build, batches, options.steps)
        with strategy.scope():
            shared, shared_time = measure(build, batches, options.steps)
        # The mean, since Adam turns the rounding of a gradient near 0 into a whole step of that one weight.
        difference = float(np.abs(alone - shared).mean())
        speeds = [f"{1000 * pairs.batch_size / time:,.0f}" for time in (alone_time, shared_time)]
        table.append([name, *speeds, f"{difference:.1e}", "yes" if difference < TOLERANCE else "no"])
    for cells in table if is_chief() else []:
        print_cells(cells)
    if any(cells[-1] == "no" for cells in table):
        raise SystemExit("The weights differ from one device's.")


if __name__ == "__main__":
    main()
