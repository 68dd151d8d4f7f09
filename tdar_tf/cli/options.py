"""Options that several commands share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tdar_tf.cli.command import with_options
from tdar_tf.data.files import check_files, existing_file

if TYPE_CHECKING:
    from tdar_tf.runs.run import Run

RunArgument = Annotated[Path, Argument(metavar="RUN", help="The folder that `tdar train` wrote.")]

Target = Annotated[list[str], Option(metavar="FILE...", help="Reviews or orders of the catalogue to recommend from.")]
Source = Annotated[list[str] | None, Option(metavar="FILE...", help="Reviews of a denser domain to learn from.")]
Items = Annotated[list[str] | None, Option(metavar="FILE...", help="The target's titles, descriptions and attributes.")]
SourceItems = Annotated[list[str] | None, Option(metavar="FILE...", help="The source's titles and descriptions.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to write. Unfinished work in it is resumed.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace finished results, once the new ones are whole.")]

Config = Annotated[str | None, Option(metavar="NAME|FILE", help="A preset, such as `paper`, or a YAML file.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE...", help="Change single settings.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of the split and of training.")]
Vectors = Annotated[
    str | None, Option(metavar="learned|FILE|NAME", help="Word vectors: learned, a file, or a gensim name.")
]
Encoder = Annotated[
    str | None, Option(metavar="NAME|DIR|none", help="The encoder of titles: a Hugging Face name, a folder, or none.")
]

Reading = Mapping[str, object]
_READING: dict[str, tuple[object, str, str]] = {
    "user_column": (str | None, "NAME", "The column of user ids: its name, or its position from 1."),
    "item_column": (str | None, "NAME", "The column of item ids."),
    "text_column": (str | None, "NAME", "The column of review text."),
    "rating_column": (str | None, "NAME", "The column of ratings."),
    "time_column": (str | None, "NAME", "The column of dates."),
    "quantity_column": (str | None, "NAME", "The column of quantities, where a return is negative."),
    "event_column": (str | None, "NAME", "The column that tells purchases from views and refunds."),
    "events": (str | None, "KIND=MEANING,...", "Unusual kinds of event: like, view, refund, dislike or ignore."),
    "encoding": (str | None, "NAME", "The encoding of text files that are not UTF-8."),
    "date_order": (str | None, "ORDER", "How to read 01/02/24: day-first, month-first or year-first."),
    "min_rating": (float | None, "N", "A rating below this is seen but not liked. By default, 1 and 2 of 5 are."),
}

Json = Annotated[bool, Option("--json", help="Print JSON.")]

History = Annotated[
    list[str] | None, Option(metavar="ID...", help="Items that a visitor liked, or a user's fresh ones, newest first.")
]
Text = Annotated[str, Option(metavar="WORDS", help="Free text that says what is wanted.", show_default=False)]
Allow = Annotated[list[str] | None, Option(metavar="ID...", help="Choose only among these items.")]
Deny = Annotated[list[str] | None, Option(metavar="ID...", help="Leave out these items.")]
IncludeSeen = Annotated[bool, Option("--include-seen", help="Let items that the user already liked come back.")]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the target's reading options, and passes them to `command` as `reading`."""

    def run(**given: object) -> None:
        reading = {name: given.pop(name) for name in _READING}
        command(**given, reading=reading)

    added = {name: Annotated[kind, Option(metavar=shown, help=text)] for name, (kind, shown, text) in _READING.items()}
    return with_options(run, command, added, default=None, without="reading")


def check_given(*data: Sequence[str] | None) -> None:
    """Refuses a missing file before the slower imports."""
    for files in data:
        check_files(files)


def open_run(folder: Path) -> Run:
    """Refuses a missing or damaged run before the slower imports."""
    from tdar_tf.runs.run_folder import RunFolder

    stored = RunFolder.open(folder)
    from tdar_tf.runs.run import Run

    return Run(stored, {})


def changes_from(
    assignments: Sequence[str] | None,
    seed: int | None = None,
    vectors: str | None = None,
    reading: Reading | None = None,
) -> dict[str, object]:
    """`--set`, and the options that are short for a setting. `reading` holds the target's reading options."""
    from tdar_tf.presets import parse_changes

    named: dict[str, object] = {"seed": seed, "text.vectors": vectors}
    named |= {f"target.{name}": value for name, value in (reading or {}).items()}
    return parse_changes(assignments or []) | {key: value for key, value in named.items() if value is not None}


def ids_in(file: Path) -> list[str]:
    path = existing_file(file)
    from tdar_tf.data.writing import read_ids

    return read_ids(path)
