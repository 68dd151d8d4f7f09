"""Items that read like the history's, by the words of their titles, descriptions and reviews."""

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Dense, Sparse, unit_rows, with_data
from tdar_tf.ranker.signal import Closest, Neighbours, Signal, Vectors, typical
from tdar_tf.ranker.signals.steps import neighbours
from tdar_tf.ranker.wording import wording_of

BROAD = 16


def applies(context: Context) -> bool:
    return context.has_text


def build(likes: Likes, context: Context) -> list[Signal]:
    text = wording_of(likes, context)
    near_topics = spread(text.topics, likes.once(neighbours))
    near = text.neighbours
    return [
        Vectors("topics", text.topics, prior=0.5, alike=1.5),
        Vectors("near_topics", near_topics, prior=1.3, alike=2.5),
        Vectors("broad_topics", unit_rows(near_topics[:, :BROAD]), prior=0.2),
        typical(Neighbours("shared_words", near, prior=0.2, alike=1)),
        typical(Neighbours("close_words", with_data(near, near.data**3), alike=0.7)),
        Closest("closest_topics", near_topics, newest=32),
    ]


def spread(vectors: Dense, neighbours: Sparse) -> Dense:
    """Each item's unit vector blended with those up to three steps away, which evens out a few words' noise."""

    def step(values: Dense) -> Dense:
        return unit_rows(neighbours @ values)

    near = unit_rows(vectors + step(vectors))
    return unit_rows(near + 2 * step(step(near)))
