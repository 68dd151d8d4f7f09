from collections import Counter

import polars as pl
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tdar_tf.data import tokens
from tdar_tf.data.counting import count_words
from tdar_tf.retrieval.tokenize import tokenize

in_graph = tf.function(tokenize, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)

EXAMPLES = {
    "The SM57's <b class='x'>GREAT</b>,<br/>3 < 4": "the sm57 s great 3 4",
    "R&amp;B&nbsp;caf&eacute; &#34;&amp;quot;<!-- hidden -->": "r b cafe",
    "Café Cafe\u0301 STRAßE İstanbul \uff21\uff4d\uff50™": "cafe cafe strasse istanbul amp",
    "ΟΔΌΣ Гитара हिन्दी": "οδοσ гитара हिन्दी",
    "sm57很好用。ギター": "sm57 很 很好 好用 用 ギ ギタ ター ー",
    f"👍 {'a' * 41} ok": "ok",
    "": "",
}
FRAGMENTS = [*"<>/&;# \n\taB7é\u0301ß好ดΣ\0\u00a0\u0085", "<br", "<!", "amp;", "eacute;", "x" * 20]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.characters(exclude_categories=["Cs", "Cn"])).map("".join)


def graph_tokens(texts):
    return [[word.decode() for word in row] for row in in_graph(tf.constant(texts, tf.string)).to_list()]


def assert_all_forms_agree(texts):
    series = pl.Series(texts, dtype=pl.String)
    expected = tokens.tokenize(series).to_list()
    assert graph_tokens(texts) == expected
    counts, terms, _ = count_words(series)
    assert counts.has_sorted_indices
    terms = terms.to_list()
    counted = [{terms[term]: count for term, count in zip(row.indices, row.data, strict=True)} for row in counts]
    assert counted == [Counter(words) for words in expected]


@pytest.mark.parametrize("text", EXAMPLES)
def test_examples(text):
    assert graph_tokens([text]) == [EXAMPLES[text].split()]
    assert_all_forms_agree([text])


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(TEXTS, max_size=6))
def test_training_and_the_graph_agree(texts):
    assert_all_forms_agree(texts)


def test_they_agree_on_every_character_of_the_common_planes():
    codes = [*range(0xD800), *range(0xE000, 0x12000), *range(0x1F000, 0x20100)]
    assert_all_forms_agree([" ".join(f"a{chr(code)}b" for code in codes[start::8]) for start in range(8)])


def test_bytes_that_are_not_text_separate_words():
    assert graph_tokens([b"warm\xffamp"]) == [["warm", "amp"]]
