"""A run's model as a folder of arrays and JSON: no pickle and no graph, so that opening it executes nothing."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tdar_tf.layers.interactions  # noqa: F401 (registers the package's own interaction functions)
from tdar_tf.errors import InputError
from tdar_tf.ranker.scorer import RankerScorer
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.runs import migration

CustomObjects = Mapping[str, type]


def save_model(recommender: Recommender, folder: Path) -> None:
    recommender.catalogue.save(folder / "catalogue")
    _save_scorer(recommender.scorer, folder / "scorer")


def load_model(folder: Path, repeats: bool, custom_objects: CustomObjects) -> Recommender:
    scorer = _load_scorer(folder / "scorer", custom_objects)
    return Recommender(scorer, Catalogue.load(folder / "catalogue"), repeats=repeats)


def _save_scorer(scorer: Any, folder: Path) -> None:
    scorer.save(folder)
    if (layer := getattr(scorer, "interaction", None)) is not None:
        described = {
            "class": keras.saving.get_registered_name(type(layer)),
            "config": keras.saving.serialize_keras_object(layer.get_config()),
            "width": scorer.users.shape[-1],
        }
        (folder / "interaction.json").write_text(json.dumps(described))
        np.savez(folder / "interaction.npz", *layer.get_weights())


def _load_scorer(folder: Path, custom_objects: CustomObjects) -> Scorer:
    if (folder / RankerScorer.file).exists():
        return RankerScorer.load(folder)
    if (folder / migration.TABLES).exists():
        return migration.load_format_1(folder)
    has_layer = (folder / "interaction.json").exists()
    return EmbeddingScorer.load(folder, _load_interaction(folder, custom_objects) if has_layer else None)


def _load_interaction(folder: Path, custom_objects: CustomObjects) -> Any:
    """The class comes only from those that the caller has registered or passed: the file can import nothing."""
    described = json.loads((folder / "interaction.json").read_bytes())
    name, width = described["class"], described["width"]
    kind = keras.saving.get_registered_object(name, dict(custom_objects))
    if keras.layers.Layer not in getattr(kind, "__mro__", ()):
        raise InputError(
            f"This run scores with a layer of your own, {name!r}. Open it in Python, with that class registered in"
            f" Keras or passed as tdar.load(folder, custom_objects={{{name!r}: TheClass}}). Its export needs neither."
        )
    with keras.saving.custom_object_scope(dict(custom_objects)):
        layer = kind.from_config(described["config"])
    layer(tf.zeros([1, width]), tf.zeros([1, 1, width]))
    with np.load(folder / "interaction.npz") as weights:
        layer.set_weights(list(weights.values()))
    return layer
