"""Items whose words mean the same by pretrained word vectors, if `text.vectors` names any."""

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import centred
from tdar_tf.ranker.signal import Signal, Vectors
from tdar_tf.ranker.wording import wording_of


def applies(context: Context) -> bool:
    return context.word_vectors is not None and context.has_text


def build(likes: Likes, context: Context) -> list[Signal]:
    return [
        Vectors("word_vectors", centred(wording_of(likes, context).items @ context.word_vectors), prior=0.5, alike=1)
    ]
