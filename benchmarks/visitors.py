"""How well the default recipe serves people that it never trained on: `python -m benchmarks.visitors FILE ...`.

Each tenth of the users is left out of one model, and is known to the others. So all models learn from as many rows.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.fitting import fitted
from benchmarks.table import print_cells
from tdar_tf.data.domain import Domain
from tdar_tf.data.reading import read_domain
from tdar_tf.evaluation.metrics import ranking_metrics
from tdar_tf.evaluation.statistics import estimate
from tdar_tf.presets import load_settings
from tdar_tf.retrieval.contract import DEFAULT_K, MAX_BATCH, join_ids, request
from tdar_tf.retrieval.recommender import Recommender

GROUPS = 10
TEST_SHARE = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()
    print_cells(["file", "users", "known, NDCG@10", "from history alone", "share"])
    for file in arguments.files:
        known, visiting = measure(read_domain(file)[0])
        gap = estimate((visiting - known) / known.mean())
        share = f"{1 + gap.mean:.0%} ({1 + gap.low:.0%} to {1 + gap.high:.0%})"
        figures = [f"{known.mean():.4f}", f"{visiting.mean():.4f}", share]
        print_cells([file.name, f"{len(known):,}", *figures])


def measure(domain: Domain) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    test = random.random(len(domain.pairs)) < TEST_SHARE
    group_of = random.integers(GROUPS, size=domain.user_count)[domain.pairs["user"].to_numpy()]
    pairs = pl.DataFrame({"user": domain.user_ids[domain.pairs["user"]], "item": domain.item_ids[domain.pairs["item"]]})
    people = pairs.with_columns(test=test, group=group_of).group_by("user", "group", maintain_order=True)
    people = people.agg(history=pl.col("item").filter(~pl.col("test")), wanted=pl.col("item").filter("test"))
    people = people.filter(pl.col("history").list.len() > 0, pl.col("wanted").list.len() > 0)

    as_known, as_visitors = np.zeros(len(people)), np.zeros(len(people))
    for group in range(GROUPS):
        model = fitted(load_settings(), domain.keep(~test & (group_of != group)))
        for some in people.with_row_index().iter_slices(MAX_BATCH):
            known, visiting = some.remove(group=group), some.filter(group=group)
            as_known[known["index"]] += ndcg(model, known, user_id=known["user"].to_list()) / (GROUPS - 1)
            as_visitors[visiting["index"]] = ndcg(model, visiting, history=list(map(join_ids, visiting["history"])))
    return as_known, as_visitors


def ndcg(recommender: Recommender, people: pl.DataFrame, **inputs: list[str]) -> np.ndarray:
    lists = recommender.call("recommend", request("recommend", **inputs))["item_id"]
    hits = [[item.decode() in wanted for item in row] for row, wanted in zip(lists, people["wanted"], strict=True)]
    return ranking_metrics(np.array(hits), people["wanted"].list.len().to_numpy(), [DEFAULT_K])["ndcg@10"]


if __name__ == "__main__":
    main()
