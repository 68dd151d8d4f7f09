"""Making a Domain denser, sparser or smaller."""

import numpy as np

from tdar_tf.data.domain import Domain


def k_core(domain: Domain, k: int) -> Domain:
    """The largest part in which every user and every item has at least `k` pairs."""
    users, items = domain.pairs["user"].to_numpy(), domain.pairs["item"].to_numpy()
    kept = np.full(len(users), True)
    while True:
        weak = kept & ((np.bincount(users, kept)[users] < k) | (np.bincount(items, kept)[items] < k))
        if not weak.any():
            return domain if kept.all() else domain.keep(kept).compact()
        kept &= ~weak


def thin(domain: Domain, pairs: int | None, seed: int) -> Domain:
    """At most this many pairs, drawn at random, without the users and items that are left with none."""
    if pairs is None or pairs >= len(domain.pairs):
        return domain
    return domain.keep(np.random.default_rng(seed).permutation(len(domain.pairs)) < pairs).compact()


def sample_users(domain: Domain, pairs: int | None, seed: int) -> Domain:
    """At most this many pairs: all that some users, drawn at random, liked, and their other pairs if there is room."""
    if pairs is None or pairs >= len(domain.pairs):
        return domain
    turns = np.random.default_rng(seed).permutation(domain.user_count)[domain.pairs["user"].to_numpy()]
    kept = np.zeros(len(turns), bool)
    kept[np.lexsort((turns, ~domain.pairs["liked"].to_numpy()))[:pairs]] = True
    return domain.keep(kept).compact()
