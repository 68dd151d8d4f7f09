import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tdar_tf.config import TextSettings
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.errors import InputError
from tdar_tf.text.sequences import word_sequences
from tdar_tf.text.vocabulary import Vocabulary, build_vocabulary, choose_words, overlap_warnings, word_overlap
from tdar_tf.text.word_sets import word_sets


def domain_of(*texts, users=None, **options):
    frame = pl.DataFrame({"user": users or range(len(texts)), "item": range(len(texts)), "text": texts})
    return read_domain(frame, **options)[0]


def spell(rows, vocabulary):
    return [" ".join(vocabulary.words[int(word)] if word >= 0 else "_" for word in row) for row in rows]


def test_learned_vectors_are_repeatable_scaled_and_know_tastes(tmp_path):
    domains = [read_domain(generate_reviews(1000, 100, 80, shop=shop))[0] for shop in ("music", "films")]
    vocabulary, again = (build_vocabulary(domains, TextSettings(dimensions=16)) for _ in range(2))
    again.save(tmp_path)
    assert Vocabulary.load(tmp_path).fingerprint() == vocabulary.fingerprint()
    vector = dict(zip(vocabulary.words, vocabulary.vectors, strict=True))
    assert vector["warm"] @ vector["blues"] > 3 * abs(vector["warm"] @ vector["metal"])
    _, items = word_sets(domains[0], vocabulary, 10)
    assert 0.3 < np.linalg.norm(vocabulary.vectors[items].mean(axis=1), axis=1).mean() < 3


@pytest.mark.parametrize("texts", [[None], ["one"], ["same words"] * 3, ["one", "two three"]])
def test_little_or_no_text_gives_well_shaped_arrays(texts):
    domain = domain_of(*texts)
    vocabulary = build_vocabulary([domain], TextSettings())
    assert vocabulary.vectors.shape == (max(1, len(domain.terms)), 64)
    assert np.abs(vocabulary.vectors).max() < 10
    users, _ = word_sets(domain, vocabulary, 4)
    assert (users >= 0).sum(axis=1).tolist() == [len((text or "").split()) for text in texts]


def test_a_large_domain_does_not_crowd_out_a_small_one():
    assert choose_words([domain_of(*["a b c"] * 9, "b"), domain_of("y z", "z")], 2).to_list() == ["b", "z"]


def test_word_sets_prefer_rare_words_that_link_rows():
    domain = domain_of("the sm57 typo", "the sm57", "the", "the")
    vocabulary = build_vocabulary([domain], TextSettings())
    assert spell(word_sets(domain, vocabulary, 2)[0], vocabulary) == ["sm57 the", "sm57 the", "the _", "the _"]


def test_sequences_join_the_kept_reviews_in_order():
    domain = domain_of("z rare a cut", "held out", "a z a", users=["u"] * 3, sequence_tokens=3)
    vocabulary = Vocabulary(pl.Series(["a", "cut", "held", "z"]), np.zeros((4, 2), np.float32))
    users, items = word_sequences(domain.keep(np.array([True, False, True])), vocabulary, 4)
    assert (spell(users, vocabulary), spell(items, vocabulary)) == (["z a a z"], ["z a _ _", "_ _ _ _", "a z a _"])
    with pytest.raises(InputError, match="sequence_tokens"):
        word_sequences(domain_of("a"), vocabulary, 4)


def test_few_shared_words_are_reported_with_the_figure():
    target, source = domain_of("amp amp amp sehr"), domain_of("sehr gut")
    assert word_overlap(target, source.terms) == 0.25
    assert word_overlap(domain_of(None), source.terms) is None
    (warning,) = overlap_warnings(target, source, target.terms)
    assert warning.startswith("Only 25% of the words in the target's text occur in the source")


# gensim 4.4 wrote these: "Warm", "warm", "Café" and "other" in two dimensions.
@pytest.mark.parametrize("name", ["a.bin", "a.gz", "a.vec", "glove.txt", "a.kv", "large.kv"])
def test_vector_files(name):
    path = str(Path(__file__).with_name("vectors") / name)
    vocabulary = build_vocabulary([domain_of("warm cafe unknown")], TextSettings(vectors=path, max_vocabulary=2))
    assert (vocabulary.words.to_list(), vocabulary.vectors.tolist()) == (["cafe", "warm"], [[3, 4.5], [1, -2]])
    assert build_vocabulary([domain_of("unknown")], TextSettings(vectors=path)).vectors.tolist() == [[0, 0]]


def test_binary_rows_may_end_in_line_breaks_and_hold_any_byte(tmp_path):
    values = np.frombuffer(b"  \n?\n\n ?" * 2, "<f4").reshape(2, 2)
    (path := tmp_path / "a.bin").write_bytes(b"2 2\namp %b\nwarm %b\n" % (values[0].tobytes(), values[1].tobytes()))
    vocabulary = build_vocabulary([domain_of("warm amp")], TextSettings(vectors=str(path)))
    assert (vocabulary.words.to_list(), vocabulary.vectors.tolist()) == (["amp", "warm"], values.tolist())


def test_a_kv_file_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (path := tmp_path / "a.kv").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(InputError, match="no whole word2vec"):
        build_vocabulary([domain_of("warm")], TextSettings(vectors=str(path)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        b"3 2\nwarm 1 2\n",
        b"warm nan 1\n",
        b"user,item\n",
        b"99999999999 9\n",
        b"1 2\nwarm \0\0",
        b"a 1 2\nb 1\n",
    ],
)
def test_bad_vectors_are_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.txt"):
        build_vocabulary([domain_of("warm")], TextSettings(vectors=str(tmp_path / "a.txt")))
