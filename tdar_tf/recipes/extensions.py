"""The Python objects that a user adds to a recipe: callbacks, an interaction function and groups of signals."""

import copy
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdar_tf.errors import InputError

if TYPE_CHECKING:
    import keras

    from tdar_tf.ranker.context import Group

type Callbacks = Sequence[keras.callbacks.Callback] | Callable[[str], Sequence[keras.callbacks.Callback]]


@dataclass(frozen=True)
class Extensions:
    """Callbacks, as a list or as a function of the stage's name, a layer `f(user, items) -> scores`, and groups."""

    callbacks: Callbacks = ()
    interaction: keras.layers.Layer | None = None
    signals: Mapping[str, Group] = field(default_factory=dict)
    label: str = ""  # Starts the stages' names, to tell apart the fits of one run.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def given(self) -> bool:
        return bool(self.callbacks or self.signals) or self.interaction is not None

    def fingerprint(self) -> str:
        """Nothing shows whether a Python object would act as it did in an earlier call, so it never matches one."""
        return self.token if self.given else ""

    def custom_objects(self) -> dict[str, type]:
        """What opening the run needs, if the layer's class is not registered in Keras."""
        return {} if self.interaction is None else {type(self.interaction).__name__: type(self.interaction)}

    def fresh_callbacks(self, stage: str, validated: bool) -> list[Any]:
        """Callbacks that have seen no other stage. One that watches validation sits out a stage that has none."""
        name = f"{self.label}/{stage}" if self.label else stage
        fresh = self.callbacks(name) if callable(self.callbacks) else [_copy(each, name) for each in self.callbacks]
        return [each for each in fresh if validated or not str(getattr(each, "monitor", "")).startswith("val_")]

    def fresh_interaction(self, seed: int) -> Any:
        """An untrained layer like the user's, or None."""
        if self.interaction is None:
            return None
        import keras

        keras.utils.set_random_seed(seed)  # The layer's initializers draw their seeds from the global state.
        try:
            return type(self.interaction).from_config(self.interaction.get_config())
        except (AttributeError, NotImplementedError, TypeError) as error:
            raise InputError(f"The interaction function must be a Keras layer with `get_config`: {error}") from error


def _copy(callback: Any, stage: str) -> Any:
    """A shallow copy: its counters and best value start afresh, and it still records into the user's own lists."""
    import keras

    fresh = copy.copy(callback)
    # Left alone, each stage would overwrite the last one's files, or restore another model's backup.
    for kind, attribute in ((keras.callbacks.ModelCheckpoint, "filepath"), (keras.callbacks.CSVLogger, "filename")):
        if isinstance(fresh, kind):
            path = Path(getattr(fresh, attribute))
            setattr(fresh, attribute, str(path.with_name(f"{stage.replace('/', '-')}-{path.name}")))
    if isinstance(fresh, keras.callbacks.TensorBoard):
        fresh.log_dir = str(Path(fresh.log_dir, stage))
    if isinstance(fresh, keras.callbacks.BackupAndRestore):
        return type(fresh)(str(Path(fresh.backup_dir, stage)), fresh.save_freq, fresh.double_checkpoint)
    return fresh
