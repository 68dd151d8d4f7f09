"""Asking a run's served model."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from tdar_tf.cli import options
from tdar_tf.cli.command import with_options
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
Basket = Annotated[list[str] | None, Option(metavar="ID...", help="The items that the list should be bought with.")]
Viewer = Annotated[
    str, Option(metavar="ID", help="Leave out what this user has, as `recommend` does.", show_default=False)
]
Where = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE...", help="Only items with these attributes. Repeat a name to allow several values."),
]
Seen = Annotated[
    Literal["exclude", "include", "only"] | None,
    Option(
        metavar="exclude|include|only", help="What to do with items that the user liked. `only` is for buying again."
    ),
]
Cap = Annotated[str | None, Option(metavar="NAME=N", help="At most N items with the same value of this attribute.")]
Variety = Annotated[float | None, Option(metavar="0..1", help="How hard to avoid items that are like one another.")]
IdsFile = Annotated[Path | None, Option(metavar="FILE", help="The same, with one id a line.")]

_FILTERS: dict[str, object] = {
    "allow": options.Allow,
    "allow_file": IdsFile,
    "deny": options.Deny,
    "deny_file": IdsFile,
    "where": Where,
    "seen": Seen,
    "cap": Cap,
    "variety": Variety,
}


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the options that every list takes, and passes them to `command` as `filters`."""

    def run(**given: Any) -> None:
        rules = slot_rules(*(given.pop(name) for name in ("where", "seen", "cap", "variety")))
        lists = {name: _listed(given.pop(name), given.pop(f"{name}_file")) for name in ("allow", "deny")}
        command(**given, filters=rules | lists)

    return with_options(run, command, _FILTERS, default=None, without="filters")


def slot_rules(where: list[str] | None, seen: str | None, cap: str | None, variety: float | None) -> dict[str, Any]:
    """These options as Python's arguments."""
    values: dict[str, list[str]] = {}
    for name, equals, value in (condition.partition("=") for condition in where or []):
        if not equals:
            raise InputError(f"--where expects NAME=VALUE, such as brand=Acme, and got {name!r}.")
        values.setdefault(name, []).append(value)
    capped, _, most = (cap or "").rpartition("=")
    if cap is not None and not (capped and most.isdecimal()):
        raise InputError(f"--cap expects NAME=N, such as brand=2, and got {cap!r}.")
    return {"where": values, "seen": seen, "cap": {capped: int(most)} if cap else None, "variety": variety or 0}


@with_filters
def recommend(
    run: options.RunArgument,
    user: User = None,
    users: Users = None,
    everyone: Annotated[bool, Option("--all", help="Every known user.")] = False,
    stranger: Annotated[bool, Option("--stranger", help="Someone of whom nothing is known: what sells now.")] = False,
    history: options.History = None,
    text: options.Text = "",
    k: K = 10,
    include_seen: options.IncludeSeen = False,
    out: Out = None,
    details: Details = False,
    *,
    filters: dict[str, Any],
) -> None:
    """Recommend items to known users, a visitor or a stranger, and say why."""
    if stranger == bool(user or users or everyone or history or text):
        raise InputError("Say for whom: --user, --users, --all, --history or --text, or else --stranger.")
    user_ids = _listed(user, users, everyone)
    opened = _open(run, out, k)
    lists = opened.recommend(
        opened.served.catalogue.user_ids if everyone else user_ids and list(dict.fromkeys(user_ids)),
        k,
        history=history,
        text=text,
        include_seen=include_seen,
        reasons=details or out is None,
        **filters,
    )
    _deliver_lists(lists if out else _with_reasons_in_words(lists, opened), out, details, expects_fallback=stranger)


@with_filters
def similar(
    run: options.RunArgument,
    item: Item = None,
    items: Items = None,
    everything: Annotated[bool, Option("--all", help="Every item.")] = False,
    user: Viewer = "",
    k: K = 10,
    out: Out = None,
    details: Details = False,
    *,
    filters: dict[str, Any],
) -> None:
    """List the items most like given ones."""
    item_ids = _listed(item, items, everything)
    if item_ids is None and not everything:
        raise InputError("Say for which items: --item, --items or --all.")
    opened = _open(run, out, k)
    queries = opened.served.catalogue.item_ids if item_ids is None else list(dict.fromkeys(item_ids))
    _deliver_lists(opened.similar(queries, k, user=user, **filters), out, details)


@with_filters
def bought_with(
    run: options.RunArgument,
    basket: Basket = None,
    everything: Annotated[bool, Option("--all", help="Every item, each as a basket of its own.")] = False,
    user: Viewer = "",
    k: K = 10,
    out: Out = None,
    details: Details = False,
    *,
    filters: dict[str, Any],
) -> None:
    """List the items that are bought with a basket."""
    if _listed(basket, None, everything) is None and not everything:
        raise InputError("Say what is in the basket: --basket or --all.")
    opened = _open(run, out, k)
    baskets = {" ".join(basket): basket} if basket else {item: [item] for item in opened.served.catalogue.item_ids}
    _deliver_lists(opened.bought_with(baskets, k, user=user, **filters), out, details)


def audience(run: options.RunArgument, item: Item = None, items: Items = None, k: K = 50, out: Out = None) -> None:
    """List the users most likely to want given items."""
    item_ids = _listed(item, items)
    if item_ids is None:
        raise InputError("Say for which items: --item or --items.")
    _deliver(_open(run, out).audience(item_ids, k), out)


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


def _open(run: Path, out: Path | None, k: int = 1) -> Run:
    """Checks what else can be checked before the model loads."""
    opened = options.open_run(run)
    from tdar_tf.data.writing import check_output
    from tdar_tf.retrieval.contract import check_k

    check_k(k)
    if out is not None:
        check_output(out)
    return opened


def _with_reasons_in_words(lists: pl.DataFrame, run: Run) -> pl.DataFrame:
    """`because` as a person would say it: "bestseller", "had before", or the history item with its title."""
    import polars as pl

    catalogue, because = run.served.catalogue, pl.col("because")
    title = because.replace_strict(catalogue.item_ids, catalogue.titles, default="")
    other = pl.when(because == pl.col("item_id")).then(pl.lit("had before")).otherwise(because + " " + title)
    reason = pl.when("bestseller").then(pl.lit("bestseller")).otherwise(other.str.strip_chars_end())
    return lists.with_columns(because=reason).drop("bestseller")


def _deliver_lists(lists: pl.DataFrame, out: Path | None, details: bool, expects_fallback: bool = False) -> None:
    if lists.is_empty():
        logger.warning("No item is left that fits the request.")
    if not expects_fallback and (unknown := len(lists.filter("fallback", rank=1))):
        logger.warning("Bestsellers fill %s of the lists, since nothing that was given for them is known.", unknown)
    _deliver(lists if details or out is None else lists[:, :4], out)


def _deliver(frame: pl.DataFrame, out: Path | None) -> None:
    from tdar_tf.data.writing import write_frame

    if out is None:
        show_frame(frame)
    else:
        write_frame(frame, out)
        logger.info("Wrote %s rows to %s", f"{len(frame):,}", out)
