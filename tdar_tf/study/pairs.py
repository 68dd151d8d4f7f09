"""The configs of `reproduce`: a source, a target, and how the paper filters them."""

from pathlib import Path
from typing import Any

from pydantic import Field

from tdar_tf.config import Section
from tdar_tf.errors import InputError
from tdar_tf.presets import read_yaml, validated


class DataSet(Section):
    """`published` holds table 1's interactions, users and items."""

    name: str = Field(pattern=r"^\w[\w -]*$")
    file: str
    published: tuple[int, int, int] | None = None


class Pair(Section):
    """`settings` are changes to the `paper` preset, as `--set` takes them."""

    source: DataSet
    target: DataSet
    settings: dict[str, Any] = Field(default_factory=dict)


def read_pair(config: str | Path) -> Pair:
    values = read_yaml(config)
    if not {"source", "target"} <= set(values):
        raise InputError(f"{config} names no pair of data sets. Try movies-videos, movies-cds or movies-clothes.")
    return validated(Pair, values)
