"""The fits of one run: selection on validation rows, the control without the source, and the refit on all rows."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.recipes.extensions import Extensions
from tdar_tf.recipes.fit import fit
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.runs.inputs import Inputs
from tdar_tf.text.vocabulary import overlap_warnings

logger = logging.getLogger(__name__)


class Fits(NamedTuple):
    """Only `refitted` has seen a held-out row."""

    selected: Fitted
    control: Fitted | None
    refitted: Fitted | None


def fit_all(inputs: Inputs, settings: Settings, extensions: Extensions, workspace: Workspace) -> Fits:
    def fit_as(
        label: str, train: Domain, validation: Domain | None, source: Domain | None, choices: dict[str, Any] | None
    ) -> Fitted:
        labelled = replace(workspace, logs=workspace.logs and workspace.logs / label)
        return fit(settings, train, validation, source, labelled, replace(extensions, label=label), choices)

    split, source = inputs.split, inputs.source
    logger.info("Selecting a model on the validation rows")
    selected = fit_as("selection", split.train, split.validation, source, None)
    for warning in overlap_warnings(split.train, source, selected.words):
        logger.warning(warning)
    control = refitted = None
    if settings.control and source is not None:
        control = selected.control or fit_as("control", split.train, split.validation, None, None)
    if settings.refit:
        logger.info("Refitting on all rows")
        refitted = fit_as("refit", inputs.target, None, source, selected.choices)
    return Fits(selected, control, refitted)
