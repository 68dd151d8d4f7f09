"""The reviews' topics, carried along walks between users and items. In sparse data few items share a fan."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import centred, damping, top_per_row, unit_rows
from tdar_tf.ranker.signal import Signal, Vectors
from tdar_tf.ranker.wording import wording_of

STEPS, TOPICS = 6, 64


def applies(context: Context) -> bool:
    return context.has_reviews


def build(likes: Likes, context: Context) -> list[Signal]:
    text, liked = wording_of(likes, context), likes.matrix
    step = damping(likes.activity, 0.5) @ liked @ damping(likes.popularity, 0.5)
    alike, topics = top_per_row(text.neighbours, 10), text.topics[:, :TOPICS]
    walked = np.zeros_like(topics)
    for count in range(STEPS):
        # A little of each step goes to the items that read alike, which joins the graph's islands.
        topics = 0.7 * (step.T @ (step @ topics)) + 0.1 * unit_rows(alike @ topics) * np.linalg.norm(
            topics, axis=1, keepdims=True
        )
        walked += 1.3**count * topics
    return [Vectors("walked_topics", centred(walked), prior=0.5)]
