"""A Recommender to the next version of a SavedModel."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.export.checks import check_ops, check_weights, checking_answers
from tdar_tf.export.compact import compact
from tdar_tf.export.examples import example_requests
from tdar_tf.export.succession import check_succession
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
    about: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Path:
    """Writes `base/<next version>/` and returns it. The version appears only once it has passed every check.

    Args:
        k: the length of `serving_default`'s lists.
        available: the only items that may be in an answer; all of them by default.
        keep: how many versions stay in `base`, this one included; all of them by default.
        about: facts to record in the version's `assets.extra/tdar.json`, such as its test metrics. Its `data` is
            what `check_succession` compares.
        force: follow the live version even if the data falls short of that version's.
    """
    if keep is not None and keep < 1:
        raise InputError(f"At least 1 version must be kept, but keep is {keep}.")
    model, about = recommender.for_export(k=k, available=available), dict(about or {})

    def write(folder: Path) -> None:
        if not force:  # Here, under the lock, so that no other export comes between.
            check_succession(Path(base), about.get("data", {}), model.catalogue.user_ids)
        signatures, options = model.signatures(), tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(model, str(folder), signatures, options)
        compact(folder)
        check_weights(folder)
        check_ops(folder)
        write_manifest(folder, {"k": k, "about": about})
        requests = list(example_requests(model.catalogue))
        with _full_precision(), checking_answers(folder, requests):
            # Untraced, the run's answers owe nothing to the graphs that they check.
            write_warmup(folder, [Call(*request, model.call(*request, untraced=True)) for request in requests])

    try:
        return publish(Path(base), write, keep)
    except (OSError, tf.errors.OpError) as error:
        cause = re.sub(r"\{\{.*?\}\} | \[Op:\w+\]", "", str(error).partition("\n")[0])
        raise InputError(f"Cannot export to {base}: {cause}. Each numbered version there is still whole.") from error


@contextmanager
def _full_precision() -> Iterator[None]:
    """A recent GPU rounds products to about 1e-3 by default, and no CPU would then repeat the recorded answers."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)
