import numpy as np
import pytest
import tensorflow as tf

from tdar_tf.layers import products
from tdar_tf.layers.attention import WordAttention, WordEncoder
from tdar_tf.layers.table import Table


def encoder_of(words):
    vectors = np.random.default_rng(0).normal(size=(40, 6))
    attention = WordAttention(Table.of(vectors), Table((40, 4), stddev=1.0, seed=1))
    return WordEncoder(Table.of(words), Table((len(words), 4), stddev=1.0, seed=2), attention, penalty=0.1)


@pytest.mark.parametrize("rows", [1, 7, products.WORDS_A_CHUNK // 9 * 2 + 5])
def test_products_and_gradients_equal_those_of_a_plain_gather(rows):
    rng = np.random.default_rng(0)
    places = tf.constant(rng.integers(-1, 20, (rows, 9)), tf.int32)
    queries, keys, vectors = (tf.constant(rng.normal(size=(n, 5)), tf.float32) for n in (rows, 20, 20))
    present, safe = tf.cast(places >= 0, tf.float32), tf.maximum(places, 0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([queries, keys])
        ours = tf.sin(products.sum_rows(tf.tanh(products.dot_rows(queries, keys, places)), vectors, places))
        weights = tf.tanh(tf.einsum("rk,rwk->rw", queries, tf.gather(keys, safe))) * present
        plain = tf.sin(tf.einsum("rw,rwk->rk", weights, tf.gather(vectors, safe)))
    np.testing.assert_allclose(ours, plain, atol=1e-5)
    for first, second in zip(tape.gradient(ours, [queries, keys]), tape.gradient(plain, [queries, keys]), strict=True):
        np.testing.assert_allclose(first, tf.convert_to_tensor(second), atol=1e-3)


@pytest.mark.parametrize("words", [[[-1, -1], [3, -1]], [[-1, -1], [-1, -1]]])
def test_a_row_with_no_words_has_zero_features_and_finite_gradients(words):
    encoder = encoder_of(np.array(words))
    with tf.GradientTape() as tape:
        encoded = encoder(tf.constant([0, 1]), {})
        total = tf.reduce_sum(encoded.text) + tf.reduce_sum(encoded.penalty)
    assert not encoded.text[0].numpy().any()
    assert all(np.isfinite(each.values).all() for each in tape.gradient(total, encoder.trainable_weights))


def test_each_distinct_row_and_word_is_computed_once():
    encoder = encoder_of(np.array([[1, 2, 3], [2, 3, 4], [30, 31, 32]]))
    with tf.GradientTape() as tape:
        text = encoder(tf.constant([[0, 1, 0], [1, 1, 0]]), {}).text
    queries, keys = tape.gradient(text, [encoder.queries.values, encoder.word_attention.keys.values])
    assert sorted(queries.indices.numpy()) == [0, 1]
    assert sorted(keys.indices.numpy()) == [1, 2, 3, 4]


def test_fixed_features_are_the_weighted_word_vectors_and_do_not_train():
    encoder = encoder_of(np.array([[1, 2, -1], [2, 3, 4]]))
    fixed = encoder.fixed()
    vectors, words, weights = fixed.attention()
    np.testing.assert_allclose(fixed.encode_all().text, np.einsum("rw,rwk->rk", weights, vectors[words]), atol=1e-6)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    assert fixed.trainable_weights == []
