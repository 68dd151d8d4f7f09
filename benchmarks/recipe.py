"""The default recipe's top-10 on a large catalogue, re-scoring included, through its export."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import tensorflow as tf

import tdar_tf as tdar
from benchmarks.factors import TOPICS, interactions
from benchmarks.serving import measure
from benchmarks.table import Row, best_time
from tdar_tf.layers.tfrs import load_tfrs
from tdar_tf.retrieval.contract import DEFAULT_K, MAX_BATCH
from tdar_tf.runs.run import Run

USERS, ITEMS, PAIRS, WORDS = 40_000, 100_000, 500_000, 12


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        run = trained(Path(scratch, "run"))
        version = run.export(Path(scratch, "model"))
        label = f"default recipe, {ITEMS:,} items, recall@10 {run.metrics['index_recall']:.3f}"
        yield many_users(run, version, label)
        yield from measure(version, label)


def trained(out: Path) -> Run:
    catalogue = pl.DataFrame({"item_id": np.arange(ITEMS).astype(str), "title": "item"})
    return tdar.train(reviews(), items=catalogue, out=out, settings={"refit": False, "test_users": 2000})


def many_users(run: Run, version: Path, label: str) -> Row:
    """The baseline searches the vectors that our shortlist is found by, and re-scores nothing."""
    users = run.user_vectors(run.served.catalogue.user_ids.sample(2 * MAX_BATCH, seed=0)).drop_nulls().head(MAX_BATCH)
    ids, vectors = tf.constant(users["user_id"].to_list()), tf.constant(users["vector"].to_numpy())
    model, items = tf.saved_model.load(str(version)), tf.constant(run.item_vectors()["vector"].to_numpy())
    brute_force = tf.function(load_tfrs().layers.factorized_top_k.BruteForce(k=DEFAULT_K).index(items))
    ours, theirs = (
        best_time(lambda: model.signatures["serving_default"](user_id=ids)),
        best_time(lambda: brute_force(vectors)),
    )
    return Row(f"top-10 for {len(users):,} users; {label}", ours, "TFRS BruteForce", theirs, "s", 2)


def reviews() -> pl.DataFrame:
    """Half of a review's words belong to its item's topic, and half come from one long tail."""
    users, items = interactions(USERS, ITEMS, PAIRS).nonzero()
    random, shape = np.random.default_rng(0), (len(items), WORDS // 2)
    topical = items[:, None] % TOPICS * 20 + random.integers(20, size=shape)
    words = np.hstack([topical, 20 * TOPICS + (20_000 * random.random(shape) ** 4).astype(int)])
    text = pl.concat_str([pl.lit("w") + pl.lit(pl.Series(column)).cast(pl.String) for column in words.T], separator=" ")
    return pl.DataFrame({"user_id": users.astype(str), "item_id": items.astype(str)}).with_columns(text=text)
