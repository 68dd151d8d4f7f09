import numpy as np
from scipy.special import softmax

from tests.models import shops


def test_the_forward_pass_is_the_papers_formula():
    tmn = shops.new_tmn(shops.target())
    for weight in tmn.trainable_weights:
        weight.assign(20 * weight)  # Far from uniform attention.
    vectors, keys = shops.vocabulary().vectors, tmn.user_encoder.word_attention.keys.numpy()

    def features(encoder, row):
        words = [word for word in encoder.words.numpy()[row] if word >= 0]
        return softmax(keys[words] @ encoder.queries.numpy()[row]) @ vectors[words]

    batch = shops.pairs(16).batch(0)
    expected = [
        [features(tmn.user_encoder, user) @ features(tmn.item_encoder, item) for item in items]
        for user, items in zip(batch["user"], batch["items"], strict=True)
    ]
    np.testing.assert_allclose(tmn(batch), expected, atol=1e-5)


def test_training_sharpens_the_ranking_and_leaves_the_word_vectors():
    tmn = shops.new_tmn(shops.target())
    untrained = shops.held_out_ndcg(tmn.scorer())
    tmn.compile(0.01)
    tmn.fit(shops.pairs(), epochs=8, verbose=0)
    assert shops.held_out_ndcg(tmn.scorer()) > max(untrained, 2 * shops.popularity_ndcg())
    np.testing.assert_array_equal(tmn.user_encoder.word_attention.vectors.numpy(), shops.vocabulary().vectors)
