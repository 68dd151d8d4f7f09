"""A study's folder: its settings, its lock, and results that appear whole."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tdar_tf.config import Settings
from tdar_tf.digests import digest
from tdar_tf.errors import InputError
from tdar_tf.presets import changed, load_settings, only_read, read_yaml, upgraded
from tdar_tf.runs.claim import claim
from tdar_tf.text.pretrained import check_vectors

# Models can only be compared on the same rows.
_SHARED = {"seed", "repeats", "test_users", "target", "source", "split"}


def presets_for(
    config: str | Path | None, changes: Mapping[str, object], borrowed: Sequence[str] = ()
) -> dict[str, Settings]:
    """The settings of the paper's models, and of the default recipe on the same rows.

    `config` goes over the `paper` preset, and `changes` over both. With no config, the paper's models take the split
    and the vectors, and any `borrowed` setting, from the default recipe, so that nothing is downloaded unasked.
    """
    default = load_settings().model_dump()
    names = (
        name.split(".")
        for name in ("split.method", "text.vectors", "target.low_ratings", "source.low_ratings", *borrowed)
    )
    over = {f"{section}.{name}": default[section][name] for section, name in names}
    paper = changed(changed(load_settings("paper"), over if config is None else upgraded(read_yaml(config))), changes)
    if paper.recipe != "paper":
        raise InputError(
            "These settings are for the ranker, and would turn the paper's models into it. "
            "Set recipe=paper, or tune the ranker with --minutes."
        )
    ranker = load_settings(None, only_read("ranker", changes) | {"recipe": "ranker"})
    presets = {"paper": paper, "default": changed(ranker, paper.model_dump(include=_SHARED))}
    for settings in presets.values():
        check_vectors(settings.text.vectors)
    return presets


@contextmanager
def studying(out: Path, kind: str, subject: object, overwrite: bool) -> Iterator[Path]:
    """Gives a draft folder, whose files replace those in `out` if all goes well.

    A study of the same `subject` may go on in a finished folder, since it only adds to the stored results.
    """
    finished, draft = out / ".subject", out / ".draft"
    with claim(out, kind):
        if finished.exists() and finished.read_text() != digest(subject) and not overwrite:
            raise InputError(
                f"{out} holds a finished study of other data or settings. Name another folder, or add --overwrite."
            )
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        (draft / finished.name).write_text(digest(subject))
        for path in sorted(draft.iterdir(), reverse=True):
            path.replace(out / path.name)
        draft.rmdir()
        shutil.rmtree(out / "weights", ignore_errors=True)
