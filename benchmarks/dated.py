"""What dates add where the latest rows are held out: `python -m benchmarks.dated FILE ...`.

Only users with a training row count, since the others get popular items from every model.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.table import print_cells
from tdar_tf.cache import Workspace
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import Split, split_domain
from tdar_tf.evaluation.evaluate import evaluate
from tdar_tf.evaluation.metrics import HEADLINE
from tdar_tf.evaluation.statistics import estimate
from tdar_tf.presets import load_settings
from tdar_tf.recipes.fit import fit
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.recommender import Recommender

RECENT_SHARE = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    print_cells(["file", "users", "default", "without time", "gain", "popularity", "recent popularity"])
    for file in parser.parse_args().files:
        split = split_domain(read_domain(file)[0])
        known = np.diff(split.train.liked().indptr) > 0
        test = split.test.keep(known[split.test.pairs["user"].to_numpy()])
        models = trained(split, ""), trained(split, "time"), popular(split, 1), popular(split, RECENT_SHARE)
        scores = [evaluate(model, test, exclude=split.validation).per_user[HEADLINE] for model in models]
        means, gain = [f"{each.mean():.4f}" for each in scores], estimate(scores[0] - scores[1])
        print_cells([file.name, f"{len(scores[0]):,}", *means[:2], str(gain), *means[2:]])


def trained(split: Split, without: str) -> Recommender:
    settings = load_settings(None, {"signals.without": without})
    with tempfile.TemporaryDirectory() as scratch:
        fitted = fit(settings, split.train, split.validation, None, Workspace(Path(scratch)))
        return fitted.recommender(split.train, settings)


def popular(split: Split, share: float) -> Recommender:
    """By the likes in the latest `share` of the training rows."""
    pairs = split.train.pairs.filter("liked").sort("time")
    likes = np.bincount(pairs["item"].tail(round(share * len(pairs))), minlength=split.train.item_count)
    return Recommender(PopularityScorer(likes.astype(np.float32)), Catalogue.from_domain(split.train))


if __name__ == "__main__":
    main()
