"""From review files to a finished run. Everything that can be wrong with the input shows before TensorFlow loads."""

import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from tdar_tf.cache import Workspace
from tdar_tf.data.files import Data, check_files
from tdar_tf.errors import InputError
from tdar_tf.presets import load_settings
from tdar_tf.recipes.extensions import Callbacks, Extensions
from tdar_tf.runs import run_folder
from tdar_tf.runs.inputs import read_inputs
from tdar_tf.runs.run import Run, load
from tdar_tf.text.pretrained import check_vectors
from tdar_tf.training.cluster import is_chief

if TYPE_CHECKING:
    import keras

    from tdar_tf.ranker.context import Group


def train(
    target: Data,
    source: Data | None = None,
    *,
    out: str | Path,
    items: Data | None = None,
    source_items: Data | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int | None = None,
    vectors: str | Path | None = None,
    encoder: str | Path | None = None,
    callbacks: Callbacks = (),
    signals: Mapping[str, Group] | None = None,
    interaction: keras.layers.Layer | None = None,
    overwrite: bool = False,
) -> Run:
    """Selects a model on validation rows, measures it on test rows, refits it for serving, and writes the run.

        run = tdar.train(target="shop.csv", source="films.json.gz", out="runs/shop")
        print(*run.summary, sep="\\n")

    Args:
        target, source: files, globs or frames of reviews: the catalogue to recommend from, and a denser one.
        out: the run's folder. If an earlier call left it unfinished, training resumes.
        items, source_items: the titles, descriptions and attributes of the target's items, and of the source's.
        config: a preset's name or a YAML file.
        settings: single changes, such as `{"training.epochs": 20}`.
        seed, vectors, encoder: short for `seed`, `text.vectors` and `ranker.encoder`.
        callbacks: Keras callbacks, copied for each stage, or a function that makes them from the stage's name.
        signals: groups of signals of your own for the ranker, by name.
        interaction: for the paper's recipe, which it chooses: a Keras layer that takes a user `[B, D]` and
            items `[B, C, D]`, and gives scores `[B, C]`.
        overwrite: replace a finished run in `out`. It stays whole until the new one is.
    """
    out = Path(out)
    named = {"seed": seed, "text.vectors": vectors, "ranker.encoder": encoder, "recipe": interaction and "paper"}
    resolved = load_settings(
        config, {**(settings or {}), **{key: each for key, each in named.items() if each is not None}}
    )
    if signals and resolved.recipe != "ranker":
        raise InputError("Only the ranker reads `signals`, and this call runs the paper's recipe.")
    for data in (target, source, items, source_items):
        check_files(data)
    check_vectors(resolved.text.vectors)
    run_folder.check_writable(out, overwrite)
    extensions = Extensions(callbacks, interaction, signals or {})

    with tempfile.TemporaryDirectory() as scratch:
        inputs = read_inputs(target, source, items, resolved, Workspace(Path(scratch)), source_items=source_items)

        with run_folder.writing(out, overwrite) if is_chief() else nullcontext() as draft:
            from tdar_tf.runs.fits import Fitter
            from tdar_tf.runs.results import measure, write_results
            from tdar_tf.training.strategy import barrier

            work = out / run_folder.UNFINISHED
            workspace = Workspace(work, logs=draft / "logs") if draft else Workspace(work, scratch=Path(scratch))
            fitter = Fitter(inputs, resolved, extensions, workspace)
            selection = fitter.select()
            choices, measured = selection.selected.choices, draft and measure(draft, inputs, resolved, selection)
            del selection  # A large shop has room for one model at a time.
            refitted = fitter.refit(choices) if resolved.refit else None
            barrier()  # Finishing deletes the stages, so the other workers must be done with them.
            if draft and measured:
                write_results(draft, out, inputs, resolved, measured, refitted)
    barrier()
    return load(out, extensions.custom_objects())
