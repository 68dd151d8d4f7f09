"""From files to a run, and its figures."""

from typing import Annotated

from typer import Argument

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
        settings=changes,
        overwrite=overwrite,
    )
    say(*run.summary, f"The report is {out / 'report.html'}")


def evaluate(run: options.RunArgument, as_json: options.Json = False) -> None:
    """Rank the whole catalogue for the test users, beside popularity."""
    opened = options.open_run(run)
    from tdar_tf.evaluation.metrics import CUTOFFS
    from tdar_tf.runs.figures import setup_lines

    figures = opened.evaluate()
    if as_json:
        show_json(figures)
        return
    names = {"f1": "F1", "ndcg": "NDCG", "precision": "Precision", "recall": "Recall"}
    rows = [
        [label, who, *(metrics[f"{name}@{k}"] for k in CUTOFFS)]
        for name, label in names.items()
        for who, metrics in (("model", figures["metrics"]), ("popularity", figures["popularity"]["metrics"]))
    ]
    show_table(["", "", *(f"@{k}" for k in CUTOFFS)], rows)
    say("", figures["note"], *setup_lines(figures))
