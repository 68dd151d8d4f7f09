"""What lets a model's parts be saved to and loaded from `.keras`."""

import inspect
from typing import Any, Self

import keras
import numpy as np

serializable = keras.saving.register_keras_serializable("tdar_tf")


class Configured:
    """Takes its config from the constructor's arguments, each kept in an attribute of the same name."""

    def get_config(self) -> dict[str, Any]:
        arguments = list(inspect.signature(type(self).__init__).parameters.values())[1:]
        names = [each.name for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        # Keras serializes the values. Doing it here too would hide from it which parts are shared.
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        stored = {name: value for name, value in config.items() if isinstance(value, dict)}
        return cls(**config | {name: keras.saving.deserialize_keras_object(value) for name, value in stored.items()})


class Part(Configured, keras.layers.Layer):
    """A layer that creates its weights in its constructor."""

    def __init__(self) -> None:
        super().__init__()
        self.built = True


def seeds(seed: int, count: int) -> list[int]:
    """Independent seeds, so that two tables of one shape do not start equal."""
    return [int(value) for value in np.random.default_rng(seed).integers(1, 2**31, count)]
