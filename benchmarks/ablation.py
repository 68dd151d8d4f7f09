"""Turns off each of the default recipe's settings in turn, on the cases of a quality judge.

    python -m benchmarks.ablation JUDGE.py DATA [--cases NAME ...]

Its split is none of the judge's own, so that choosing by this table uses no figure that is reported.
"""

import argparse
import runpy
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.table import print_cells
from tdar_tf.cache import Workspace
from tdar_tf.config import SignalGroup
from tdar_tf.data.domain import Domain
from tdar_tf.data.reading import read_domain
from tdar_tf.presets import load_settings
from tdar_tf.recipes.fit import fit
from tdar_tf.retrieval import frames

SPLIT_SEED = 10
# The cases have no dates: benchmarks/dated.py measures `time`.
# Each changes the row above the group: the first the model with the source's words, the second TDAR.
WITH_WORDS: list[dict[str, object]] = [
    *({"signals.without": group} for group in SignalGroup.__args__ if group != "time"),
    {"signals.loss": "cross-entropy"},
    {"signals.focus": 0},
    {"signals.units": 0},
    {"signals.factor_penalty": 1},
    {"signals.factor_penalty": 0.002},
    {"signals.leave_out_review": False},
    {"signals.learn_attention": False},
    {"text.documents": "bags"},
    {"text.max_words": 200},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("judge", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", nargs="+")
    arguments = parser.parse_args()
    judge = runpy.run_path(str(arguments.judge))
    for name in arguments.cases or judge["CASES"]:
        case = judge["CASES"][name]
        given, held_out = judge["split"](judge["read_domain"](case.target, arguments.data), case.given, SPLIT_SEED)
        target, source = (read_domain(rows)[0] for rows in (given, judge["read_source"](case, arguments.data)))
        with tempfile.TemporaryDirectory() as scratch:
            for label, changes, use in variants():
                lists = top_lists(target, source, held_out, changes, use, Workspace(Path(scratch)))
                print_cells([name, label, f"{judge['ndcg'](lists, held_out):.4f}"])


def variants() -> list[tuple[str, Mapping[str, object], list[float]]]:
    """A label, the changed settings, and the source's weight and the adversary's rate, fixed in place of validation."""
    words_only = [(", ".join(f"{name}={value}" for name, value in each.items()), each, [0, 0]) for each in WITH_WORDS]
    return [
        ("source's words", {}, [0, 0]),
        *words_only,
        ("TDAR", {}, [2, 0]),
        ("TDAR, adversary on", {}, [2, 0.001]),
        ("TDAR, signals.thin_source=False", {"signals.thin_source": False}, [2, 0]),
    ]


def top_lists(
    target: Domain, source: Domain, held_out: pl.DataFrame, changes: Mapping[str, object], use: Any, work: Workspace
) -> pl.DataFrame:
    settings = load_settings(None, changes)
    recommender = fit(settings, target, None, source, work, choices={"source": use}).recommender(target, settings)
    return frames.recommend(recommender, np.unique(held_out["user_id"]).tolist())


if __name__ == "__main__":
    main()
