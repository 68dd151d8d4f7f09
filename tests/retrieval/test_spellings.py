from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tdar_tf.retrieval.spellings import Spellings
from tests.retrieval.shops import catalogue_of

WORDS = ["a", "as", "box", "candles", "door", "doormat", "glass", "knife", "mat", "mug", "mugs", "party", "pot", "tea"]
CATALOGUE = catalogue_of(np.eye(1, 2, dtype=bool), words=WORDS, titles=["Tea pot", "Glass"])


def found(catalogue, *texts):
    rows = Spellings(catalogue).find(tf.constant(texts, tf.string)).to_list()
    return [" ".join(WORDS[word] for word in row) for row in rows]


@pytest.mark.parametrize("literal", [False, True])
def test_an_unknown_spelling_finds_the_known_one(literal):
    words = {
        "boxes": "box",
        "Parties": "party",
        "knives": "knife",
        "glasses": "glass",
        "candle": "candles",
        "doormats": "doormat",
        "teapots": "tea pot",
        "do ormat": "doormat doormat",
        "": "",
        "as zither": "as",
        "potglass": "",
    }
    assert found(replace(CATALOGUE, literal_words=literal), *words) == list(words.values())


def test_known_words_bring_their_singular_and_their_compound_but_not_across_rows():
    assert found(CATALOGUE, "mugs", "mug", "door mats", "door", "mat") == [
        "mugs mug",
        "mug",
        "door doormat mat doormat",
        "door",
        "mat",
    ]


def test_a_format_1_catalogue_takes_known_words_as_typed(tmp_path):
    CATALOGUE.save(tmp_path)
    (tmp_path / "rules.json").unlink()
    assert found(CATALOGUE.load(tmp_path), "mugs", "door mat") == ["mugs", "door mat"]


def test_no_vocabulary_and_no_text_find_nothing():
    assert found(catalogue_of(np.eye(1, dtype=bool)), "mug shots", "") == ["", ""]
    assert found(CATALOGUE, "") == [""]
