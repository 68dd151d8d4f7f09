"""Answers as polars frames, for any number of rows, through the signatures."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tdar_tf.errors import InputError
from tdar_tf.retrieval import contract
from tdar_tf.retrieval.contract import checked_ids, checked_text

if TYPE_CHECKING:
    from tdar_tf.retrieval.recommender import Recommender

Ids = Sequence[str] | pl.Series


def recommend(
    recommender: "Recommender",
    users: Ids | None = None,
    *,
    k: int = contract.DEFAULT_K,
    history: Ids | None = None,
    text: str = "",
    allow: Ids | None = None,
    deny: Ids | None = None,
    include_seen: bool = False,
    reasons: bool = False,
) -> pl.DataFrame:
    """`user_id, rank, item_id, score, fallback`, then `title` if there are any, and `words, because` for `reasons`.

    With no `users`, it answers one visitor. The other arguments apply to every user.
    """
    user_ids = checked_ids([""] if users is None else users, "users")
    person = {"history": _joined(history, "history"), "text": checked_text(text)}
    filters: dict[str, ArrayLike] = {
        "allow": _joined(allow, "allow"),
        "deny": _joined(deny, "deny"),
        "include_seen": include_seen,
    }
    lists = _lists(recommender, "recommend", k, user_id=user_ids, **person, **filters).rename({"query_id": "user_id"})
    if not reasons:
        return lists
    pairs = {name: lists[name].to_numpy() for name in ("user_id", "item_id")}
    why = _call(recommender, "explain", **pairs, **person)
    words = _strings(why["words"]).reshape((len(lists), contract.REASON_WORDS)).arr.to_list()
    return lists.with_columns(words=words.list.filter(pl.element() != ""), because=_strings(why["because"]))


def similar(recommender: "Recommender", items: Ids, k: int = contract.DEFAULT_K) -> pl.DataFrame:
    """`query_id, rank, item_id, score, fallback`, then `title` if there are any."""
    return _lists(recommender, "similar", k, item_id=checked_ids(items, "items"))


def score(recommender: "Recommender", users: Ids, items: Ids) -> pl.DataFrame:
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
    recommender: "Recommender", users: Ids | None = None, *, history: Ids | None = None, text: str = ""
) -> pl.DataFrame:
    """`user_id, vector`, null for someone who gets the fallback.

    With no `users`, it answers the visitor that `history` or `text` describes, or else every user.
    """
    if users is None:
        users = recommender.catalogue.user_ids if history is None and not text else [""]
    ids = checked_ids(users, "users")
    answer = _call(
        recommender, "user_vector", user_id=ids, history=_joined(history, "history"), text=checked_text(text)
    )
    vectors = _only_where(~answer["fallback"], answer["vector"])
    return pl.DataFrame({"user_id": _strings(ids)}).with_columns(vector=vectors)


def item_vectors(recommender: "Recommender", items: Ids | None = None) -> pl.DataFrame:
    """`item_id, vector` for these items, or for all. The vector is null for an unknown item."""
    ids = checked_ids(recommender.catalogue.item_ids if items is None else items, "items")
    answer = _call(recommender, "item_vector", item_id=ids)
    vectors = _only_where(answer["available"], answer["vector"])
    return pl.DataFrame({"item_id": _strings(ids)}).with_columns(vector=vectors)


def _lists(recommender: "Recommender", signature: str, k: int, **values: ArrayLike) -> pl.DataFrame:
    """One row for each ranked item. The first of `values` names the lists."""
    contract.check_k(k)
    parts = []
    for inputs, answer in _batches(recommender, signature, k=k, **values):
        rows, places = np.nonzero(answer["item_id"] != b"")
        columns = {
            "query_id": _strings(inputs[next(iter(values))]).gather(rows),
            "rank": places + 1,
            "item_id": _strings(answer["item_id"][rows, places]),
            "score": answer["score"][rows, places],
            "fallback": answer["fallback"][rows],
        }
        parts.append(pl.DataFrame(columns))
    lists, catalogue = pl.concat(parts), recommender.catalogue
    if (catalogue.titles == "").all():
        return lists
    return lists.with_columns(title=pl.col("item_id").replace_strict(catalogue.item_ids, catalogue.titles))


def _call(recommender: "Recommender", signature: str, **values: ArrayLike) -> contract.Arrays:
    answers = [answer for _, answer in _batches(recommender, signature, **values)]
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def _batches(
    recommender: "Recommender", signature: str, **values: ArrayLike
) -> Iterator[tuple[contract.Arrays, contract.Arrays]]:
    """Each batch's inputs and outputs. No rows still make one batch, which gives the columns their types."""
    request = contract.request(signature, **values)
    for start in range(0, max(*map(len, request.values()), 1), contract.MAX_BATCH):
        inputs = {name: column[start : start + contract.MAX_BATCH] for name, column in request.items()}
        yield inputs, recommender.call(signature, inputs)


def _joined(ids: Ids | None, name: str) -> str:
    return contract.join_ids(None if ids is None else checked_ids(ids, name))


def _strings(values: NDArray[np.object_]) -> pl.Series:
    return pl.Series(values.ravel().tolist()).cast(pl.String)


def _only_where(mask: NDArray[np.bool_], values: NDArray[Any]) -> pl.Expr:
    return pl.when(pl.Series(mask)).then(pl.Series(values))
