"""The fits of one run: selection on validation rows, the control without the source, and the refit on all rows."""

import gc
import logging
from dataclasses import replace
from typing import Any, NamedTuple

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.memory import release_memory
from tdar_tf.recipes.extensions import Extensions
from tdar_tf.recipes.fit import fit
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.runs.inputs import Inputs
from tdar_tf.text.vocabulary import overlap_warnings

logger = logging.getLogger(__name__)


class Selection(NamedTuple):
    """Neither model has seen a held-out row."""

    selected: Fitted
    control: Fitted | None


class Fitter(NamedTuple):
    inputs: Inputs
    settings: Settings
    extensions: Extensions
    workspace: Workspace

    def select(self) -> Selection:
        (train, validation, *_), source = self.inputs.split, self.inputs.source
        logger.info("Selecting a model on the validation rows")
        selected = self._fit("selection", train, validation, source, None)
        for warning in overlap_warnings(train, source, selected.words):
            logger.warning(warning)
        if not self.settings.control or source is None:
            return Selection(selected, None)
        return Selection(selected, selected.control or self._fit("control", train, validation, None, None))

    def refit(self, choices: dict[str, Any]) -> Fitted:
        gc.collect()  # The selected model's graphs hold its tables in cycles.
        release_memory()
        logger.info("Refitting on all rows")
        return self._fit("refit", self.inputs.target, None, self.inputs.source, choices)

    def _fit(
        self,
        label: str,
        train: Domain,
        validation: Domain | None,
        source: Domain | None,
        choices: dict[str, Any] | None,
    ) -> Fitted:
        workspace = replace(self.workspace, logs=self.workspace.logs and self.workspace.logs / label)
        return fit(self.settings, train, validation, source, workspace, replace(self.extensions, label=label), choices)
