"""The default recipe's first stages, the same for either domain: word attention, then examples with their signals."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tdar_tf.cache import Stage
from tdar_tf.config import Settings
from tdar_tf.data.counts import padded
from tdar_tf.layers.attention import SharedQueryEncoder, WordAttention
from tdar_tf.layers.losses import InBatchSoftmax
from tdar_tf.layers.table import Table
from tdar_tf.models.tmn import TMN
from tdar_tf.recipes.trainer import Plan, Trained, Trainer
from tdar_tf.signals.evidence import Arrays, Lexicon, gather_evidence
from tdar_tf.signals.lists import Examples, joined, make_lists
from tdar_tf.signals.matrices import Dense, Sparse, entry_rows
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.scaling import measure_scaling, scaled
from tdar_tf.signals.wording import FIRST_ATTENTION, Wording
from tdar_tf.text.vocabulary import Vocabulary
from tdar_tf.training.batches import Batches
from tdar_tf.training.strategy import choose_strategy

logger = logging.getLogger(__name__)

TMN_PAIRS, TMN_RATE, TMN_TEMPERATURE = 8192, 0.007, 0.2
_SCALING_SAMPLE, _SCALED_AT_ONCE = 200_000, 512


def train_attention(
    name: str, rows: Rows, vocabulary: Vocabulary, settings: Settings, trainer: Trainer
) -> Trained | None:
    """TMN on a quarter of the pairs, read through the other pairs' words. None if there is nothing to learn from."""
    if not settings.signals.learn_attention:
        return None
    hidden = np.random.default_rng(trainer.seed).random(len(rows)) < min(0.25, TMN_PAIRS / len(rows))
    wording = Wording.of(rows.keep(~hidden), settings.text.max_words)
    users, items = rows.users[hidden], rows.items[hidden]
    worded = (np.diff(wording.users.indptr)[users] > 0) & (np.diff(wording.items.indptr)[items] > 0)
    if not worded.any():
        return None
    with choose_strategy().scope():
        attention = WordAttention(Table.of(vocabulary.vectors), Table.of(wording.keys))
        query = Table.of(FIRST_ATTENTION[None], trainable=True)

        def encoder(bags: Sparse, ids: NDArray[np.int32]) -> tuple[SharedQueryEncoder, NDArray[np.int32]]:
            used, places = np.unique(ids[worded], return_inverse=True)
            words, log_counts = _word_tables(bags[used])
            return SharedQueryEncoder(words, log_counts, query, attention), places.astype(np.int32)

        (user_encoder, users), (item_encoder, items) = encoder(wording.users, users), encoder(wording.items, items)
        model = TMN(user_encoder, item_encoder, InBatchSoftmax(TMN_TEMPERATURE))
    batches = Batches({"user": users, "items": items[:, None]}, settings.signals.batch_size, trainer.seed)
    brief = replace(trainer, plan=Plan(epochs=1, steps=settings.signals.steps))
    return brief.fit(name, model, batches, [vocabulary, settings.text, batches.batch_size], optimizer=TMN_RATE)


def attention_of(tmn: Trained | None) -> NDArray[np.float32]:
    return FIRST_ATTENTION if tmn is None else tmn.model.user_encoder.query.numpy()[0]


def _word_tables(bags: Sparse) -> tuple[Table, Table]:
    places = padded(entry_rows(bags), np.arange(bags.nnz), (bags.shape[0], int(np.diff(bags.indptr).max())))
    return Table.of(np.where(places >= 0, bags.indices[places], -1)), Table.of(np.log(bags.data[places]))


@dataclass(frozen=True)
class Prepared:
    """One domain's `tables` with their `scaling`, and its scaled lists for `training` and `validation`."""

    stage: Stage
    tables: Arrays
    training: Arrays
    validation: Arrays

    def fingerprint(self) -> str:
        return self.stage.key

    @classmethod
    def load(cls, stage: Stage) -> "Prepared":
        def read(name: str) -> Arrays:
            with np.load(stage.folder / f"{name}.npz") as stored:
                return dict(stored)

        return cls(stage, read("tables"), read("training"), read("validation"))


def prepare(
    folder: Path,
    rows: Rows,
    training: Iterator[Examples],
    validation: Examples | None,
    lexicon: Lexicon,
    settings: Settings,
    rng: np.random.Generator,
) -> None:
    """Writes what `Prepared.load` reads."""
    parts = []
    logger.info("Making examples from %s pairs", f"{len(rows):,}")
    for examples in training:
        tables = gather_evidence(examples.rows, lexicon, None if settings.signals.leave_out_review else rows)
        parts.append(make_lists(examples, tables, settings.repeats, rng))
    tables = gather_evidence(rows, lexicon)
    held_out = [] if validation is None else [make_lists(validation, tables, settings.repeats, rng)]

    stride = 1 + sum(np.count_nonzero(part["items"] >= 0) for part in parts) // _SCALING_SAMPLE
    sample = [part["signals"][part["items"] >= 0][::stride].copy() for part in parts]
    tables["scaling"] = measure_scaling(np.concatenate(sample))
    np.savez(folder / "tables.npz", allow_pickle=False, **tables)
    for part in (*parts, *held_out):
        part["signals"] = _scaled_halves(part["signals"], tables["scaling"])
    np.savez(folder / "training.npz", allow_pickle=False, **joined(parts))
    np.savez(folder / "validation.npz", allow_pickle=False, **joined(held_out))


def _scaled_halves(signals: Dense, scaling: Dense) -> NDArray[np.float16]:
    """A few lists at a time, since scaling makes several copies."""
    pieces = np.array_split(signals, 1 + len(signals) // _SCALED_AT_ONCE)
    return np.concatenate([scaled(piece, scaling).numpy().astype(np.float16) for piece in pieces])
