"""Trains the ranker without each group of signals in turn, on the cases of a quality judge.

    python -m benchmarks.ablation JUDGE_FOLDER DATA --cases NAME ...

Its split is none of the judge's own, so that choosing by this table uses no figure that is reported.
"""

import argparse
import importlib
import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.table import print_cells
from tdar_tf.cache import Workspace
from tdar_tf.data.domain import Domain
from tdar_tf.data.reading import read_domain
from tdar_tf.presets import load_settings
from tdar_tf.recipes.fit import fit
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.retrieval import frames

SPLIT_SEED, PAST = 10, 0.9


def main() -> None:
    parser = judge_parser(__doc__)
    parser.add_argument("--cases", nargs="+", required=True)
    arguments = parser.parse_args()
    judge, cases = load_judge(arguments.judge)
    print_cells(["case", "NDCG@10", "the change without each group"])
    for name in arguments.cases:
        case = cases.CASES[name]
        task = cases.task_of(case, cases.read_target(case, arguments.data), SPLIT_SEED)
        source = cases.read_source(case, arguments.data)
        trial = Trial(judge, task, source and domain_of(source), case.repeats)
        whole = trial.fit()
        quality, changes = trial.quality(whole), []
        for group in sorted({signal.group for signal in whole.scorer.signals()} - {"popularity", "text"}):
            changes.append(f"{group} {trial.quality(trial.fit(without=group)) / quality - 1:+.1%}")
        print_cells([name, f"{quality:.4f}", ", ".join(changes)])


def judge_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("judge", type=Path, help="the folder of judge.py and cases.py")
    parser.add_argument("data", type=Path)
    return parser


def load_judge(folder: Path) -> tuple[Any, Any]:
    logging.disable(logging.WARNING)
    sys.path.insert(0, str(folder))
    judge, cases = importlib.import_module("judge"), importlib.import_module("cases")
    cases.PAST = {SPLIT_SEED: PAST}  # type: ignore[attr-defined]
    return judge, cases


def domain_of(given: Any) -> Domain:
    return read_domain(given.rows, items=given.titles)[0]


class Trial:
    """One of the judge's tasks, on which the ranker is fitted to all given rows as `train` refits it."""

    def __init__(self, judge: Any, task: Any, source: Domain | None, repeats: bool = False) -> None:
        self.judge, self.task, self.source = judge, task, source
        self.target, self.changes = domain_of(task.given), {"repeats": repeats}

    def fit(self, without: str = "") -> Fitted:
        settings = load_settings(None, self.changes | {"ranker.without": without})
        choices = {"dated": "timestamp" in self.task.given.rows.columns, "basket": {}}
        with tempfile.TemporaryDirectory() as scratch:
            return fit(settings, self.target, None, self.source, Workspace(Path(scratch)), choices=choices)

    def quality(self, fitted: Fitted) -> float:
        recommender, held_out = fitted.recommender(self.target, load_settings(None, self.changes)), self.task.held_out
        lists = frames.recommend(recommender, held_out["user_id"].unique(), allow=self.task.allowed)
        return self.judge.ndcg(lists, held_out)


if __name__ == "__main__":
    main()
