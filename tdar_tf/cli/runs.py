"""From files to a run, and its figures."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tdar_tf.cli import options
from tdar_tf.cli.output import say, show_json, show_table


@options.with_reading_options
def inspect(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Files, globs, or amazon:Category.")],
    items: options.Items = None,
    config: options.Config = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
    *,
    reading: options.Reading,
) -> None:
    """Show what is read from files, as `train` would read its target."""
    options.check_given(files, items)
    from tdar_tf.data.reading import read_domain
    from tdar_tf.presets import load_settings

    settings = load_settings(config, options.changes_from(assignments, reading=reading))
    _, summary = read_domain(files, settings.target, items, settings.seed)
    if as_json:
        show_json(summary.model_dump())
    else:
        say(*summary.lines())


@options.with_reading_options
def train(
    target: options.Target,
    out: options.Out,
    source: options.Source = None,
    items: options.Items = None,
    source_items: options.SourceItems = None,
    config: options.Config = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    vectors: options.Vectors = None,
    encoder: options.Encoder = None,
    overwrite: options.Overwrite = False,
    *,
    reading: options.Reading,
) -> None:
    """Train a model, measure it on held-out rows, and write a run.

    The reading options are the target's. The source takes the same ones as settings: --set source.encoding=cp1252.
    """
    options.check_given(target, source, items, source_items)
    changes = options.changes_from(assignments, seed, vectors, reading=reading)
    from tdar_tf.runs.train import train

    run = train(
        target,
        source,
        out=out,
        items=items,
        source_items=source_items,
        config=config,
        encoder=encoder,
        settings=changes,
        overwrite=overwrite,
    )
    say(*run.summary, f"The report is {out / 'report.html'}")


@options.with_reading_options
def evaluate(
    run: options.RunArgument,
    on: Annotated[
        list[str] | None, Option(metavar="FILE...", help="Measure the served model on the rows that came after it.")
    ] = None,
    against: Annotated[Path | None, Option(metavar="RUN", help="Test it against another run, on those rows.")] = None,
    as_json: options.Json = False,
    *,
    reading: options.Reading,
) -> None:
    """Measure a run beside the simple rules, on its test rows or on later ones.

    The files of --on are read as the run's target was, except where a reading option says otherwise.
    """
    options.check_given(on)
    given = {name: value for name, value in reading.items() if value is not None}
    figures = options.open_run(run).evaluate(on, against=options.open_run(against) if against else None, reading=given)
    if as_json:
        show_json(figures)
        return
    from tdar_tf.evaluation.metrics import CUTOFFS

    rule = {"model": figures["best_rule"], **figures["rules"][figures["best_rule"]]}
    names = {"f1": "F1", "ndcg": "NDCG", "precision": "Precision", "recall": "Recall"}
    rows = [
        [label, each["model"], *(each["metrics"][f"{name}@{k}"] for k in CUTOFFS)]
        for name, label in names.items()
        for each in filter(None, [figures, figures.get("against"), rule])
    ]
    show_table(["", "", *(f"@{k}" for k in CUTOFFS)], rows)
    say("", *figures["summary"])
