"""The paper's baselines (sections 5.1.3 and 5.4) by name, on TDAR's batches, loop and validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import keras

from tdar_tf.data.domain import Domain
from tdar_tf.errors import InputError
from tdar_tf.models.base import Model
from tdar_tf.models.baselines.inputs import BaselineData, BaselineSettings
from tdar_tf.models.baselines.item_pop import ItemPop
from tdar_tf.models.baselines.latent import mf, neumf
from tdar_tf.models.baselines.textual import conn, rec_dan_domains
from tdar_tf.models.pair import PairModel
from tdar_tf.models.tcf import TCF
from tdar_tf.models.tdar import TDAR
from tdar_tf.training.batches import BatchSource, DomainBatches, PairBatches
from tdar_tf.training.fitting import fit_stage
from tdar_tf.training.validation import Validation

NEEDS_SEQUENCES = frozenset({"conn", "recdan", "lstm"})

Ready = tuple[Model, BatchSource]


@dataclass(frozen=True)
class _Builder:
    """Each public method gives a compiled model and its batches."""

    data: BaselineData
    settings: BaselineSettings
    seed: int

    def itempop(self) -> Ready:
        return self._alone(ItemPop.from_domain(self.data.train))

    def mf(self) -> Ready:
        return self._alone(self._mf(self.data.train, self.seed))

    def neumf(self) -> Ready:
        return self._alone(neumf(self.data.train, self.settings.factors, self.settings.penalty, self.seed))

    def conn(self) -> Ready:
        return self._alone(conn(self.data.train, self.data.vocabulary, self.settings, self.seed))

    def wtcf(self) -> Ready:
        if self.data.text is None:
            raise InputError("WTCF needs text features: pass a TMN that was fitted on the training rows.")
        model = TCF.from_text(self.data.text, self.settings.factors, self.settings.penalty, seed=self.seed)
        return self._alone(model, weighted=True)

    def dann(self) -> Ready:
        """Two MFs, both supervised, whose bare embeddings are aligned."""
        return self._adapted(self._mf(self._source(), self.seed + 1), self._mf(self.data.train, self.seed))

    def recdan(self) -> Ready:
        sides = rec_dan_domains(self._source(), self.data.train, self.data.vocabulary, self.settings, self.seed)
        return self._adapted(*sides, target_negatives=0)

    def lstm(self) -> Ready:
        """Rec-DAN's base model: the source's LSTMs applied to the target, with no alignment."""
        return replace(self, settings=replace(self.settings, adversarial_rate=0.0)).recdan()

    def _mf(self, domain: Domain, seed: int) -> PairModel:
        return mf(domain, self.settings.factors, self.settings.penalty, seed)

    def _source(self) -> Domain:
        if self.data.source is None:
            raise InputError("DANN and Rec-DAN transfer from a source domain: give one with --source.")
        return self.data.source

    def _batches(self, domain: Domain, negatives: int | None = None, weighted: bool = False) -> PairBatches:
        negatives = self.settings.negatives if negatives is None else negatives
        return PairBatches(domain, self.settings.batch_size, negatives, self.seed, weighted)

    def _alone(self, model: Model, weighted: bool = False) -> Ready:
        model.compile(self.settings.rate)
        return model, self._batches(self.data.train, weighted=weighted)

    def _adapted(self, source: PairModel, target: PairModel, target_negatives: int | None = None) -> Ready:
        settings, source_batches = self.settings, self._batches(self._source())
        source.compile(settings.rate)
        held_out = self.data.source_validation
        _fit(source, source_batches, "source", self._source(), held_out, settings, self.seed, settings.source_steps)
        model = TDAR(source, target, self.seed)
        model.compile(settings.rate, settings.rate, settings.classifier_rate, settings.adversarial_rate)
        return model, DomainBatches(source_batches, self._batches(self.data.train, target_negatives))


BASELINES: dict[str, Callable[[_Builder], Ready]] = {
    "itempop": _Builder.itempop,
    "mf": _Builder.mf,
    "neumf": _Builder.neumf,
    "conn": _Builder.conn,
    "dann": _Builder.dann,
    "recdan": _Builder.recdan,
    "lstm": _Builder.lstm,
    "wtcf": _Builder.wtcf,
}


def build_baseline(name: str, data: BaselineData, settings: BaselineSettings, seed: int = 0) -> Ready:
    """The compiled model and its batches. A cross-domain model's source side has already been trained."""
    if name not in BASELINES:
        raise InputError(f"There is no baseline named {name!r}. Choose from {', '.join(BASELINES)}.")
    return BASELINES[name](_Builder(data, settings, seed))


def fit_baseline(
    name: str,
    data: BaselineData,
    settings: BaselineSettings,
    seed: int = 0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Model:
    """The model at its best epoch on the validation rows."""
    model, batches = build_baseline(name, data, settings, seed)
    _fit(model, batches, name, data.train, data.validation, settings, seed, settings.max_steps, callbacks)
    return model


def _fit(
    model: Model,
    batches: BatchSource,
    name: str,
    train: Domain,
    held_out: Domain | None,
    settings: BaselineSettings,
    seed: int,
    max_steps: int | None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> None:
    fit_stage(
        model,
        batches,
        name=name,
        epochs=settings.epochs if model.trainable_weights else 1,
        validation=Validation(train, held_out, settings.validation_users, seed) if held_out else None,
        patience=settings.patience,
        monitor=settings.monitor.removeprefix("val_"),
        max_steps=max_steps,
        callbacks=callbacks,
    )
