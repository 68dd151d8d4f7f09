"""Runs one `tdar` command again and again, killing it once in each stage and once in the report, until it succeeds.

Usage: killing.py MARKS RUN ARGUMENT... Each attempt is a fork, which spares it TensorFlow's import.
"""

import hashlib
import os
import signal
import sys
from pathlib import Path

import tensorflow  # noqa: F401

from tdar_tf.cli import app
from tdar_tf.runs.run_folder import RunFolder

marks, run, *arguments = sys.argv[1:]


def dying_once(function):
    def call(path, *others):
        mark = Path(marks) / f"{path.name}.{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return function(path, *others)

    return call


def attempt():
    # Imported only now, because polars starts threads that a fork would lose.
    from tdar_tf import cache
    from tdar_tf.runs import results
    from tdar_tf.training import fitting

    cache.rename_whole = dying_once(cache.rename_whole)
    results.write_report = dying_once(results.write_report)
    fitting.BACKUP_SECONDS = 0
    app(arguments)


earlier = RunFolder.open(Path(run))
while child := os.fork():
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
    assert RunFolder.open(Path(run)) == earlier
attempt()
