"""Reading what a run trains on."""

import logging
from pathlib import Path
from typing import NamedTuple

from tdar_tf.cache import SOURCE_SEED, Workspace
from tdar_tf.config import ReadSettings, Settings
from tdar_tf.data.domain import Domain
from tdar_tf.data.files import Data
from tdar_tf.data.overlap import without_copies
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import Split, split_domain
from tdar_tf.data.storage import load_domain, save_domain
from tdar_tf.data.summary import Summary
from tdar_tf.data.tables import content_digest
from tdar_tf.errors import InputError

logger = logging.getLogger(__name__)


class Inputs(NamedTuple):
    target: Domain
    split: Split
    source: Domain | None
    summaries: dict[str, Summary]


def read_inputs(
    target: Data,
    source: Data | None,
    items: Data | None,
    settings: Settings,
    workspace: Workspace,
    sequence_tokens: int = 0,
    source_items: Data | None = None,
) -> Inputs:
    if source is None and source_items is not None:
        raise InputError("The source's items were given without a source. Add --source, or use --items for the target.")
    summaries = {}
    logger.info("Reading the target")
    target_domain, summaries["target"] = read_domain(
        target, settings.target, items, settings.seed, sequence_tokens=sequence_tokens
    )
    _show(summaries["target"])
    split = split_domain(target_domain, settings.split, settings.seed, settings.repeats)
    source_domain = None
    if source is not None:
        logger.info("Reading the source")
        source_domain, summaries["source"] = read_source(
            source, settings.source, workspace, sequence_tokens, source_items
        )
        _show(summaries["source"])
        source_domain, summaries["source"] = apart_from(target_domain, source_domain, summaries["source"])
        if not source_domain.pairs["liked"].any():
            logger.warning("The source has no liked row of its own, so training goes on without it.")
            source_domain = None
    return Inputs(target_domain, split, source_domain, summaries)


def read_source(
    data: Data, settings: ReadSettings, workspace: Workspace, sequence_tokens: int = 0, items: Data | None = None
) -> tuple[Domain, Summary]:
    """Through the shared cache, keyed by the content, so that one source serves many targets."""
    content = [content_digest(data), content_digest(items, is_of_items=True)]

    def build(folder: Path) -> None:
        try:
            domain, summary = read_domain(data, settings, items, SOURCE_SEED, sequence_tokens)
        except InputError as error:
            raise InputError(f"In the source: {error}") from error
        if [content_digest(data), content_digest(items, is_of_items=True)] != content:
            raise InputError("The source changed while it was being read. Give the command again once it is whole.")
        # Items that nobody has had teach nothing, and would only take the place of a better twin.
        save_domain(domain if items is None else domain.compact(), folder)
        (folder / "summary.json").write_text(summary.model_dump_json(), encoding="utf-8")

    folder = workspace.stage("source-rows", [content, settings, sequence_tokens], build, shared=True).folder
    return load_domain(folder), Summary.model_validate_json((folder / "summary.json").read_bytes())


def apart_from(target: Domain, source: Domain, summary: Summary) -> tuple[Domain, Summary]:
    """The source without its copies of the target's rows, and a summary that counts them."""
    source, copies = without_copies(source, target)
    if not copies:
        return source, summary
    logger.warning("%s rows of the source are copies of the target's, and are left out.", f"{copies:,}")
    rules = {**summary.rules, "are copies of the target's, and are left out": copies}
    return source, summary.model_copy(update={"rules": rules})


def _show(summary: Summary) -> None:
    for line in summary.lines():
        logger.info("  %s", line)
