"""How plainly an item's text says each word, and which words are worth finding or showing."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data.counts import padded, positions
from tdar_tf.data.tokens import tokenize
from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Dense, Sparse, damping, diagonal, entries, entry_rows, top_per_row, with_data
from tdar_tf.ranker.wording import wording_of

# What a word counts for in a description, and in all of an item's reviews, beside 1 in the title.
IN_DESCRIPTION, IN_REVIEWS = 0.6, 0.6
TELLING_WORDS = 32
# In any language, a word that more of the items have than this says nothing about one of them.
COMMON = 0.25
# English words that say nothing either, but can be too rare for that rule, as they are in titles.
_FUNCTION_WORDS = """
    about above across after again against all almost along already also although always among and another any anyone
    anything anywhere are aren around because been before behind being below between beyond both but can cannot could
    couldn did didn does doesn doing don done down during each either else enough etc even ever every everyone
    everything few for from get gets got had has have having her here hers herself him himself his how however into
    isn its itself just least less made make makes many may might more most much must myself neither never nor not
    nothing now off often once one only onto other others our ours out over own per quite rather really same she should
    since some someone something sometimes still such than that the their theirs them themselves then there these they
    this those though through throughout thus together too toward towards under until upon very via was wasn well were
    what whatever when whenever where wherever whether which while who whom whose why will with within without won would
    yet you your yours yourself
    a am an as at be by d do he i if in is it ll m me my no of on or re s so t to up us ve we
"""


def mentions(likes: Likes, context: Context) -> Sparse:
    """Items by words, from 0 to 1: by the title, else by the description or the share of the reviews that say it."""
    typed = tokenize(context.titles).list.unique().to_frame("word").with_row_index("item").explode("word")
    known = typed.with_columns(word=positions(typed["word"], context.words)).drop_nulls()
    titled = entries(known["item"], known["word"], np.ones(len(known)), context.item_words.shape)
    described = with_data(context.item_words, np.full(context.item_words.nnz, IN_DESCRIPTION))
    shares = damping(likes.by_item(np.diff(likes.words.indptr) > 0), 1) @ likes.item_bags
    reviewed = with_data(shares, IN_REVIEWS * shares.data**0.3)
    # Reviews bring a long tail of chance words, which the wording has cut.
    reviewed = reviewed * (wording_of(likes, context).items > 0)
    return titled.maximum(described).maximum(reviewed).astype(np.float32)


def rarity(said: Sparse, words: pl.Series) -> Dense:
    """For each word, from near 0 if all items have it or it is a function word, to 1 if only one item does."""
    count, holders = 1 + np.count_nonzero(np.diff(said.indptr)), np.bincount(said.indices, minlength=len(words))
    rare = np.log((count + 1) / np.maximum(holders, 1)) / np.log(count + 1)
    return (rare * np.where(_is_function_word(words), 0.05, 1)).astype(np.float32)


def telling_words(likes: Likes, context: Context) -> NDArray[np.int32] | None:
    """`[items, None]`: the words that a reason may show for each item, the most telling first, and then -1."""
    if not context.has_text:
        return None
    said, words = likes.once(mentions, context), context.words
    usual = max(COMMON * np.count_nonzero(np.diff(said.indptr)), 10)
    common = np.bincount(said.indices, minlength=len(words)) > usual
    fit = ~(common | _is_function_word(words) | words.str.contains(r"^(\d+|[a-z])$").to_numpy())
    stress = said * wording_of(likes, context).items
    merit = (said.power(4) @ diagonal(rarity(said, words)) + stress) @ diagonal(fit)
    merit.eliminate_zeros()
    merit = top_per_row(merit, TELLING_WORDS)
    rows, width = entry_rows(merit), max(np.diff(merit.indptr).max(), 1)
    order = np.lexsort((merit.indices, -merit.data, rows))
    return padded(rows, merit.indices[order], (said.shape[0], width)).astype(np.int32)


def _is_function_word(words: pl.Series) -> NDArray[np.bool_]:
    return words.is_in(_FUNCTION_WORDS.split()).to_numpy()
