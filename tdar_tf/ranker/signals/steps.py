"""Items that the same users liked."""

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Sparse, damping, diagonal, top_of_product, with_data
from tdar_tf.ranker.signal import Neighbours, Signal, typical

NEIGHBOURS, COMPANIONS = 48, 24


def applies(context: Context) -> bool:
    return True


def build(likes: Likes, context: Context) -> list[Signal]:
    near = likes.once(neighbours)
    together = top_of_product(likes.matrix.T.tocsr(), likes.matrix, COMPANIONS)
    # One shared user is mostly chance, so each count is discounted before it becomes a share.
    shares = diagonal(1 / (likes.popularity + 2)) @ with_data(together, together.data - 0.8)
    return [
        typical(Neighbours("one_step", near, prior=0.6, alike=0.4)),
        typical(Neighbours("together", shares, prior=0.1, alike=0.7)),
    ]


def neighbours(likes: Likes) -> Sparse:
    """Each item's nearest by cosine, where a user with a long history counts for less."""
    step = damping(likes.activity, 0.25) @ likes.matrix @ damping(likes.popularity, 0.5)
    return top_of_product(step.T.tocsr(), step, NEIGHBOURS)
