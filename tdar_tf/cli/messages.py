"""Standard error: the package's progress and warnings, without TensorFlow's noise."""

import faulthandler
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr

from tdar_tf.cli.output import printable


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + printable(record.getMessage())


@contextmanager
def showing_progress(verbose: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if not verbose:
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            stack.enter_context(_without_native_noise())
            # TensorFlow and absl install handlers of their own only if the root has none.
            errors = logging.StreamHandler()
            errors.setLevel(logging.ERROR)
            _set(stack, logging.getLogger(), "handlers", [errors])
        logger, handler = logging.getLogger("tdar_tf"), logging.StreamHandler()
        handler.setFormatter(_Plain())
        _set(stack, logger, "handlers", [handler])
        _set(stack, logger, "propagate", False)
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.DEBUG if verbose else logging.INFO)
        yield


def _set(stack: ExitStack, owner: object, name: str, value: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


@contextmanager
def _without_native_noise() -> Iterator[None]:
    """TensorFlow's C++ writes to descriptor 2 whatever its log level, so Python's messages move to a copy of it."""
    encoding = sys.stderr.encoding
    if sys.stderr is not sys.__stderr__:  # Whoever replaced it decides what is shown.
        yield
        return
    copy = os.dup(2)
    # It stays open: a library's log handler may hold it beyond this block.
    stream = os.fdopen(copy, "w", buffering=1, encoding=encoding, errors="backslashreplace", closefd=False)
    faulthandler.enable(stream)  # A native crash is still reported.
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    os.close(null)
    try:
        with redirect_stderr(stream):
            yield
    finally:
        os.dup2(copy, 2)
