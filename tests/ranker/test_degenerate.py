"""Data that is hardly enough still gives finite scores and lists."""

import numpy as np
import pytest

from tdar_tf.retrieval import frames
from tests.ranker.shops import Shop, domain, frame, titled

ROWS = np.arange(60)
WORDS = ["warm amp", "loud pedal", "", "warm strings"]
PARTS = ["train"] * 50 + ["validation"] * 5 + ["test"] * 5
CASES = {
    "ten pairs": lambda: Shop.fit(frame(ROWS[:10] % 3, ROWS[:10] % 4, text=["good"] * 10), titled(WORDS)),
    "one like a user": lambda: Shop.fit(frame(ROWS, ROWS % 4, ROWS), titled(WORDS)),
    "one item": lambda: Shop.fit(frame(ROWS, ROWS * 0, text=["good"] * 60), titled(WORDS[:1])),
    "one user": lambda: Shop.fit(frame(ROWS * 0, ROWS, ROWS), repeats=True),
    "no text, with a source": lambda: Shop.fit(frame(ROWS % 7, ROWS % 11), source=domain(frame(ROWS % 7, ROWS % 11))),
    "a source of one pair": lambda: Shop.fit(
        frame(ROWS % 17, ROWS % 4), titled(WORDS), domain(frame([0], [0]), titled(WORDS[:1]))
    ),
    "all dates equal": lambda: Shop.fit(frame(ROWS % 7, ROWS % 11, ROWS * 0), repeats=True),
    "all training dates equal": lambda: Shop.fit(frame(ROWS % 7, ROWS % 11, ROWS >= 50, split=PARTS), repeats=True),
    "folds of disliked rows alone": lambda: Shop.fit(
        frame(ROWS % 7, ROWS % 11, ROWS, rating=np.where(ROWS < 48, 1, 5), split=PARTS, text=WORDS * 15),
        titled(WORDS),
        repeats=True,
    ),
    "one liked row": lambda: Shop.fit(
        frame(ROWS % 7, ROWS % 11, rating=np.where(ROWS < 49, 1, 5), split=PARTS, text=WORDS * 15), titled(WORDS)
    ),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_the_ranker_copes(case):
    shop = CASES[case]()
    assert np.isfinite(shop.scores()).all()
    listed = frames.recommend(shop.recommender(), history=["i000"], text="warm", include_seen=True, k=3)
    assert len(listed) == min(3, shop.split.train.item_count)
