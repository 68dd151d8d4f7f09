import numpy as np
import pytest

from tdar_tf.config import TextSettings
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.signals.evidence import Lexicon, gather_evidence
from tdar_tf.signals.names import SIGNALS
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.scorer import SignalScorer
from tdar_tf.signals.transfer import SourceWords
from tdar_tf.signals.wording import FIRST_ATTENTION
from tdar_tf.text.vocabulary import build_vocabulary


class Shop:
    def __init__(self, reviews, items=None):
        self.domain, _ = read_domain(reviews, items=items)
        self.vocabulary = build_vocabulary([self.domain], TextSettings(dimensions=8, documents="reviews"))
        self.rows = Rows.from_domain(self.domain, self.vocabulary.words)
        source = SourceWords.learn(self.rows, FIRST_ATTENTION, 30)
        self.lexicon = Lexicon(self.vocabulary.vectors, FIRST_ATTENTION, source, 30)
        self.tables = gather_evidence(self.rows, self.lexicon)

    def recommender(self, **weights):
        """Scores by these signals, unscaled, and by the linear term alone."""
        count = len(SIGNALS)
        linear = np.array([[weights.get(name, 0.0)] for name in SIGNALS], np.float32)
        trained = {
            "scaling": np.array([[0] * count, [0] * count, [1] * count], np.float32),
            "embeddings": np.zeros((self.domain.item_count, 2), np.float32),
        }
        scorer = SignalScorer(self.tables | trained, [linear, np.zeros((count, 2)), np.zeros(2), np.zeros((2, 1))])
        return Recommender(scorer, Catalogue.from_domain(self.domain, self.vocabulary.words))


@pytest.fixture(scope="session")
def make_shop():
    return Shop


@pytest.fixture(scope="session")
def shop():
    return Shop(generate_reviews(400, 70, 50))
