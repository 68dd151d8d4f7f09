"""Search, reasons and the audience on the test rows: `python -m benchmarks.slots FILE --items FILE [--repeats]`."""

import numpy as np
import polars as pl

from benchmarks.baskets import trained
from tdar_tf.data.splitting import Split
from tdar_tf.data.tokens import tokenize
from tdar_tf.evaluation.statistics import estimate
from tdar_tf.retrieval import contract, frames
from tdar_tf.retrieval.recommender import Recommender

SAMPLE, AUDIENCE, AUDIENCE_ITEMS = 1000, 50, 200


def main() -> None:
    split, recommender = trained(__doc__)
    search(split, recommender)
    reasons(split, recommender)
    audience(split, recommender)


def search(split: Split, recommender: Recommender) -> None:
    """A user types random words of the title of what they later bought."""
    test, rng = split.test, np.random.default_rng(0)
    pairs = test.pairs.filter("liked", test.titles.gather(test.pairs["item"]) != "")
    if pairs.is_empty():
        return
    pairs = pairs.sample(min(SAMPLE, len(pairs)), seed=0)
    users, wanted = test.user_ids.gather(pairs["user"]), test.item_ids.gather(pairs["item"]).to_numpy()
    titles = tokenize(test.titles.gather(pairs["item"])).to_list()
    for count in (1, 2, 100):
        texts = [" ".join(rng.permutation(words)[:count]) for words in titles]
        for name, ids in (("the user", users), ("a stranger", [""] * len(users))):
            inputs = contract.request("recommend", user_id=list(ids), text=texts, k=10)
            hits = recommender.call("recommend", inputs)["item_id"].astype(str) == wanted[:, None]
            print(
                f"Up to {count} words, by {name}: first {hits[:, 0].mean():.1%}, in ten {hits.any(axis=1).mean():.1%}"
            )


def reasons(split: Split, recommender: Recommender) -> None:
    """The product has a list of stop words, so the judge is another: the words that a fifth of the items have."""
    users = split.train.user_ids.gather(split.train.pairs["user"].unique().sort())
    lists = frames.recommend(recommender, users.sample(min(SAMPLE, len(users)), seed=0), reasons=True, seen="exclude")
    words = lists["words"].explode().drop_nulls()
    common = split.train.item_bags().count_nonzero(axis=0) > split.train.item_count / 5
    stopped = words.filter(words.is_in(split.train.terms.filter(common).implode()))
    print(f"Of {len(words):,} words in reasons, {len(stopped) / len(words):.1%} are common:", *stopped.unique().sort())
    named, bestsellers = (lists["because"] != "").mean(), lists["bestseller"].mean()
    print(f"Of {len(lists):,} reasons, {named:.0%} name an item and {bestsellers:.0%} say bestseller")


def audience(split: Split, recommender: Recommender) -> None:
    """For the items that sold most in the training rows: how many of the chosen users bought them in the test rows."""
    train, bought = split.train, split.test.liked()
    liked = train.liked()
    items = np.argsort(-liked.sum(axis=0), kind="stable")[:AUDIENCE_ITEMS]
    active = np.argsort(-liked.sum(axis=1), kind="stable")[:AUDIENCE]
    chosen = frames.audience(recommender, train.item_ids.gather(items), AUDIENCE)
    users = chosen["user_id"].replace_strict(train.user_ids, pl.int_range(train.user_count, eager=True)).to_numpy()
    ours = bought[users.reshape(len(items), -1), items[:, None]].toarray().mean(axis=1)
    theirs = bought[active[None], items[:, None]].toarray().mean(axis=1)
    gain = estimate(ours - theirs)
    print(f"Precision@{AUDIENCE}: audience {ours.mean():.3f}, most active {theirs.mean():.3f}, gain {gain}")


if __name__ == "__main__":
    main()
