"""Answers as polars frames, for any number of rows, through the signatures. Nothing here needs TensorFlow."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tdar_tf.errors import InputError
from tdar_tf.retrieval import contract
from tdar_tf.retrieval.catalogue import Catalogue

Ids = Sequence[str] | pl.Series


class Model(Protocol):
    """A Recommender, or the client of a server, which has no catalogue and so no titles."""

    @property
    def catalogue(self) -> Catalogue | None: ...

    def call(self, signature: str, inputs: contract.Arrays) -> contract.Arrays: ...


def recommend(
    model: Model,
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
    user_ids = _ids([""] if users is None else users, "users")
    person = {"history": _joined(history, "history"), "text": _text(text)}
    filters = {"allow": _joined(allow, "allow"), "deny": _joined(deny, "deny"), "include_seen": include_seen}
    lists = _lists(model, "recommend", k, user_id=user_ids, **person, **filters).rename({"query_id": "user_id"})
    if not reasons:
        return lists
    pairs = {name: lists[name].to_numpy() for name in ("user_id", "item_id")}
    why = _call(model, "explain", **pairs, **person)
    words = _strings(why["words"]).reshape((len(lists), contract.REASON_WORDS)).arr.to_list()
    return lists.with_columns(words=words.list.filter(pl.element() != ""), because=_strings(why["because"]))


def similar(model: Model, items: Ids, k: int = contract.DEFAULT_K) -> pl.DataFrame:
    """`query_id, rank, item_id, score, fallback`, then `title` if there are any."""
    return _lists(model, "similar", k, item_id=_ids(items, "items"))


def score(model: Model, users: Ids, items: Ids) -> pl.DataFrame:
    """`user_id, item_id, score, fallback` for each pair. An unknown item's score is null."""
    pairs = {"user_id": _ids(users, "users"), "item_id": _ids(items, "items")}
    if len(users) != len(items):
        raise InputError(f"Got {len(users)} users and {len(items)} items. Give one of each for every pair.")
    answer = _call(model, "score", **pairs)
    columns = {name: _strings(ids) for name, ids in pairs.items()}
    scores = _only_where(answer["available"], answer["score"])
    return pl.DataFrame(columns).with_columns(score=scores, fallback=answer["fallback"])


def user_vectors(model: Model, users: Ids | None = None, *, history: Ids | None = None, text: str = "") -> pl.DataFrame:
    """`user_id, vector`, null for someone who gets the fallback.

    With no `users`, it answers the visitor that `history` or `text` describes, or else every user.
    """
    if users is None:
        users = _catalogue(model).user_ids if history is None and not text else [""]
    ids = _ids(users, "users")
    answer = _call(model, "user_vector", user_id=ids, history=_joined(history, "history"), text=_text(text))
    vectors = _only_where(~answer["fallback"], answer["vector"])
    return pl.DataFrame({"user_id": _strings(ids)}).with_columns(vector=vectors)


def item_vectors(model: Model, items: Ids | None = None) -> pl.DataFrame:
    """`item_id, vector` for these items, or for all. The vector is null for an unknown item."""
    ids = _ids(_catalogue(model).item_ids if items is None else items, "items")
    answer = _call(model, "item_vector", item_id=ids)
    vectors = _only_where(answer["available"], answer["vector"])
    return pl.DataFrame({"item_id": _strings(ids)}).with_columns(vector=vectors)


def _catalogue(model: Model) -> Catalogue:
    if model.catalogue is None:
        raise InputError("A server does not list its ids. Name the ones that you want.")
    return model.catalogue


def _lists(model: Model, signature: str, k: int, **values: ArrayLike) -> pl.DataFrame:
    """One row for each ranked item. The first of `values` names the lists."""
    contract.check_k(k)
    parts = []
    for inputs, answer in _batches(model, signature, k=k, **values):
        rows, places = np.nonzero(answer["item_id"] != b"")
        columns = {
            "query_id": _strings(inputs[next(iter(values))]).gather(rows),
            "rank": places + 1,
            "item_id": _strings(answer["item_id"][rows, places]),
            "score": answer["score"][rows, places],
            "fallback": answer["fallback"][rows],
        }
        parts.append(pl.DataFrame(columns))
    lists, catalogue = pl.concat(parts), model.catalogue
    if catalogue is None or (catalogue.titles == "").all():
        return lists
    return lists.with_columns(title=pl.col("item_id").replace_strict(catalogue.item_ids, catalogue.titles))


def _call(model: Model, signature: str, **values: ArrayLike) -> contract.Arrays:
    answers = [answer for _, answer in _batches(model, signature, **values)]
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def _batches(model: Model, signature: str, **values: ArrayLike) -> Iterator[tuple[contract.Arrays, contract.Arrays]]:
    """Each batch's inputs and outputs. No rows still make one batch, which gives the columns their types."""
    request = contract.request(signature, **values)
    for start in range(0, max(*map(len, request.values()), 1), contract.MAX_BATCH):
        inputs = {name: column[start : start + contract.MAX_BATCH] for name, column in request.items()}
        yield inputs, model.call(signature, inputs)


def _ids(ids: Ids, name: str) -> NDArray[np.object_]:
    if isinstance(ids, str) or not all(isinstance(one, str) for one in ids):
        raise InputError(f"`{name}` must be a list of ids as text, such as ['007', '42'].")
    return np.array([_text(one) for one in ids], object)


def _text(text: str) -> str:
    if not isinstance(text, str):
        raise InputError("`text` must be one string, such as 'warm tube amp'.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{text!a} is not UTF-8. Check the encoding of your terminal or file.") from None
    return text


def _joined(ids: Ids | None, name: str) -> str:
    return contract.join_ids(None if ids is None else _ids(ids, name))


def _strings(values: NDArray[np.object_]) -> pl.Series:
    return pl.Series(values.ravel().tolist()).cast(pl.String)


def _only_where(mask: NDArray[np.bool_], values: NDArray[Any]) -> pl.Expr:
    return pl.when(pl.Series(mask)).then(pl.Series(values))
