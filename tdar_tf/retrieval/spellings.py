"""From a request's text to the vocabulary's words: "mugs" finds "mug", and "door mat" finds "doormat" too."""

import numpy as np
import polars as pl
import tensorflow as tf

from tdar_tf.data import tokens
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.contract import MAX_WORDS
from tdar_tf.retrieval.ids import UNKNOWN, IdTable
from tdar_tf.retrieval.tables import RaggedTable, first_values, ragged, row_ids, stored, take
from tdar_tf.retrieval.tokenize import tokenize

# Regular English plurals, as a pattern of the singular and its replacement. Shorter words are mostly not nouns.
_PLURALS = (
    (r"^([a-z]{2,}[a-rt-z])$", "${1}s"),
    (r"^([a-z]{2,}(?:[sxzo]|[cs]h))$", "${1}es"),
    (r"^([a-z]+[^aeiou])y$", "${1}ies"),
    (r"^([a-z]{2,}[lari])fe?$", "${1}ves"),
)
_SINGULARS = (
    (r"([a-rt-z])s$", "${1}"),
    (r"([sxzo]|[cs]h)es$", "${1}"),
    (r"ies$", "y"),
    (r"ves$", "f"),
    (r"ves$", "fe"),
)
MOST_PHRASES = 50_000


class Spellings(tf.Module):
    """A table from each spelling to its words. A word that is known as typed is always among them."""

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self.literal = catalogue.literal_words
        known = pl.DataFrame({"spelling": catalogue.words}).with_row_index("word")
        plurals, singulars = _rewritten(known, _PLURALS), _rewritten(known, _SINGULARS)
        plurals = _unlike(plurals, known) if self.literal else plurals
        single = pl.concat([known, plurals, _unlike(singulars, known)]).unique(maintain_order=True)
        phrases = _phrases(catalogue.titles, known)
        entries = pl.concat([single, _unlike(pl.concat([phrases, _rewritten(phrases, _PLURALS)]), single)])

        spellings = entries["spelling"].unique().sort()
        self.spellings = IdTable(spellings)
        # The first row of each table answers for UNKNOWN.
        rows = entries["spelling"].rank("dense").to_numpy()
        self.words = RaggedTable.of_pairs(rows, entries["word"].to_numpy(), len(spellings) + 1)
        self.is_single, self.is_known = (
            stored(np.append(False, spellings.is_in(part["spelling"].implode())), tf.bool) for part in (single, known)
        )

    def find(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Word ids `[B, None]`. Two neighbours that make one word together each bring that word too."""
        typed = tokenize(text)
        alone = self.spellings.find(typed.values)
        joined = self.spellings.find(typed.values[:-1] + typed.values[1:])
        rows = row_ids(typed)
        joins = take(self.is_single, joined + 1) & (rows[:-1] == rows[1:])
        if self.literal:
            known = take(self.is_known, alone + 1)
            joins &= ~(known[:-1] & known[1:])
        joined = tf.concat([[UNKNOWN], tf.where(joins, joined, UNKNOWN), [UNKNOWN]], 0)
        each = tf.stack([alone, joined[: tf.size(alone)], joined[1 : tf.size(alone) + 1]], axis=1)
        words = self.words.rows(tf.reshape(each, [-1]) + 1)
        return first_values(ragged(words.values, tf.gather(words.row_splits, 3 * typed.row_splits)), MAX_WORDS)


def _rewritten(entries: pl.DataFrame, rules: tokens.Rules) -> pl.DataFrame:
    spelling = pl.col("spelling")
    forms = (entries.filter(spelling.str.contains(rule[0])).with_columns(spelling.str.replace(*rule)) for rule in rules)
    return pl.concat(forms).filter(spelling.str.len_chars() > 2)


def _unlike(entries: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return entries.join(others, on="spelling", how="anti", maintain_order="left")


def _phrases(titles: pl.Series, known: pl.DataFrame) -> pl.DataFrame:
    """The commonest neighbours in titles, spelled as one word, once for each of their two words."""
    words = pl.DataFrame({"first": tokens.tokenize(titles)}).with_row_index("title").explode("first")
    pairs = words.with_columns(second=pl.col("first").shift(-1)).filter(pl.col("title").diff(-1) == 0)
    counted = pairs.group_by("first", "second").len().sort("len", "first", "second", descending=[True, False, False])
    kept = counted.head(MOST_PHRASES).select(
        spelling=pl.col("first") + pl.col("second"), part=pl.concat_list("first", "second")
    )
    parts = kept.unique("spelling", keep="first", maintain_order=True).explode("part")
    found = parts.join(known.rename({"spelling": "part"}), on="part", maintain_order="left")
    return found.filter(pl.len().over("spelling") == 2).select("word", "spelling")
