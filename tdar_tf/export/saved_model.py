"""A Recommender to the next version of a SavedModel."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.export.checks import check_answers, check_ops, check_weights
from tdar_tf.export.examples import example_requests
from tdar_tf.export.versions import publish, write_manifest
from tdar_tf.export.warmup import Call, write_warmup
from tdar_tf.retrieval.contract import DEFAULT_K
from tdar_tf.retrieval.recommender import Recommender


def export_model(
    recommender: Recommender,
    base: str | Path,
    *,
    k: int = DEFAULT_K,
    available: Sequence[str] | None = None,
    keep: int | None = None,
    about: Mapping[str, object] | None = None,
) -> Path:
    """Writes `base/<next version>/` and returns it. The version appears only once it has passed every check.

    Args:
        k: the length of `serving_default`'s lists.
        available: the only items that may be in an answer; all of them by default.
        keep: how many versions stay in `base`, this one included; all of them by default.
        about: facts to record in the version's `assets.extra/tdar.json`, such as its test metrics.
    """
    if keep is not None and keep < 1:
        raise InputError(f"At least 1 version must be kept, but keep is {keep}.")
    model = recommender.for_export(k=k, available=available)

    def write(folder: Path) -> None:
        tf.saved_model.save(model, str(folder), signatures=model.signatures())
        check_weights(folder)
        check_ops(folder)
        write_manifest(folder, {"k": k, "about": dict(about or {})})
        write_warmup(folder, _own_answers(model))
        check_answers(folder)

    try:
        return publish(Path(base), write, keep)
    except (OSError, tf.errors.OpError) as error:
        cause = re.sub(r"\{\{.*?\}\} | \[Op:\w+\]", "", str(error).partition("\n")[0])
        raise InputError(f"Cannot export to {base}: {cause}. Each numbered version there is still whole.") from error


def _own_answers(model: Recommender) -> list[Call]:
    """Without optimising the graphs, which for so few calls would take far longer than it saves."""
    before = tf.config.optimizer.get_experimental_options()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        return [Call(name, inputs, model.call(name, inputs)) for name, inputs in example_requests(model.catalogue)]
    finally:
        tf.config.optimizer.set_experimental_options(before)
