"""What only the `slot` signature asks of a ranking: filters by attribute, buying again, and variety.

All of it wraps `TopK.rank`, so that a plain request pays for none of it.
"""

from typing import NamedTuple

import tensorflow as tf

from tdar_tf.retrieval.attributes import Attributes
from tdar_tf.retrieval.contract import MAX_DEPTH, NO_SCORE
from tdar_tf.retrieval.query import NO_ITEM, select
from tdar_tf.retrieval.ranking import Request, TopK
from tdar_tf.retrieval.tables import chosen_rows, holds, joined_rows, keep_values, marked, row_ids
from tdar_tf.retrieval.variety import pick_varied

# A varied list is picked from this many times its length, and from that many times more while a cap leaves it short.
DEPTH, DEEPER = 8, 4
PLACES_PER_CALL = 2**15


class Rules(NamedTuple):
    """One value a row, as the signature takes them."""

    where: tf.Tensor
    cap_by: tf.Tensor
    cap: tf.Tensor
    variety: tf.Tensor


def only_seen(top_k: TopK, request: Request, rows: tf.Tensor) -> Request:
    """The same request, in which the marked `rows` allow only what the person has had."""
    stored = top_k.histories.seen(tf.where(rows, request.user, -1))
    own = joined_rows(chosen_rows(request.history, rows), stored)
    allowed = holds(request.allow, row_ids(own), own.values) | ~tf.gather(request.listed, row_ids(own))
    allow = joined_rows(chosen_rows(request.allow, ~rows), keep_values(own, allowed))
    return request._replace(allow=allow, listed=request.listed | rows)


def fill_slots(top_k: TopK, attributes: Attributes, request: Request, rules: Rules) -> tuple[tf.Tensor, ...]:
    """What `TopK.rank` gives. Rows with the same filter share its mask of the catalogue, and a call."""
    _, filters = tf.unique(rules.where)
    capped = attributes.find(rules.cap_by)
    varied = (capped >= 0) | (rules.variety > 0)
    width = tf.maximum(tf.reduce_max(request.k), 0)

    def fill_some(depths: tf.Tensor, *answers: tf.Tensor) -> tuple[tf.Tensor, ...]:
        first = tf.argmax(depths)
        alike = (depths > 0) & (filters == filters[first]) & (varied == varied[first])
        rows = marked(alike)[: PLACES_PER_CALL // depths[first]]
        depth, k, attribute, cap, variety = (
            tf.gather(part, rows) for part in (depths, request.k, capped, rules.cap, rules.variety)
        )
        eligible = top_k.eligible(attributes.matching(rules.where[first]))
        items, scores, stranger = top_k.rank(select(request, rows)._replace(k=depth), eligible)

        def vary() -> tuple[tf.Tensor, ...]:
            likeness = top_k.scorer.likeness_vectors(tf.maximum(items, 0))
            picks = pick_varied(items, attributes.of(attribute, items), likeness, k, cap, variety)
            full, exhausted = _lengths(picks) == k, (_lengths(items) < depth) | (depth >= MAX_DEPTH)
            return (
                tf.where(full | exhausted, 0, tf.minimum(DEEPER * depth, MAX_DEPTH)),
                tf.where(picks < 0, NO_ITEM, tf.gather(items, tf.maximum(picks, 0), batch_dims=1)),
                tf.where(picks < 0, NO_SCORE, tf.gather(scores, tf.maximum(picks, 0), batch_dims=1)),
            )

        deeper, items, scores = tf.cond(varied[first], vary, lambda: (tf.zeros_like(depth), items, scores))
        padding = [[0, 0], [0, width - tf.shape(items)[1]]]
        items, scores = (
            tf.pad(items, padding, constant_values=NO_ITEM),
            tf.pad(scores, padding, constant_values=NO_SCORE),
        )
        return tuple(
            tf.tensor_scatter_nd_update(whole, rows[:, None], part)
            for whole, part in zip((depths, *answers), (deeper, items, scores, stranger), strict=True)
        )

    shape = [tf.size(request.k), width]
    depths = tf.where(varied, tf.minimum(DEPTH * tf.maximum(request.k, DEPTH), MAX_DEPTH), request.k)
    start = depths, tf.fill(shape, NO_ITEM), tf.fill(shape, NO_SCORE), tf.zeros_like(varied)
    return tuple(tf.while_loop(lambda depths, *_: tf.reduce_any(depths > 0), fill_some, start)[1:])


def _lengths(lists: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(lists >= 0, tf.int32), axis=1)
