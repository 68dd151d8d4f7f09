"""What the ranker knows before any fold: the words, the encoder's vectors and the source's loan."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings, TextSettings
from tdar_tf.data.counts import positions, recolumn
from tdar_tf.data.domain import Domain
from tdar_tf.errors import InputError
from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matching import SURE, Loan
from tdar_tf.ranker.matrices import Dense
from tdar_tf.ranker.source import Source
from tdar_tf.ranker.wording import all_words, item_texts
from tdar_tf.recipes.paper import vocabulary_of
from tdar_tf.text.encoder import NO_ENCODER, Encoder, find_encoder
from tdar_tf.text.pretrained import LEARNED
from tdar_tf.text.vocabulary import choose_words

logger = logging.getLogger(__name__)


def gather_context(
    settings: Settings, train: Domain, source: Domain | None, dated: bool, workspace: Workspace
) -> tuple[Likes, Context, list[str]]:
    """With the summary's notes on what was found and what was missing."""
    words, texts, name = choose_words([train], settings.text.max_vocabulary), item_texts(train), settings.ranker.encoder
    wants_encoder = name != NO_ENCODER and (texts != "").any()
    encoder = find_encoder(name) if wants_encoder else None
    likes = Likes.of(train, words, dated)
    context = Context(
        train.item_ids,
        train.titles,
        train.attributes,
        words,
        recolumn(train.item_words, train.terms, words),
        encoded=encoder.encode(texts) if encoder else None,
        word_vectors=_word_vectors(train, words, settings.text, workspace),
        max_words=settings.text.max_words,
        has_reviews=likes.words.nnz > 0,
        has_views=len(train.views) > 0,
        dated=dated,
        repeats=settings.repeats,
    )
    notes = []
    if wants_encoder and not encoder:
        notes.append(f"The encoder {name} could not be downloaded, so titles were read by their words alone.")
    if source is not None and not (context.has_text and len(source.terms)):
        notes.append("A source is matched by titles or reviews, and one of the two domains has neither.")
    elif source is not None:
        lender = _source(source, encoder, workspace)
        context = replace(
            context, loan=Loan.of(lender, words, train.titles, all_words(likes, context), likes.popularity)
        )
    return likes, context, notes


def twins_found(likes: Likes, context: Context, source: Domain) -> tuple[str, pl.DataFrame]:
    """A line for the summary, and each item's best match for the report."""
    assert context.loan is not None
    twins = context.loan.twins(all_words(likes, context))
    confidence, best = twins.max(axis=1).toarray(), twins.argmax(axis=1)
    ours, theirs = (
        titles.zip_with(titles != "", ids)
        for titles, ids in ((context.titles, context.item_ids), (source.titles, source.item_ids))
    )
    matches = pl.DataFrame({"title": ours, "source_title": theirs.gather(best), "confidence": confidence})
    by = "words" if context.loan.by_title is None else "titles"
    line = f"{np.count_nonzero(confidence > SURE):,} of {len(best):,} items found a twin in the source, by their {by}."
    return line, matches.filter(confidence > 0)


def _source(domain: Domain, encoder: Encoder | None, workspace: Workspace) -> Source:
    if not domain.pairs["liked"].any():
        raise InputError("The source has no liked pair to learn from. Lower source.min_rating.")

    def build(folder: Path) -> None:
        logger.info("Learning from the source's %s interactions", f"{len(domain.pairs):,}")
        Source.learn(domain, encoder).save(folder)

    return Source.load(workspace.stage("source", [domain, encoder], build, shared=True).folder)


def _word_vectors(train: Domain, words: pl.Series, settings: TextSettings, workspace: Workspace) -> Dense | None:
    """Zeros for a word that has none. The `words` group learns topics from the text itself in any case."""
    if settings.vectors == LEARNED:
        return None
    vocabulary = vocabulary_of([train], settings, workspace)
    places = positions(words, vocabulary.words).fill_null(len(vocabulary)).to_numpy()
    return np.pad(vocabulary.vectors, [(0, 1), (0, 0)])[places]
