"""How each kind of model is fitted. TensorFlow is imported inside the functions, so that bad input shows first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import linalg, sparse

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.evaluation.statistics import mmd
from tdar_tf.presets import changed
from tdar_tf.text.learned import tf_idf

if TYPE_CHECKING:
    from tdar_tf.recipes.fitted import Fitted
    from tdar_tf.recipes.paper import Side

# What tuning decides. A name with a dot is a setting of the recipe; one without belongs to a baseline.
Choices = dict[str, Any]

# Sizes at which CoNN and Rec-DAN run on two cores: the words read for each user and item, and the features made.
SEQUENCE_TOKENS = 32
SEQUENCE_FEATURES = 16
# EASE inverts a dense matrix, which at this many items takes 400 MB.
EASE_ITEMS = 10_000


@dataclass(frozen=True)
class Job:
    """There are no test rows here. `own` holds the choices that are not in `settings`."""

    model: str
    settings: Settings
    own: Choices
    train: Domain
    validation: Domain
    source: Domain | None
    workspace: Workspace


Measure = Callable[[Job], float]


def by_recipe(job: Job) -> Fitted:
    """As `train` does. Under the paper's settings that is TDAR, or TCF without a source."""
    from tdar_tf.recipes.fit import fit

    return fit(job.settings, job.train, job.validation, job.source, job.workspace)


def tmn(job: Job) -> Fitted:
    target, _ = _sides(job)
    trained = target.tmn()
    return _fitted(trained.model.scorer(), target.vocabulary.words, {trained.name: trained.curves})


def baseline(job: Job) -> Fitted:
    """Until tuned, a baseline has the rate, penalty and size that the settings give TCF."""
    from tdar_tf.models.baselines.fit import NEEDS_SEQUENCES, fit_baseline
    from tdar_tf.models.baselines.inputs import BaselineData, BaselineSettings
    from tdar_tf.recipes.paper import vocabulary_of

    settings, training = job.settings, job.settings.training
    target, source = _sides(job)
    rows = source.trainer.train if source else None
    vocabulary = vocabulary_of([rows, job.train], settings.text, job.workspace) if rows else target.vocabulary
    text = target.tmn().model if job.model == "wtcf" else None
    source_validation = source.trainer.validation if source else None
    data = BaselineData(job.train, job.validation, rows, vocabulary, text, source_validation)
    untuned = BaselineSettings(
        **settings.tcf.model_dump(include={"rate", "penalty", "factors"}),
        **settings.tdar.model_dump(include={"classifier_rate", "adversarial_rate"}),
        **training.model_dump(include={"batch_size", "negatives", "epochs", "patience", "monitor"}),
        **training.model_dump(include={"source_steps", "validation_users"}),
        max_tokens=SEQUENCE_TOKENS,
    )
    if job.model in NEEDS_SEQUENCES:
        untuned = replace(untuned, factors=SEQUENCE_FEATURES)
    model = fit_baseline(job.model, data, replace(untuned, **job.own), settings.seed)
    return _fitted(model.scorer(), vocabulary.words, {job.model: model.history.history})


def als(job: Job) -> Fitted:
    """implicit's factors, ranked by our own Recommender."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    from tdar_tf.retrieval.embedding import EmbeddingScorer

    options = {"factors": job.settings.tcf.factors, **job.own}
    with threadpool_limits(1, "blas"):  # implicit has threads of its own.
        model = AlternatingLeastSquares(**options, random_state=job.settings.seed)
        model.fit(sparse.csr_matrix(job.train.liked()), show_progress=False)
    return _fitted(EmbeddingScorer(model.user_factors, model.item_factors), pl.Series(dtype=pl.String), {})


def ease(job: Job) -> Fitted:
    """Steck's shallow autoencoder (2019), among the most popular items."""
    liked = job.train.liked()
    kept = np.argsort(-liked.sum(axis=0), kind="stable")[:EASE_ITEMS]
    histories = liked[:, kept]
    gram = (histories.T @ histories).toarray()
    gram[np.diag_indices(len(kept))] += job.own.get("penalty", 100)
    weights = np.ascontiguousarray(linalg.inv(gram, overwrite_a=True))
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)

    def scores(users: NDArray[np.int32]) -> NDArray[np.floating]:
        table = np.zeros((len(users), job.train.item_count), np.float32)
        table[:, kept] = histories[users] @ weights
        return table

    return _by_numpy(job, scores)


def text_neighbours(job: Job) -> Fitted:
    """The sum of an item's TF-IDF cosines with the user's items, times a power of its popularity."""
    liked, words = job.train.liked(), tf_idf(job.train.item_bags())
    popularity = (1 + liked.sum(axis=0)) ** job.own.get("popularity_power", 0.25)
    return _by_numpy(job, lambda users: (liked[users] @ words @ words.T).toarray() * popularity)


def _by_numpy(job: Job, scores: Callable[[NDArray[np.int32]], NDArray[np.floating]]) -> Fitted:
    """Ranks by known users' `scores` of all items, through our own Recommender. Popularity settles ties at 0."""
    import tensorflow as tf

    from tdar_tf.retrieval.scorer import Scorer

    tie_break = 1e-12 * job.train.liked().sum(axis=0)

    def chosen(users: NDArray[np.int32], items: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.take_along_axis(scores(users) * (users >= 0)[:, None] + tie_break, items, axis=1).astype(np.float32)

    class NumPyScorer(Scorer):
        def score(self, query: Any, items: tf.Tensor) -> tf.Tensor:
            return tf.ensure_shape(tf.numpy_function(chosen, [query.user, items], tf.float32), items.shape)

    return _fitted(NumPyScorer(job.train.item_count), pl.Series(dtype=pl.String), {})


def source_quality(job: Job) -> float:
    """The source's own TCF on the source's validation rows."""
    source, _ = _source_and_target(job)
    tdar = job.settings.tdar
    trained = source.tcf(source.tmn(), tdar.source_rate, tdar.source_penalty)
    return max(trained.curves[f"val_{job.settings.training.monitor}"])


def classifier_accuracy(job: Job) -> float:
    """With nothing but the classifiers learning."""
    return _accuracy(job, "source_rate", "target_rate", "adversarial_rate")


def classifier_confusion(job: Job) -> float:
    """With the adversary against them: 1 when they are at chance, 0 when they are always right or always wrong."""
    return 1 - 2 * abs(_accuracy(job, "source_rate", "target_rate") - 0.5)


def text_distance(job: Job) -> float:
    """The MMD between the domains' TMN features: the mean of the users' and the items'."""
    source, target = (
        [_with_words(rows.text) for rows in side.tmn().model.tables()] for side in _source_and_target(job)
    )
    return float(np.mean(list(map(mmd, source, target, strict=False))))


def _accuracy(job: Job, *stopped_rates: str) -> float:
    from tdar_tf.recipes.paper import fit_tdar

    source, target = _source_and_target(job)
    stopped = changed(job.settings, {f"tdar.{rate}": 0 for rate in stopped_rates})
    curves = fit_tdar(source, replace(target, settings=stopped)).curves["tdar"]
    return (curves["user_accuracy"][-1] + curves["item_accuracy"][-1]) / 2


def _with_words(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Rows with no training text would measure sparsity, not subject."""
    present = features.any(axis=1)
    return features[present] if present.sum() > 1 else features


def _fitted(scorer: object, words: pl.Series, curves: dict[str, dict[str, list[float]]]) -> Fitted:
    from tdar_tf.recipes.fitted import Fitted

    return Fitted(scorer, words, curves, choices={}, after={})


def _sides(job: Job) -> tuple[Side, Side | None]:
    from tdar_tf.recipes.paper import sides
    from tdar_tf.recipes.trainer import Trainer

    trainer = Trainer(job.workspace, job.settings.training, job.train, job.validation, job.settings.seed)
    return sides(job.settings, trainer, job.source)


def _source_and_target(job: Job) -> tuple[Side, Side]:
    target, source = _sides(job)
    assert source is not None
    return source, target
