"""Two small generated shops with planted tastes, and models on them."""

from functools import cache

import keras
import numpy as np

from tdar_tf.config import TextSettings
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.evaluation.evaluate import evaluate
from tdar_tf.layers.losses import PositivesOnly
from tdar_tf.models.tcf import TCF
from tdar_tf.models.tdar import TDAR
from tdar_tf.models.tmn import TMN
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.text.vocabulary import build_vocabulary
from tdar_tf.text.word_sets import word_sets
from tdar_tf.training.batches import DomainBatches, PairBatches
from tdar_tf.training.validation import Validation


@cache
def split():
    return split_domain(read_domain(generate_reviews(3000, 300, 120), sequence_tokens=8)[0])


def target():
    return split().train


@cache
def source():
    return read_domain(generate_reviews(3000, 200, 100, shop="films"), sequence_tokens=8)[0]


@cache
def vocabulary():
    return build_vocabulary([source(), target()], TextSettings(dimensions=16))


def validation():
    return Validation(target(), split().validation)


def held_out_ndcg(scorer):
    recommender = Recommender(scorer, Catalogue.from_domain(target()))
    return evaluate(recommender, split().test, exclude=split().validation, cutoffs=(10,)).metrics["ndcg@10"]


@cache
def popularity_ndcg():
    return held_out_ndcg(PopularityScorer(Catalogue.from_domain(target()).popularity))


def new_tmn(domain, **options):
    return TMN.from_words(*word_sets(domain, vocabulary(), 30), vocabulary().vectors, factors=8, **options)


def new_tcf(domain, **options):
    return TCF.from_text(new_tmn(domain), factors=8, **options)


def new_tdar(interaction=None, joint=False):
    first = new_tcf(source(), interaction=interaction, joint=joint)
    return TDAR(first, new_tcf(target(), interaction=first.interaction, loss=PositivesOnly(), joint=joint, seed=1))


def pairs(batch_size=256):
    return PairBatches(target(), batch_size)


def both_domains(batch_size=256):
    return DomainBatches(PairBatches(source(), batch_size), PairBatches(target(), batch_size, negatives=0))


def values(weights):
    return [weight.numpy() for weight in weights]


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def interrupt_at(epoch):
    def interrupt(current, logs):
        if current == epoch:
            raise KeyboardInterrupt

    return keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
