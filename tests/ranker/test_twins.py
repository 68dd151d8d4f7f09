"""Matching the target's items with the source's, and what the source leaves in a run."""

import io
import zipfile

import numpy as np
import polars as pl
import pytest

from tdar_tf.cache import Workspace
from tdar_tf.presets import load_settings
from tdar_tf.ranker.matching import SURE
from tdar_tf.ranker.source import Source
from tdar_tf.ranker.wording import all_words
from tdar_tf.recipes.ranker_context import gather_context
from tests.ranker.shops import TINY, domain, frame, titled

COUNT = 80


def sales(seed, text=None):
    """Popularity is the same in both shops."""
    rng = np.random.default_rng(seed)
    items = np.append(np.arange(COUNT), (COUNT * rng.random(900) ** 2).astype(int))
    reviews = {} if text is None else {"text": [text(rng, item) for item in items]}
    return frame(rng.integers(150, size=len(items)), items, **reviews)


def confidences(target, source, folder):
    likes, context, _ = gather_context(load_settings(TINY), target, source, False, Workspace(folder))
    return context.loan.twins(all_words(likes, context)).toarray()


def catalogue(titles, style):
    return titled([*titles, *(style.format(f"Name{n} Word{n}", 1990 + n % 9) for n in range(COUNT - len(titles)))])


def test_a_title_finds_its_twin_however_it_is_written_and_a_sequel_is_less_sure(tmp_path):
    ours = catalogue(["Big Green, The (1995)", "Portal 2", "Toy Story 2", "Nothing Alike"], "{}, The ({})")
    theirs = catalogue(["The Big Green", "Portal 2 - Xbox 360", "Toy Story", "Portal"], "The {} - Xbox 360")
    found = confidences(domain(sales(0), ours), domain(sales(1), theirs), tmp_path)
    assert found[:2].argmax(axis=1).tolist() == [0, 1]
    assert min(found[0, 0], found[1, 1]) > SURE > max(found[1, 3], found[3].max())
    assert found[2, 2] < found[1, 1]
    assert (found.diagonal()[4:] > SURE).all()


def review(rng, item):
    common = [f"common{word}" for word in rng.integers(40, size=6)]
    return " ".join([*common, *(f"name{item}of{part}" for part in rng.integers(3, size=2))])


def test_reviews_alone_find_twins_and_ids_never_matter(tmp_path):
    """Each of the source's items has the id of another of the target's."""
    source = sales(1, review)
    ids = source["item_id"].unique().sort()
    source = source.with_columns(pl.col("item_id").replace(ids, ids.reverse()))
    found = confidences(domain(sales(0, review)), domain(source), tmp_path)
    assert (found[:, ::-1].diagonal() > SURE).mean() > 0.9
    assert found.diagonal().max() < SURE


@pytest.mark.parametrize("shared", [0, COUNT // 4])
def test_rare_words_that_meet_by_chance_make_no_twins(shared, tmp_path):
    def shop(seed):
        def text(rng, item):
            chance = " ".join(f"rare{word}" for word in rng.integers(6000, size=8))
            return f"{review(rng, item if item < shared else item + seed * COUNT)} {chance}"

        return domain(sales(seed, text))

    found = confidences(shop(0), shop(1), tmp_path)
    assert (found.diagonal()[:shared] > SURE).all()
    assert (found[shared:].max(axis=1) > SURE).mean() < 0.1


def test_a_second_target_redoes_none_of_the_sources_work(tmp_path, monkeypatch):
    learned, learn = [], Source.learn
    monkeypatch.setattr(Source, "learn", lambda *given: learned.append(given) or learn(*given))
    for run, (target, source) in enumerate([(0, 7), (2, 7), (2, 8)]):
        confidences(domain(sales(target, review)), domain(sales(source, review)), tmp_path / str(run))
        assert len(learned) == (1, 1, 2)[run]


def contents(file):
    """Unpacked, where the format packs its strings."""
    if file.suffix == ".parquet":
        return pl.read_parquet(file).write_json().encode()
    if file.suffix == ".npz":
        with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as arrays:
            return b"".join(map(arrays.read, arrays.namelist())).replace(b"\0", b"")
    return file.read_bytes()


@pytest.mark.parametrize("kind", ["run", "export"])
def test_the_sources_users_are_in_no_file(kind, request):
    folder = request.getfixturevalue("tiny_run").folder if kind == "run" else request.getfixturevalue("tiny_export")
    everything = b"".join(contents(file) for file in folder.rglob("*") if file.is_file())
    assert b"music-fan-1" in everything
    assert b"films-fan-" not in everything
