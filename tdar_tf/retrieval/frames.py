"""Answers as polars frames, for any number of rows, through the signatures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tdar_tf.errors import InputError
from tdar_tf.retrieval import contract
from tdar_tf.retrieval.catalogue import NEW
from tdar_tf.retrieval.contract import checked_ids, checked_text

if TYPE_CHECKING:
    from tdar_tf.retrieval.recommender import Recommender

Ids = Sequence[str] | pl.Series
Lists = Ids | Sequence[Ids] | Mapping[str, Ids]
"""One list for every row of a batch, a list for each row in turn, or lists by the rows' ids."""


class Filters(TypedDict, total=False):
    """What any list takes.

    Attributes:
        allow, deny: the only items to choose among, and items to leave out.
        where: the value, or values, that an item must have: `{"brand": ["Acme", "Zenith"], "new": True}`.
        seen: whether items that the user liked are left out, let in, or all that is wanted.
        cap: an attribute, and how many items may share one of its values: `{"brand": 2}`.
        variety: from 0 to 1, how hard to avoid items that are like one another.
    """

    allow: Lists | None
    deny: Lists | None
    where: Mapping[str, object] | None
    seen: Literal["exclude", "include", "only"] | None
    cap: Mapping[str, int] | None
    variety: float


def recommend(
    recommender: Recommender,
    users: Ids | None = None,
    *,
    k: int = contract.DEFAULT_K,
    history: Lists | None = None,
    text: str = "",
    include_seen: bool = False,
    reasons: bool = False,
    **filters: Unpack[Filters],
) -> pl.DataFrame:
    """`user_id, rank, item_id, score, fallback`, any `title`, and for `reasons` the `words, because, bestseller`.

    With no `users`, it answers one visitor, or each id that `history` has a list for.
    """
    if users is None:
        users = list(history) if isinstance(history, Mapping) else [""]
    user_ids = checked_ids(users, "users")
    person = {"user_id": user_ids, "history": _joined(history, "history", user_ids), "text": checked_text(text)}
    if include_seen:
        if filters.get("seen") not in (None, "include"):
            raise InputError("Give either include_seen or seen, not both.")
        filters["seen"] = "include"
    lists = _lists(recommender, user_ids, k, person, filters).rename({"query_id": "user_id"})
    rows = lists.drop_in_place("row").to_numpy()
    if not reasons:
        return lists
    people = {name: values if isinstance(values, str) else values[rows] for name, values in person.items()}
    why = _call(recommender, "explain", item_id=lists["item_id"].to_numpy(), **people)
    words = _strings(why["words"]).reshape((len(lists), contract.REASON_WORDS)).arr.to_list()
    words = words.list.filter(pl.element() != "")
    return lists.with_columns(words=words, because=_strings(why["because"]), bestseller=why["bestseller"])


def similar(
    recommender: Recommender, items: Ids, k: int = contract.DEFAULT_K, *, user: str = "", **filters: Unpack[Filters]
) -> pl.DataFrame:
    """`query_id, rank, item_id, score, fallback`, then `title` if there are any."""
    item_ids = checked_ids(items, "items")
    like = np.where(item_ids == "", contract.SEPARATOR, item_ids)
    return _lists(recommender, item_ids, k, {"like": like, "user_id": checked_ids([user], "user")[0]}, filters).drop(
        "row"
    )


def bought_with(
    recommender: Recommender,
    basket: Ids | Mapping[str, Ids],
    k: int = contract.DEFAULT_K,
    *,
    user: str = "",
    **filters: Unpack[Filters],
) -> pl.DataFrame:
    """The columns of `similar`, for one basket or for several under names of your own."""
    names = checked_ids(list(basket) if isinstance(basket, Mapping) else [""], "basket")
    inputs = {"basket": _joined(basket, "basket", names), "user_id": checked_ids([user], "user")[0]}
    return _lists(recommender, names, k, inputs, filters).drop("row")


def audience(recommender: Recommender, items: Ids, k: int) -> pl.DataFrame:
    """`item_id, rank, user_id, score`: the `k` users most likely to want each item."""
    from tdar_tf.retrieval.audience import best_users

    catalogue = recommender.catalogue
    asked = _strings(checked_ids(items, "items")).unique(maintain_order=True).to_frame("item_id")
    known = pl.DataFrame({"item_id": catalogue.item_ids, "item": np.arange(len(catalogue.item_ids), dtype=np.int32)})
    asked = asked.join(known, on="item_id", how="left", maintain_order="left")
    if unknown := asked.filter(pl.col("item").is_null())["item_id"].to_list():
        raise InputError(f"The model does not know the item {unknown[0]!r}. Its ids look like {known[0, 0]!r}.")
    best = asked.join(best_users(recommender, asked["item"].to_numpy(), k), on="item", maintain_order="left_right")
    rank = pl.int_range(1, pl.len() + 1).over("item")
    return best.select("item_id", rank=rank, user_id=catalogue.user_ids.gather(best["user"]), score="score")


def score(recommender: Recommender, users: Ids, items: Ids) -> pl.DataFrame:
    """`user_id, item_id, score, fallback` for each pair. An unknown item's score is null."""
    pairs = {"user_id": checked_ids(users, "users"), "item_id": checked_ids(items, "items")}
    user_count, item_count = map(len, pairs.values())
    if user_count != item_count:
        raise InputError(f"Got {user_count} users and {item_count} items. Give one of each for every pair.")
    answer = _call(recommender, "score", **pairs)
    columns = {name: _strings(ids) for name, ids in pairs.items()}
    scores = _only_where(answer["available"], answer["score"])
    return pl.DataFrame(columns).with_columns(score=scores, fallback=answer["fallback"])


def user_vectors(
    recommender: Recommender, users: Ids | None = None, *, history: Ids | None = None, text: str = ""
) -> pl.DataFrame:
    """`user_id, vector`, null for someone who gets the fallback.

    With no `users`, it answers the visitor that `history` or `text` describes, or else every user.
    """
    if users is None:
        users = recommender.catalogue.user_ids if history is None and not text else [""]
    ids = checked_ids(users, "users")
    answer = _call(
        recommender, "user_vector", user_id=ids, history=_joined(history, "history", ids), text=checked_text(text)
    )
    vectors = _only_where(~answer["fallback"], answer["vector"])
    return pl.DataFrame({"user_id": _strings(ids)}).with_columns(vector=vectors)


def item_vectors(recommender: Recommender, items: Ids | None = None) -> pl.DataFrame:
    """`item_id, vector` for these items, or for all. The vector is null for an unknown item."""
    ids = checked_ids(recommender.catalogue.item_ids if items is None else items, "items")
    answer = _call(recommender, "item_vector", item_id=ids)
    vectors = _only_where(answer["available"], answer["vector"])
    return pl.DataFrame({"item_id": _strings(ids)}).with_columns(vector=vectors)


def _lists(
    recommender: Recommender, names: NDArray[np.object_], k: int, subject: Mapping[str, Any], filters: Filters
) -> pl.DataFrame:
    """One row for each ranked item, with the `row` of its list and that row's name as `query_id`."""
    contract.check_k(k)
    rules: dict[str, Any] = dict(filters)
    lists = {name: _joined(rules.pop(name, None), name, names) for name in ("allow", "deny")}
    given = {**subject, **lists, **contract.slot_inputs(**rules)}
    _check_attributes(recommender, [*(filters.get("where") or ()), *(filters.get("cap") or ())])
    given = {name: value for name, value in given.items() if not isinstance(value, str) or value}
    # The smaller signatures are quicker to trace and to run.
    if given.keys() == {"like"}:
        signature, given = "similar", {"item_id": names}
    elif given.keys() == {"user_id"} and k == recommender.k:
        signature = "serving_default"
    else:
        signature = "recommend" if given.keys() <= set(contract.SIGNATURES["recommend"].inputs) else "slot"

    if "k" in contract.SIGNATURES[signature].inputs:
        given["k"] = np.full(len(names), k)

    parts = []
    for batch, answer in enumerate(_batches(recommender, signature, **given)):
        rows, places = np.nonzero(answer["item_id"] != b"")
        columns = {
            "row": rows + batch * contract.MAX_BATCH,
            "rank": places + 1,
            "item_id": _strings(answer["item_id"][rows, places]),
            "score": answer["score"][rows, places],
            "fallback": answer["fallback"][rows],
        }
        parts.append(pl.DataFrame(columns))
    frame, catalogue = pl.concat(parts), recommender.catalogue
    frame.insert_column(0, _strings(names).gather(frame["row"]).rename("query_id"))
    if (catalogue.titles == "").all():
        return frame
    return frame.with_columns(title=catalogue.titles.gather(catalogue.item_ids.search_sorted(frame["item_id"])))


def _check_attributes(recommender: Recommender, names: Iterable[str]) -> None:
    known = {name.lower(): name for name in (NEW, *recommender.catalogue.attributes.columns)}
    for name in names:
        if str(name).strip().lower() not in known:
            raise InputError(f"The items have no attribute {name!r}. They have {', '.join(known.values())}.")


def _call(recommender: Recommender, signature: str, **values: ArrayLike) -> contract.Arrays:
    answers = list(_batches(recommender, signature, **values))
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def _batches(recommender: Recommender, signature: str, **values: ArrayLike) -> Iterator[contract.Arrays]:
    """Each batch's outputs. No rows still make one batch, which gives the columns their types."""
    request = contract.request(signature, **values)
    for start in range(0, max(*map(len, request.values()), 1), contract.MAX_BATCH):
        yield recommender.call(
            signature, {name: rows[start : start + contract.MAX_BATCH] for name, rows in request.items()}
        )


def _joined(lists: Any, name: str, rows: NDArray[np.object_]) -> Any:
    """`Lists` as the signatures take them: one string for all `rows`, or an array of one for each."""
    if isinstance(lists, Mapping):
        if strays := set(lists) - set(rows):
            raise InputError(
                f"`{name}` has a list for {min(strays, key=repr)!r}, which is not among the ids asked for."
            )
        lists = [lists.get(row) for row in rows]
    elif isinstance(lists, Iterable) and not isinstance(lists, str):
        lists = list(lists)
        if not any(isinstance(one, Iterable) and not isinstance(one, str | bytes) for one in lists):
            return _one_list(lists, name)
    else:
        return _one_list(lists, name)
    if len(lists) != len(rows):
        raise InputError(f"`{name}` has {len(lists)} lists for {len(rows)} ids. Give one for each, or one for all.")
    return np.array([_one_list(one, name) for one in lists], object)


def _one_list(ids: Ids | None, name: str) -> str:
    return contract.join_ids(None if ids is None else checked_ids(ids, name))


def _strings(values: NDArray[np.object_]) -> pl.Series:
    return pl.Series(values.ravel().tolist()).cast(pl.String)


def _only_where(mask: NDArray[np.bool_], values: NDArray[Any]) -> pl.Expr:
    return pl.when(pl.Series(mask)).then(pl.Series(values))
