"""Tuning, comparing, and the paper's experiments."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tdar_tf.cli import options
from tdar_tf.cli.output import say, show_table

if TYPE_CHECKING:
    from tdar_tf.study.compare import Findings

_NAMES = "default, tdar, tcf, tmn, wtcf, itempop, mf, neumf, conn, dann, recdan, lstm, alone, ease, text or als"
Models = Annotated[str | None, Option(metavar="NAME,...", help=f"Any of {_NAMES}.")]


@options.with_reading_options
def tune(
    target: options.Target,
    out: options.Out,
    source: options.Source = None,
    model: Annotated[str | None, Option(metavar="NAME", help=f"One of {_NAMES}.")] = None,
    minutes: Annotated[float | None, Option(min=0, metavar="N", help="Search at random for this long.")] = None,
    trials: Annotated[int | None, Option(min=1, metavar="N", help="Search at random for this many trials.")] = None,
    repeats: Annotated[int, Option(min=1, metavar="N", help="Seeds for each trial. The paper uses 5.")] = 1,
    items: options.Items = None,
    source_items: options.SourceItems = None,
    config: options.Config = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    vectors: options.Vectors = None,
    overwrite: options.Overwrite = False,
    *,
    reading: options.Reading,
) -> None:
    """Choose settings on the validation rows, and write a config for `train`.

    It follows the paper's protocol for TDAR, or for TCF without a source. With --minutes it tunes the default recipe.
    """
    given = locals()
    options.check_given(target, source, items, source_items)
    changes = options.changes_from(assignments, seed, vectors, reading=reading)
    from tdar_tf.study.tune import tune

    passed = ("out", "model", "minutes", "trials", "repeats", "items", "source_items", "config", "overwrite")
    tuned = tune(target, source, changes=changes, **{name: given[name] for name in passed})
    say(
        f"{tuned.title} reaches {tuned.metric.upper()} {tuned.score:.4f} on the validation rows, with:",
        *([f"  {name}={value}" for name, value in tuned.choices.items()] or ["  the settings as given"]),
        f"They are in {tuned.file}",
    )


@options.with_reading_options
def compare(
    target: options.Target,
    out: options.Out,
    source: Annotated[
        list[str] | None, Option(metavar="FILE...", help="Each file or quoted glob is one source; several are ranked.")
    ] = None,
    models: Models = None,
    repeats: Annotated[int, Option(min=1, metavar="N", help="Seeds for each model.")] = 3,
    trials: Annotated[int, Option(min=1, metavar="N", help="Settings that each model tries. 1 is untuned.")] = 1,
    items: options.Items = None,
    source_items: Annotated[
        list[str] | None, Option(metavar="FILE...", help="Titles and descriptions: a file or glob for each source.")
    ] = None,
    config: Annotated[str | None, Option(metavar="NAME|FILE", help="The split, and the paper's models.")] = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    vectors: options.Vectors = None,
    overwrite: options.Overwrite = False,
    *,
    reading: options.Reading,
) -> None:
    """Compare models over repeated seeds, with intervals and paired tests.

    With no --models, the default recipe, EASE, text neighbours and the paper's ten models run.
    """
    given = locals()
    options.check_given(target, source, items, source_items)
    changes = options.changes_from(assignments, seed, vectors, reading=reading)
    from tdar_tf.study.compare import compare

    passed = ("out", "models", "repeats", "trials", "items", "source_items", "config", "overwrite")
    _show(compare(target, _labelled(source or []), changes=changes, **{name: given[name] for name in passed}), out)


def reproduce(
    configs: Annotated[
        list[str], Argument(metavar="CONFIG...", help="movies-videos, movies-cds, movies-clothes, or files like them.")
    ],
    out: options.Out = Path("runs/reproduce"),
    source: Annotated[str | None, Option(metavar="FILE", help="A local file in place of the source.")] = None,
    target: Annotated[list[str] | None, Option(metavar="FILE...", help="A local target for each config.")] = None,
    models: Models = None,
    quick: Annotated[bool, Option("--quick", help="No tuning, one seed, a few epochs and short sweeps.")] = False,
    assignments: options.Set = None,
    seed: options.Seed = None,
    vectors: options.Vectors = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the paper's experiments, and draw its table and figures."""
    options.check_given(target, [source] if source else None)
    changes = options.changes_from(assignments, seed, vectors)
    from tdar_tf.study.reproduce import reproduce

    findings = reproduce(
        configs,
        out=out,
        source=source,
        targets=target or (),
        models=models,
        changes=changes,
        quick=quick,
        overwrite=overwrite,
    )
    _show(findings, out)


def _labelled(sources: Sequence[str]) -> dict[str, str]:
    """By the files' names, numbered if those are not enough."""
    names = [Path(source).name.split(".")[0] or "source" for source in sources]
    if len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names, 1)]
    return dict(zip(names, sources, strict=True))


def _show(findings: Findings, out: Path) -> None:
    """Where a table has a main figure, the others go without their intervals, to fit a terminal."""
    for table in findings.tables:
        rows = [
            [
                cell if isinstance(cell, str | float) or table.bars in (None, place) else cell.mean
                for place, cell in enumerate(row)
            ]
            for row in table.rows
        ]
        show_table(table.headers, rows)
        say("")
    say(findings.verdict, f"The report is {out / 'report.html'}")
