"""Training speed through `fit`, per step of 1,024 positives with 4 negatives each. Both sides take the same steps.

Both times include drawing the batches, by the same code.
"""

import gc
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from benchmarks import workloads
from benchmarks.plain_keras import PlainTCF, PlainTDAR, PlainTMN
from benchmarks.table import Row, best_time
from tdar_tf.config import TextSettings
from tdar_tf.data.reading import read_domain
from tdar_tf.models.base import Model
from tdar_tf.models.tmn import TMN
from tdar_tf.text.vocabulary import build_vocabulary
from tdar_tf.text.word_sets import word_sets
from tdar_tf.training.batches import BatchSource, PairBatches

SMALL, LARGE = 10_000, 1_000_000
STOCK = "Embedding and stock Adam"


def our_step(model: Model, batches: BatchSource, steps: int) -> float:
    """Milliseconds a step."""
    model.compile()
    return 1000 * best_time(lambda: model.fit(batches, steps_per_epoch=steps, verbose=0)) / steps


def plain_step(model: keras.Model, batches: BatchSource, steps: int) -> float:
    def epoch() -> None:
        stack = tf.nest.map_structure(lambda *parts: np.stack(parts), *map(batches.batch, range(steps)))
        model.fit(tf.data.Dataset.from_tensor_slices(stack), shuffle=False, verbose=0)

    model(batches.batch(0))
    model.compile(keras.optimizers.Adam(), steps_per_execution=min(steps, 32))
    return 1000 * best_time(epoch, repeats=2) / steps


def tmn_rows(data: Path | None) -> Iterator[Row]:
    generated = [workloads.long_tail_words(3000, 200, 20_000, seed) for seed in range(2)]
    cases = [("generated, 3,000 rows", workloads.domain_of(3000), generated, 20_000)]
    if data is not None:
        domain = read_domain(data / "instruments.csv.gz")[0]
        vocabulary = build_vocabulary([domain], TextSettings(dimensions=2))
        cases.append(("instruments", domain, list(word_sets(domain, vocabulary, 200)), len(vocabulary)))
    for name, domain, (users, items), size in cases:
        vectors, batches = workloads.random_rows(size, 300), PairBatches(domain)
        ours = our_step(TMN.from_words(users, items, vectors, factors=128), batches, 10)
        plain = plain_step(PlainTMN(users, items, vectors, 128), batches, 1)
        yield Row(f"TMN step, {name}", ours, "gathering each pair's words", plain, "ms", 20)


def table_rows() -> Iterator[Row]:
    small: dict[str, float] = {}
    for size, plain_steps, target in ((SMALL, 256, 1.5), (LARGE, 1, 100)):
        domain, text = workloads.domain_of(size), workloads.random_rows(size, workloads.TEXT_WIDTH)
        for name, model, plain_model, batches in (
            ("TCF", workloads.tcf_on, PlainTCF, PairBatches(domain)),
            ("TDAR", workloads.tdar_on, PlainTDAR, workloads.both_sides(domain)),
        ):
            ours = our_step(model(text), batches, 256)
            gc.collect()  # Each of these models holds gigabytes.
            plain = plain_step(plain_model(text, workloads.FACTORS), batches, plain_steps)
            gc.collect()
            yield Row(f"{name} step, {size:,} rows", ours, STOCK, plain, "ms", target)
            if size == LARGE:
                yield Row(f"{name} step at {LARGE:,} rows over {SMALL:,}", ours / small[name], None, None, "times", 1.5)
            small[name] = ours


def rows(data: Path | None) -> Iterator[Row]:
    yield from tmn_rows(data)
    yield from table_rows()
