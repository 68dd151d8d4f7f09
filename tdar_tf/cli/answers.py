"""Asking a run's served model."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from tdar_tf.cli import options
from tdar_tf.cli.output import show_frame
from tdar_tf.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from tdar_tf.runs.run import Run

logger = logging.getLogger(__name__)

User = Annotated[list[str] | None, Option(metavar="ID...", help="Users, by id.")]
Users = Annotated[Path | None, Option(metavar="FILE", help="A file with one user id a line.")]
Item = Annotated[list[str] | None, Option(metavar="ID...", help="Items, by id.")]
Items = Annotated[Path | None, Option(metavar="FILE", help="A file with one item id a line.")]
K = Annotated[int, Option("-k", metavar="N", help="The length of each list.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write a .csv, .parquet, .jsonl or .xlsx file, not a table.")]
Details = Annotated[bool, Option("--details", help="Keep in --out the columns that the table shows after `score`.")]


def recommend(
    run: options.RunArgument,
    user: User = None,
    users: Users = None,
    everyone: Annotated[bool, Option("--all", help="Every known user.")] = False,
    history: options.History = None,
    text: options.Text = "",
    k: K = 10,
    allow: options.Allow = None,
    allow_file: Annotated[Path | None, Option(metavar="FILE", help="The same, with one id a line.")] = None,
    deny: options.Deny = None,
    deny_file: Annotated[Path | None, Option(metavar="FILE", help="The same, with one id a line.")] = None,
    include_seen: options.IncludeSeen = False,
    out: Out = None,
    details: Details = False,
) -> None:
    """Recommend items to known users or to a visitor, and say why."""
    if not (user or users or everyone or history or text):
        raise InputError("Say for whom: --user, --users, --all, --history or --text.")
    user_ids, allowed, denied = _listed(user, users, everyone), _listed(allow, allow_file), _listed(deny, deny_file)
    opened = _open(run, out, k)
    lists = opened.recommend(
        opened.served.catalogue.user_ids if everyone else user_ids and list(dict.fromkeys(user_ids)),
        k,
        history=history,
        text=text,
        allow=allowed,
        deny=denied,
        include_seen=include_seen,
        reasons=details or out is None,
    )
    _deliver_lists(lists, out, details)


def similar(
    run: options.RunArgument,
    item: Item = None,
    items: Items = None,
    everything: Annotated[bool, Option("--all", help="Every item.")] = False,
    k: K = 10,
    out: Out = None,
    details: Details = False,
) -> None:
    """List the items most like given ones."""
    item_ids = _listed(item, items, everything)
    if item_ids is None and not everything:
        raise InputError("Say for which items: --item, --items or --all.")
    opened = _open(run, out, k)
    queries = opened.served.catalogue.item_ids if item_ids is None else list(dict.fromkeys(item_ids))
    _deliver_lists(opened.similar(queries, k), out, details)


def score(
    run: options.RunArgument,
    user: User = None,
    users: Users = None,
    item: Item = None,
    items: Items = None,
    out: Out = None,
) -> None:
    """Score given pairs of a user and an item.

    The first user goes with the first item, and so on. A single user goes with every item.
    """
    user_ids, item_ids = _listed(user, users), _listed(item, items)
    if user_ids is None or item_ids is None:
        raise InputError("Give the pairs' users with --user or --users, and their items with --item or --items.")
    opened = _open(run, out)
    _deliver(opened.score(user_ids * len(item_ids) if len(user_ids) == 1 else user_ids, item_ids), out)


def vectors(
    run: options.RunArgument,
    kind: Annotated[Literal["users", "items"], Argument(metavar="users|items", help="Whose vectors.")],
    chosen: Annotated[list[str] | None, Option("--id", metavar="ID...", help="Only these, not all.")] = None,
    out: Out = None,
) -> None:
    """Give user or item vectors, for an outside vector store."""
    opened = _open(run, out)
    _deliver(opened.user_vectors(chosen) if kind == "users" else opened.item_vectors(chosen), out)


def _listed(ids: list[str] | None, file: Path | None, everything: bool = False) -> list[str] | None:
    if everything and (ids or file):
        raise InputError("Give either --all or ids, not both.")
    return ids if file is None else [*(ids or []), *options.ids_in(file)]


def _open(run: Path, out: Path | None, k: int = 1) -> "Run":
    """Checks what else can be checked before the model loads."""
    opened = options.open_run(run)
    from tdar_tf.data.writing import check_output
    from tdar_tf.retrieval.contract import check_k

    check_k(k)
    if out is not None:
        check_output(out)
    return opened


def _deliver_lists(lists: "pl.DataFrame", out: Path | None, details: bool) -> None:
    if unknown := len(lists.filter("fallback", rank=1)):
        logger.warning("Popular items fill %s of the lists, since nothing that was given for them is known.", unknown)
    _deliver(lists if details or out is None else lists[:, :4], out)


def _deliver(frame: "pl.DataFrame", out: Path | None) -> None:
    from tdar_tf.data.writing import write_frame

    if out is None:
        show_frame(frame)
    else:
        write_frame(frame, out)
        logger.info("Wrote %s rows to %s", f"{len(frame):,}", out)
