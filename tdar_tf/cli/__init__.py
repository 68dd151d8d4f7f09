"""The `tdar` command. Each command imports what it needs when it runs, so that help and mistakes answer at once."""

import gc
import io
import os
import sys

import typer

from tdar_tf.cli import answers, demo, runs, serving, study
from tdar_tf.cli.command import Command, guarded

app = typer.Typer(
    help="Recommendations for sparse catalogues, from review text and a denser domain.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)

for function in (
    demo.demo,
    runs.inspect,
    runs.train,
    runs.evaluate,
    answers.recommend,
    answers.similar,
    answers.bought_with,
    answers.audience,
    answers.score,
    answers.vectors,
    serving.export,
    serving.serve,
    serving.query,
    study.tune,
    study.compare,
    study.reproduce,
):
    app.command(cls=Command)(guarded(function))


def main() -> None:
    gc.set_threshold(100_000)  # Importing and tracing TensorFlow make millions of objects, and nearly all stay.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An id may hold what the terminal's encoding lacks.
    # Otherwise any command that touches TensorFlow reserves nearly all of every GPU.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    try:
        app(prog_name="tdar")
    finally:
        gc.freeze()  # Spares the exit a last collection, which walks all of TensorFlow.
