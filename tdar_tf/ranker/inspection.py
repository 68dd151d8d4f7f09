"""What a trained ranker does on some lists: the groups that it relies on, and the linear function nearest to it."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from tdar_tf.ranker.examples import ListValidation
from tdar_tf.ranker.matrices import Dense
from tdar_tf.ranker.model import EMPTY, Ranker
from tdar_tf.ranker.scorer import Head
from tdar_tf.ranker.shortlist import READ_KINDS
from tdar_tf.ranker.signal import Signal
from tdar_tf.ranker.tables import Arrays

_LISTS, _RARELY_LISTED = 1000, 0.001


def reliance(model: Ranker, signals: Sequence[Signal], lists: Arrays) -> dict[str, float]:
    """For each group, the share of the lists' NDCG@10 that is lost when its signals stand at their means."""
    lists = _sample(lists)
    values, groups = lists["signals"].astype(np.float32), np.array([signal.group for signal in signals])

    def quality(without: str) -> float:
        scores = model({"signals": np.where(groups == without, model.centre.numpy(), values)}).numpy()
        return ListValidation(lists).figures(scores)["ndcg@10"]

    whole = quality("")
    return {group: max(1 - quality(group) / whole, 0.0) for group in sorted(set(groups.tolist())) if whole}


def head_of(model: Ranker, signals: Sequence[Signal], lists: Arrays) -> Head:
    """The weights, with slopes that are fitted to the model's own scores on the shortlists.

    Only the signals that a shortlist reads are fitted, so those stand in for the others.
    """
    weights, lists = model.snapshot(), _sample(lists)
    own, listed = Head.of(weights), lists["offsets"] == 0
    if not listed.any():
        return own

    def within_lists(values: Dense) -> Dense:
        means = (values * listed[..., None]).sum(axis=1) / np.maximum(listed.sum(axis=1), 1)[:, None]
        return (values - means[:, None]).astype(np.float32)

    values = lists["signals"].astype(np.float32)
    inputs = within_lists(values) * weights.scale * np.array([isinstance(each, READ_KINDS) for each in signals])
    scores = within_lists(model({"signals": values}).numpy()[..., None])
    squares = inputs[listed].T @ inputs[listed] + 0.01 * int(listed.sum()) * np.eye(len(own.slopes))
    change = linalg.solve(squares, inputs[listed].T @ (scores - inputs @ weights.linear)[listed], assume_a="pos")
    slopes = (weights.linear + change)[:, 0] * weights.scale[0]
    # Where new items are too few to be on those shortlists, the fit knows nothing of them and would keep them off.
    is_unsold = np.array(model.names) == "unsold"
    new = values[..., is_unsold].any(axis=2) & (lists["offsets"] > EMPTY)
    if new.any() and new[listed].mean() < _RARELY_LISTED:
        slopes[is_unsold] += (scores[new] - inputs[new] @ (weights.linear + change)).mean()
    return Head(weights, slopes.astype(np.float32))


def _sample(lists: Arrays) -> Arrays:
    return {name: values[:: 1 + len(values) // _LISTS] for name, values in lists.items()}
