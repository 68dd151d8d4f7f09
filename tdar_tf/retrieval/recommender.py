"""The one scoring path: evaluation, Python, the SavedModel and the servers all call it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.retrieval import contract
from tdar_tf.retrieval.attributes import Attributes
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.histories import is_stranger
from tdar_tf.retrieval.ids import IdTable
from tdar_tf.retrieval.limits import within_limits
from tdar_tf.retrieval.pairs import Groups
from tdar_tf.retrieval.query import BOUGHT_WITH, FOR_PERSON, LIKE_THIS, NO_ITEM, NOBODY, Query
from tdar_tf.retrieval.ranking import Request, TopK, finite
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.slots import Rules, fill_slots, only_seen
from tdar_tf.retrieval.spellings import Spellings
from tdar_tf.retrieval.tables import chosen_rows, joined_rows, keep_values, ragged, seldom, stored, take
from tdar_tf.retrieval.tracing import Patience, SharedTrace

Tensors = dict[str, tf.Tensor]

# A reason may call an item a bestseller if it is among this many, or in the top tenth.
BESTSELLERS = 100


class Recommender(tf.Module):
    """Turns requests into ranked items with stock ops.

    The first few requests run op by op, in a fraction of the time that building their graph takes. Later ones use it.

    Args:
        repeats: whether items that a user already liked may be recommended again.
        k: the length of a list whose request names none.
        available: the only items that may be recommended, or None for all.

    Example:
        recommender = Recommender(model.scorer(), Catalogue.from_domain(domain, vocabulary.words))
        items, scores = recommender.top_items([0, 1], k=10)
        tf.saved_model.save(recommender, "model/1", signatures=recommender.signatures())
    """

    def __init__(
        self,
        scorer: Scorer,
        catalogue: Catalogue,
        *,
        repeats: bool = False,
        k: int = contract.DEFAULT_K,
        available: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        contract.check_k(k)
        if scorer.item_count != len(catalogue.item_ids):
            raise ValueError(f"Expected a scorer of {len(catalogue.item_ids)} items, got {scorer.item_count}.")
        self.scorer, self.catalogue, self.repeats, self.k = scorer, catalogue, repeats, k
        self.top_k = TopK(scorer, catalogue, _availability(catalogue, available))
        self.users, self.items, self.words = map(IdTable, (catalogue.user_ids, catalogue.item_ids, catalogue.words))
        self.bestsellers = stored(_bestsellers(catalogue.selling), tf.bool)
        self._word_ids, self._item_lists = _unless_empty(self._find_words), _unless_empty(self._find_items)
        self._traced: dict[str, Callable[..., Tensors]] = {}
        self._patience = {name: Patience() for name in ("top_items", *contract.SIGNATURES)}

    @cached_property
    def spellings(self) -> Spellings:
        return self._tracked("_spellings", lambda: Spellings(self.catalogue))

    @cached_property
    def attributes(self) -> Attributes:
        return self._tracked("_attributes", lambda: Attributes(self.catalogue.all_attributes()))

    def _tracked[Tables: tf.Module](self, name: str, build: Callable[[], Tables]) -> Tables:
        """Tables that few requests need are built by the first trace that reads them, outside its graph."""
        with tf.init_scope():
            tables = build()
        setattr(self, name, tables)
        return tables

    def for_export(self, k: int = contract.DEFAULT_K, available: Sequence[str] | None = None) -> Recommender:
        """The same model with another default length and list of available items."""
        return Recommender(self.scorer, self.catalogue, repeats=self.repeats, k=k, available=available)

    def top_items(
        self,
        user_rows: ArrayLike,
        k: int,
        also_exclude: sparse.csr_array | None = None,
        *,
        only: NDArray[np.int32] | None = None,
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Items and scores `[users, k]`, with `NO_ITEM` where a list runs out.

        `also_exclude` has every user's row, and `only` names the items to choose among.
        """
        users = np.asarray(user_rows, np.int32)
        items, scores = np.empty((len(users), k), np.int32), np.empty((len(users), k), np.float32)
        untraced = self._patience["top_items"].lasts(len(users), len(users) * (k if only is None else len(only)))
        rank = self.top_k.rank if untraced else self.top_k.rank.traced
        for start in range(0, len(users), contract.MAX_BATCH):
            rows = slice(start, start + contract.MAX_BATCH)
            request, size = self._plain_request(tf.constant(users[rows]), k), len(users[rows])
            if also_exclude is not None:
                denied = also_exclude[users[rows]]
                values, splits = denied.indices.astype(np.int32), denied.indptr.astype(np.int64)
                request = request._replace(deny=ragged(values, splits))
            if only is not None:
                allow = ragged(np.tile(only, size), np.arange(size + 1, dtype=np.int64) * len(only))
                request = request._replace(allow=allow, listed=tf.fill([size], True))
            items[rows], scores[rows], _ = rank(request, self.top_k.eligible())
        return items, scores

    def signatures(self) -> dict[str, Any]:
        """What `tf.saved_model.save` takes as `signatures`."""
        functions: dict[str, Any] = {name: self._signature(name) for name in contract.SIGNATURES}
        # A Keras layer saves copies of its variables, and TF Serving would restore only those copies.
        self._captured = [variable for function in functions.values() for variable in function.variables]
        return functions

    def call(self, signature: str, inputs: contract.Arrays, *, untraced: bool = False) -> contract.Arrays:
        """One batch through the function that is exported as `signature`. Strings come back as bytes."""
        tensors, rows = {name: tf.constant(value) for name, value in inputs.items()}, max(map(len, inputs.values()))
        # A full batch is seldom the last.
        if not untraced and signature not in self._traced and rows < contract.MAX_BATCH:
            allowed = (tf.compat.as_bytes(ids).count(contract.SEPARATOR.encode()) for ids in inputs.get("allow", ()))
            untraced = self._patience[signature].lasts(rows, sum(allowed) + int(np.sum(inputs.get("k", 0))))
        try:
            outputs = self._answer(signature, **tensors) if untraced else self._signature(signature)(**tensors)
        except tf.errors.InvalidArgumentError as error:
            sentence = contract.refusal(error.message)
            if sentence == error.message:
                raise
            raise InputError(sentence) from None
        return {name: value.numpy() for name, value in outputs.items()}

    def _answer(self, signature: str, **inputs: tf.Tensor) -> Tensors:
        outputs = getattr(self, f"_{signature}")(**within_limits(inputs))
        return dict(zip(contract.SIGNATURES[signature].outputs, outputs, strict=True))

    def _signature(self, name: str) -> Callable[..., Tensors]:
        def answer(**inputs: tf.Tensor) -> Tensors:
            return self._answer(name, **inputs)

        if name not in self._traced:
            names = contract.SIGNATURES[name].inputs
            specs = {field: tf.TensorSpec([None], contract.INPUTS[field].dtype, field) for field in names}
            self._traced[name] = tf.function(answer, autograph=False).get_concrete_function(**specs)
        return self._traced[name]

    def _serving_default(self, user_id: tf.Tensor) -> tuple[tf.Tensor, ...]:
        items, scores, fallback = self._ranked(self._plain_request(self.users.find(user_id), self.k))
        return tf.reshape(items, [-1, self.k]), tf.reshape(scores, [-1, self.k]), fallback

    def _recommend(self, include_seen: tf.Tensor, **inputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return self._ranked(self._request(include_seen | self.repeats, **inputs))

    def _similar(self, item_id: tf.Tensor, k: tf.Tensor) -> tuple[tf.Tensor, ...]:
        items, shape = self.items.find(item_id), tf.shape(k)
        history = keep_values(ragged(items, tf.range(tf.size(items, tf.int64) + 1)), items >= 0)
        request = self._plain_request(tf.fill(shape, NOBODY), self.k)
        return self._ranked(request._replace(history=history, k=self._length(k), purpose=tf.fill(shape, LIKE_THIS)))

    def _slot(self, like: tf.Tensor, basket: tf.Tensor, seen: tf.Tensor, **inputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        rules = Rules(*(inputs.pop(name) for name in Rules._fields))
        request = self._request(tf.where(seen == "", self.repeats, seen != "exclude"), **inputs)
        request = only_seen(self.top_k, request, seen == "only")
        purpose = tf.where(like != "", LIKE_THIS, tf.where(basket != "", BOUGHT_WITH, FOR_PERSON))
        personal = purpose == FOR_PERSON
        # In a list about some items, the person's own history only hides.
        request = request._replace(
            purpose=purpose,
            history=joined_rows(chosen_rows(request.history, personal), self._item_lists(like + basket)),
            deny=joined_rows(request.deny, chosen_rows(request.history, ~personal & ~request.include_seen)),
        )
        items, scores, fallback = fill_slots(self.top_k, self.attributes, request, rules)
        return self.items.name(items), scores, fallback

    def _score(self, user_id: tf.Tensor, item_id: tf.Tensor) -> tuple[tf.Tensor, ...]:
        groups, (items, available) = Groups.of({"user_id": user_id}), self._pair_items(item_id)
        users, asked = groups.person["user_id"], tf.gather(items, groups.rows)
        query = self._person(users, _empty_lists(users), _empty_lists(users))
        fallback = is_stranger(query)
        scores = tf.where(fallback[:, None], self.top_k.popular.score(query, asked), self.scorer.score(query, asked))
        scores = tf.where(available, finite(groups.of_pairs(scores)), contract.NO_SCORE)
        return scores, groups.of_people(fallback), available

    def _explain(self, item_id: tf.Tensor, **person: tf.Tensor) -> tuple[tf.Tensor, ...]:
        groups, (items, available) = Groups.of(person), self._pair_items(item_id)
        query, asked = self._query(**groups.person), tf.gather(items, groups.rows)
        has_items, has_text = (groups.of_people(each.row_lengths() > 0) for each in (query.items, query.words))
        explained = available & ~groups.of_people(is_stranger(query))
        words = groups.of_pairs(self.scorer.shared_words(query, asked, contract.REASON_WORDS))
        words = tf.where(explained[:, None], words, -1)
        because = tf.where(explained, groups.of_pairs(self.scorer.strongest_item(query, asked)), NO_ITEM)
        by_text = has_text & ((words[:, 0] >= 0) | ~has_items)
        bestseller = available & (because == NO_ITEM) & ~by_text & take(self.bestsellers, items)
        return self.words.name(tf.where(bestseller[:, None], -1, words)), self.items.name(because), bestseller

    def _user_vector(self, **person: tf.Tensor) -> tuple[tf.Tensor, ...]:
        query = self._query(**person)
        fallback = is_stranger(query)
        return tf.where(fallback[:, None], 0.0, self.scorer.user_vectors(query)), fallback

    def _item_vector(self, item_id: tf.Tensor) -> tuple[tf.Tensor, ...]:
        items, available = self._pair_items(item_id)
        return tf.where(available[:, None], self.scorer.item_vectors(items), 0.0), available

    def _ranked(self, request: Request) -> tuple[tf.Tensor, ...]:
        items, scores, fallback = self.top_k.rank(request, self.top_k.eligible())
        return self.items.name(items), scores, fallback

    def _request(
        self, include_seen: tf.Tensor, user_id: tf.Tensor, text: tf.Tensor, k: tf.Tensor, **lists: tf.Tensor
    ) -> Request:
        return Request(
            user=self.users.find(user_id),
            words=self._word_ids(text),
            listed=tf.not_equal(lists["allow"], ""),
            k=self._length(k),
            include_seen=include_seen,
            purpose=tf.fill(tf.shape(k), FOR_PERSON),
            **{name: self._item_lists(joined) for name, joined in lists.items()},
        )

    def _length(self, k: tf.Tensor) -> tf.Tensor:
        return tf.where(k > 0, k, self.k)

    def _plain_request(self, user: tf.Tensor, k: int) -> Request:
        empty, shape = _empty_lists(user), tf.shape(user)
        lists = dict.fromkeys(("history", "words", "allow", "deny"), empty)
        flags = {"listed": tf.fill(shape, False), "include_seen": tf.fill(shape, self.repeats)}
        return Request(user=user, k=tf.fill(shape, k), purpose=tf.fill(shape, FOR_PERSON), **lists, **flags)

    def _query(self, user_id: tf.Tensor, history: tf.Tensor, text: tf.Tensor) -> Query:
        return self._person(user_id, self._item_lists(history), self._word_ids(text))

    def _person(self, user_id: tf.Tensor, history: tf.RaggedTensor, words: tf.RaggedTensor) -> Query:
        repeats, purpose = (tf.fill(tf.shape(user_id), value) for value in (self.repeats, FOR_PERSON))
        return self.top_k.histories.query(self.users.find(user_id), history, words, repeats, purpose)

    def _pair_items(self, item_id: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Items that a scorer accepts, and flags for those that are real and available."""
        items = self.items.find(item_id)
        return tf.maximum(items, 0), self.top_k.is_available(items)

    def _find_items(self, joined: tf.Tensor) -> tf.RaggedTensor:
        places, names, _ = tf.raw_ops.StringSplit(input=joined, delimiter=contract.SEPARATOR)
        splits = tf.searchsorted(places[:, 0], tf.range(tf.size(joined, tf.int64) + 1), out_type=tf.int64)
        return self.items.find_known(ragged(names, splits))

    def _find_words(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self.spellings.find(text)


def _unless_empty(parse: Callable[[tf.Tensor], tf.RaggedTensor]) -> Callable[[tf.Tensor], tf.RaggedTensor]:
    """All signatures share one trace of `parse`, and a batch of empty strings skips it."""

    def lists(text: tf.Tensor) -> tf.RaggedTensor:
        return tf.cond(tf.reduce_any(text != ""), seldom(lambda: parse(text)), lambda: _empty_lists(text))

    return SharedTrace(lists, [tf.TensorSpec([None], tf.string)])


def _empty_lists(rows: tf.Tensor) -> tf.RaggedTensor:
    return ragged(tf.zeros([0], tf.int32), tf.zeros([tf.size(rows) + 1], tf.int64))


def _bestsellers(selling: NDArray[np.float32]) -> NDArray[np.bool_]:
    ranks = np.argsort(np.argsort(-selling, kind="stable"))
    return (ranks < max(BESTSELLERS, len(selling) // 10)) & (selling > 0)


def _availability(catalogue: Catalogue, available: Sequence[str] | None) -> NDArray[np.bool_]:
    if available is None:
        return np.ones(len(catalogue.item_ids), bool)
    listed = pl.Series(values=contract.checked_ids(available, "available").tolist(), dtype=pl.String)
    flags = catalogue.item_ids.is_in(listed.implode()).to_numpy()
    if not flags.any():
        raise InputError(f"No available item is known to the model. Its ids look like {catalogue.item_ids[0]!r}.")
    return flags
