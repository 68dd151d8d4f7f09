"""What every command shares: lists of values, `--verbose`, and one plain message for whatever a user can mend."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tdar_tf.cli.messages import showing_progress
from tdar_tf.cli.output import printable
from tdar_tf.errors import InputError

Verbose = Annotated[bool, typer.Option("--verbose", help="Show TensorFlow's own messages, and tracebacks.")]

FULL_DISK = ("No space left on device", "Disk quota exceeded", "File too large")


class Command(TyperCommand):
    """Lets an option that can be repeated take several values at once, as in `--history A B` or `--target *.csv`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        needs_argument = any(each.param_type_name == "argument" and each.required for each in self.params)
        if needs_argument and args and args[0].startswith("-"):  # The argument is among the later words.
            return super().parse_args(ctx, args)
        repeatable = {name for each in self.params if each.multiple for name in each.opts}
        spread: list[str] = []
        for word in args:
            if len(spread) >= 2 and spread[-2] in repeatable and not word.startswith("-"):
                spread.append(spread[-2])
            spread.append(word)
        return super().parse_args(ctx, spread)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    def run(verbose: bool = False, **options: Any) -> None:
        try:
            with showing_progress(verbose):
                command(**options)
        except BrokenPipeError:  # A reader such as `head` has had enough, and typer ends quietly.
            raise
        except Exception as error:
            failure = _explain(error)
            if failure is None:
                raise
            if verbose:
                sys.excepthook(type(error), error, error.__traceback__)
            message, status = failure
            print("Error:", *map(printable, message.split("\n")), file=sys.stderr)
            raise typer.Exit(status) from None

    return with_options(run, command, {"verbose": Verbose}, default=False)


def with_options(
    wrapper: Callable[..., None],
    command: Callable[..., None],
    added: Mapping[str, object],
    default: object,
    without: str = "",
) -> Callable[..., None]:
    """Shows typer the `wrapper` as `command` with more options, given by their annotations."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.name != without]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, annotation in added.items()
    ]
    functools.update_wrapper(wrapper, command)
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def _explain(error: Exception) -> tuple[str, int] | None:
    if isinstance(error, InputError):
        return str(error), 2
    # TensorFlow and polars raise errors of their own for a full disk, with the system's words inside.
    if cause := next((cause for cause in FULL_DISK if cause in str(error)), None):
        advice = "Free some space there or in the cache (TDAR_CACHE), and give the same command again to resume."
        return f"The output could not be written: {cause}. Earlier results are whole. {advice}", 1
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}.", 2
    return None
