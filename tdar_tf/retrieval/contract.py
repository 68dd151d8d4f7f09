"""The SavedModel's signatures and limits. Nothing here needs TensorFlow."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdar_tf.errors import InputError

MAX_BATCH = 1024
MAX_K = 1000
MAX_LIST = 10_000
MAX_LIST_BYTES = 1_000_000
MAX_TEXT_BYTES = 10_000
MAX_HISTORY = 200
MAX_WORDS = 256
MAX_VARIED_K = 100
# How far down the ranking a varied list looks.
MAX_DEPTH = 2048

DEFAULT_K = 10
DEFAULT_AUDIENCE = 50
REASON_WORDS = 5
NO_SCORE = float(np.finfo(np.float32).min)
# A list is one string because TF Serving pads a ragged batch with its first element, which is another row's id.
SEPARATOR = "\n"

SEEN = ("exclude", "include", "only")
LISTS = ("history", "like", "basket", "allow", "deny")

Arrays = dict[str, NDArray[Any]]


class Field(NamedTuple):
    dtype: str
    shape: str
    meaning: str


class Signature(NamedTuple):
    purpose: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


INPUTS = {
    "user_id": Field("string", "[B]", "A user's id. Empty or unknown for a visitor."),
    "item_id": Field("string", "[B]", "An item's id."),
    "history": Field("string", "[B]", "A list of items liked since training, or by a visitor, newest first."),
    "text": Field("string", "[B]", "Free text that says what is wanted."),
    "allow": Field("string", "[B]", "A list of the only items to consider. Empty for no limit."),
    "deny": Field("string", "[B]", "A list of items to leave out."),
    "k": Field("int32", "[B]", "How many items to return. 0 for the `K` fixed at export."),
    "include_seen": Field("bool", "[B]", "Whether liked items may come back. Disliked items never do."),
    "like": Field("string", "[B]", "A list of items, often one, that the answer should be like."),
    "basket": Field("string", "[B]", "A list of items that the answer should be bought with."),
    "where": Field("string", "[B]", "Lines of `attribute=value`. An item needs one value of each attribute named."),
    "seen": Field("string", "[B]", "`exclude`, `include` or `only`, for liked items. Empty for the model's own way."),
    "cap_by": Field("string", "[B]", "The attribute that `cap` applies to."),
    "cap": Field("int32", "[B]", "How many items may share a value of `cap_by`."),
    "variety": Field("float32", "[B]", "From 0 to 1: how hard to avoid items that are like one another."),
}

OUTPUTS = {
    "item_id": Field("string", "[B, K]", "Items, best first. Empty where a list runs out."),
    "score": Field("float32", "[B, K]", "Higher is better. One a row from the `score` signature."),
    "fallback": Field("bool", "[B]", "True if nothing in the row was known, so that the bestsellers answered."),
    "available": Field("bool", "[B]", "False if the item is unknown or was left out at export."),
    "words": Field("string", f"[B, {REASON_WORDS}]", "Words that the user and the item share, heaviest first."),
    "because": Field(
        "string",
        "[B]",
        "The history item that counted most, which with repeats may be the item itself. Empty if there is none.",
    ),
    "bestseller": Field("bool", "[B]", "True if the item is there mainly because it sells well."),
    "vector": Field("float32", "[B, D]", "Zeros where `fallback` is true or `available` is false."),
}

_PERSON = ("user_id", "history", "text")
_RANKING = ("item_id", "score", "fallback")
SIGNATURES = {
    "serving_default": Signature("The top `K` for a user.", ("user_id",), _RANKING),
    "recommend": Signature(
        "The top `k` for a user or a visitor, with filters.", (*_PERSON, "allow", "deny", "k", "include_seen"), _RANKING
    ),
    "similar": Signature("The items most like an item.", ("item_id", "k"), _RANKING),
    "score": Signature("The score of a pair.", ("user_id", "item_id"), ("score", "fallback", "available")),
    "explain": Signature(
        "Why an item suits a user or a visitor.", (*_PERSON, "item_id"), ("words", "because", "bestseller")
    ),
    "user_vector": Signature("A query vector for a vector store.", _PERSON, ("vector", "fallback")),
    "item_vector": Signature("An item's vector for a vector store.", ("item_id",), ("vector", "available")),
    "slot": Signature(
        "Any list on a shop's pages: for a person, like an item or for a basket, with every filter.",
        (*_PERSON, "like", "basket", "allow", "deny", "where", "seen", "cap_by", "cap", "variety", "k"),
        _RANKING,
    ),
}

EMPTY = {
    "string": np.array("", object),
    "int32": np.array(0, np.int32),
    "bool": np.array(False),
    "float32": np.array(0, np.float32),
}


def join_ids(ids: Iterable[str] | None) -> str:
    """One list as the signatures take it. An empty list differs from none: as `allow`, it allows nothing."""
    if ids is None:
        return ""
    listed = list(ids)
    if any(SEPARATOR in item for item in listed):
        raise InputError("An id in a list holds a line break. Give each id as its own entry.")
    return SEPARATOR.join(listed) or SEPARATOR


def slot_inputs(
    where: Mapping[str, object] | None = None,
    seen: str | None = None,
    cap: Mapping[str, int] | None = None,
    variety: float = 0,
) -> dict[str, Any]:
    """The inputs for those of the options that are given.

    >>> slot_inputs(where={"brand": ["Acme", "Zenith"], "new": True}, cap={"brand": 2})
    {'where': 'brand=Acme\\nbrand=Zenith\\nnew=True', 'cap_by': 'brand', 'cap': 2}
    """
    where, cap = where or {}, cap or {}
    if not isinstance(where, Mapping):
        raise InputError("`where` must map attributes to values, such as {'brand': ['Acme', 'Zenith'], 'new': True}.")
    if not isinstance(cap, Mapping) or len(cap) > 1 or not all(isinstance(n, Integral) and n > 0 for n in cap.values()):
        raise InputError("A cap needs one attribute and a whole number from 1 up, such as 2 for a brand.")
    if not isinstance(variety, Real) or not 0 <= variety <= 1:
        raise InputError(f"variety must be from 0 to 1, but is {variety!r}.")
    if seen and seen not in SEEN:
        raise InputError(f"seen must be one of {', '.join(SEEN)}, but is {seen!r}.")
    lines = []
    for name, given in where.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        # No value at all matches nothing, as an empty allow list does.
        lines += [" ".join(checked_text(f"{name}={value}").split()) for value in values or [""]]
    cap_by, most = next(iter(cap.items()), ("", 0))
    inputs = {
        "where": SEPARATOR.join(lines),
        "seen": seen,
        "cap_by": cap_by,
        "cap": min(most, MAX_K),
        "variety": variety,
    }
    return {name: value for name, value in inputs.items() if value}


def request(signature: str, **values: ArrayLike) -> Arrays:
    """All of a signature's inputs. A single value serves every row, and an omitted input is empty.

    >>> request("similar", item_id=["a", "b"])["k"].tolist()
    [0, 0]
    """
    given: dict[str, ArrayLike] = {name: EMPTY[INPUTS[name].dtype] for name in SIGNATURES[signature].inputs}
    given |= values
    columns = [np.atleast_1d(np.asarray(value, EMPTY[INPUTS[name].dtype].dtype)) for name, value in given.items()]
    return {name: column.copy() for name, column in zip(given, np.broadcast_arrays(*columns), strict=True)}


def checked_ids(ids: Iterable[str], name: str) -> NDArray[np.object_]:
    """A caller's ids as an array. `name` is the argument that they came in."""
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else None
    if listed is None or not all(isinstance(one, str) for one in listed):
        raise InputError(f"`{name}` must be a list of ids as text, such as ['007', '42'].")
    return np.array([checked_text(one) for one in listed], object)


def checked_text(text: str) -> str:
    """The same text, if a string tensor can hold it."""
    if not isinstance(text, str):
        raise InputError("`text` must be one string, such as 'warm tube amp'.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{text!a} is not UTF-8. Check the encoding of your terminal or file.") from None
    return text


def check_k(k: int) -> None:
    """Refuses a list length that no signature could return."""
    if k not in range(1, MAX_K + 1):
        raise InputError(f"k must be from 1 to {MAX_K}, but is {k!r}.")


def limit_message(sentence: str) -> str:
    """Marks a refusal so that it can be found among the node names that TensorFlow adds to it."""
    return f"[limit] {sentence} [/limit]"


def refusal(message: str) -> str:
    """The sentence that names the broken limit, or the whole message if it names none."""
    found = re.search(r"\[limit\] (.*?) \[/limit\]", message)
    return found[1] if found else message
