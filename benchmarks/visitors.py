"""How well the default recipe serves people that it never trained on: `python -m benchmarks.visitors FILE ...`."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.table import print_cells
from tdar_tf.data.domain import Domain
from tdar_tf.data.reading import read_domain
from tdar_tf.evaluation.metrics import ranking_metrics
from tdar_tf.pipeline.recipe import fit
from tdar_tf.pipeline.stages import Workspace
from tdar_tf.presets import load_settings
from tdar_tf.retrieval.contract import DEFAULT_K, MAX_BATCH, join_ids, request
from tdar_tf.retrieval.recommender import Recommender

# Each group of users is left out of training in turn. The model loses their rows too, so a group is small.
GROUPS = 10
TEST_SHARE = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--groups", type=int, default=GROUPS, help="how many of the ten groups to run")
    arguments = parser.parse_args()
    print_cells(["file", "users", "known, NDCG@10", "from history alone", "share"])
    for file in arguments.files:
        known, visiting = measure(read_domain(file)[0], arguments.groups)
        figures = [f"{known.mean():.4f}", f"{visiting.mean():.4f}", f"{visiting.mean() / known.mean():.0%}"]
        print_cells([file.name, f"{len(known):,}", *figures])


def measure(domain: Domain, groups: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    test = random.random(len(domain.pairs)) < TEST_SHARE
    group_of = random.integers(GROUPS, size=domain.user_count)[domain.pairs["user"].to_numpy()]
    pairs = pl.DataFrame({"user": domain.user_ids[domain.pairs["user"]], "item": domain.item_ids[domain.pairs["item"]]})
    people = pairs.with_columns(test=test, group=group_of).group_by("user", "group", maintain_order=True)
    people = people.agg(history=pl.col("item").filter(~pl.col("test")), wanted=pl.col("item").filter("test"))
    people = people.filter(pl.col("history").list.len() > 0, pl.col("wanted").list.len() > 0)

    everyone, known, visiting = trained(domain.keep(~test)), [], []
    for group in range(groups):
        strangers_to = trained(domain.keep(~test & (group_of != group)))
        for some in people.filter(group=group).iter_slices(MAX_BATCH):
            known.append(ndcg(everyone, some, user_id=some["user"].to_list()))
            visiting.append(ndcg(strangers_to, some, history=[join_ids(each) for each in some["history"]]))
    return np.concatenate(known), np.concatenate(visiting)


def trained(rows: Domain) -> Recommender:
    settings = load_settings()
    with tempfile.TemporaryDirectory() as scratch:
        return fit(settings, rows, None, None, Workspace(Path(scratch)), choices={}).recommender(rows, settings)


def ndcg(recommender: Recommender, people: pl.DataFrame, **inputs: list[str]) -> np.ndarray:
    lists = recommender.call("recommend", request("recommend", **inputs))["item_id"]
    hits = [[item.decode() in wanted for item in row] for row, wanted in zip(lists, people["wanted"], strict=True)]
    return ranking_metrics(np.array(hits), people["wanted"].list.len().to_numpy(), [DEFAULT_K])["ndcg@10"]


if __name__ == "__main__":
    main()
