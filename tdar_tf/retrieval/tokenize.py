"""The word rules of `tdar_tf.data.tokens`, in stock TensorFlow ops."""

import tensorflow as tf

from tdar_tf.data.tokens import MARKUP_RULES, WORD_RULES, Rules, folding


def tokenize(text: tf.Tensor) -> tf.RaggedTensor:
    """The words `[B, None]` of string `text` `[B]`. Bytes that are not UTF-8 separate words."""
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    return tf.strings.split(_rewrite(_fold(_rewrite(text, MARKUP_RULES)), WORD_RULES))


def _rewrite(text: tf.Tensor, rules: Rules) -> tf.Tensor:
    for pattern, replacement in rules:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def _fold(text: tf.Tensor) -> tf.Tensor:
    """A search in constants, since a lookup table would be a resource that every caller has to track."""
    changed = tf.constant([ord(character) for character in folding()])
    codes = tf.strings.unicode_decode(text, "UTF-8")
    place = tf.minimum(tf.searchsorted(changed, codes.values), len(folding()) - 1)
    characters = tf.where(
        tf.gather(changed, place) == codes.values,
        tf.gather(tf.constant(list(folding().values())), place),
        tf.strings.unicode_encode(codes.values[:, None], "UTF-8"),
    )
    return tf.strings.unsorted_segment_join(characters, codes.value_rowids(), codes.nrows())
