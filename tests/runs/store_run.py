"""Writes the small runs of today's format that test_stored_run.py opens: `python -m tests.runs.store_run`.

Once a format is released its stored runs stay as they are, with the answers that the release gave.
"""

import shutil
from pathlib import Path

import polars as pl

import tdar_tf as tdar
from tdar_tf.data.generated import generate_items, generate_reviews

STORED = Path(__file__).with_name("stored")


def answers(run):
    """One row for each item that a fixed set of questions brings."""
    users, items = run.served.catalogue.user_ids.head(4), run.served.catalogue.item_ids.gather([0, 5, 10, -1])
    wish = "warm warm tube amp for blues"
    asked = {
        "users": run.recommend(users, k=5),
        "visitor": run.recommend(history=items[:3], k=5),
        "text": run.recommend(text=wish, k=5),
        "everything": run.recommend(users[:2], history=items[1:], text=wish, include_seen=True, k=30),
        "stranger": run.recommend(["nobody"], k=3),
        "similar": run.similar(items[:3], k=5).rename({"query_id": "user_id"}),
        "pairs": run.score(users, items),
    }
    return pl.concat(
        each.select(pl.lit(name).alias("question"), pl.col("user_id").alias("about"), "item_id", "score")
        for name, each in asked.items()
    )


def store(name, target, source=None, **options):
    folder = STORED / name
    shutil.rmtree(folder, ignore_errors=True)
    run = tdar.train(target, source, out=folder, **options)
    answers(run).write_csv(folder.with_suffix(".csv"))
    shutil.rmtree(folder / "logs")
    for part in ("report.html", ".lock", "history.jsonl"):
        (folder / part).unlink(missing_ok=True)


if __name__ == "__main__":
    from tdar_tf.runs.run_folder import FORMAT

    tiny, items = Path(__file__).parents[1] / "tiny.yaml", generate_items(22)
    reviews, source = generate_reviews(200, 30, 20, words=5), generate_reviews(300, 30, 20, shop="films", words=5)
    store(f"format-{FORMAT}", reviews, source, items=items, config=tiny)
    orders = generate_reviews(300, 30, 20, words=5, dates=True).drop("text")
    store(f"format-{FORMAT}-repeats", orders, items=items, config=tiny, settings={"repeats": True, "refit": False})
    small = {"text.vectors": "learned", "text.dimensions": 8, "tcf.factors": 8, "training.epochs": 2}
    store(f"format-{FORMAT}-paper", reviews, source, config="paper", settings=small | {"tmn.factors": 8})
