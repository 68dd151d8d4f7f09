from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tensorflow as tf

from tdar_tf.config import ReadSettings
from tdar_tf.data.reading import read_domain
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.histories import Histories
from tdar_tf.retrieval.ids import IdTable


@pytest.fixture(scope="module")
def catalogue():
    rows = {
        "user_id": ["ann", "ann", "ann", "ann", "bo", "cy"],
        "item_id": ["a", "b", "c", "d", "a", "e"],
        "rating": [5, 5, 1, 5, 5, 1],
        "timestamp": [1_700_000_000 + day * 86_400 for day in (2, 3, 4, 1, 1, 1)],
    }
    return Catalogue.from_domain(read_domain(pl.DataFrame(rows), ReadSettings(min_rating=4))[0], ["warm"])


def test_popularity_counts_only_likes(catalogue):
    assert catalogue.popularity.tolist() == catalogue.liked().sum(axis=0).tolist() == [2, 1, 0, 1, 0]


def test_a_saved_catalogue_is_the_same_in_a_folder_named_like_a_glob(catalogue, tmp_path):
    catalogue = replace(catalogue, attributes=pl.DataFrame({"brand": list("xyxyz")}), half_life=7)
    catalogue.save(tmp_path / "run[1]")
    loaded = Catalogue.load(tmp_path / "run[1]")
    for name, value in vars(catalogue).items():
        assert getattr(value, "equals", value.__eq__)(getattr(loaded, name)) is True


def test_an_item_bought_again_moves_to_the_front_of_the_history():
    rows = {"user_id": ["ann"] * 3, "item_id": ["a", "b", "a"], "date": ["2024-01-01", "2024-01-02", "2024-01-03"]}
    assert Catalogue.from_domain(read_domain(pl.DataFrame(rows), ReadSettings())[0]).pairs["item"].to_list() == [0, 1]


def test_a_query_holds_fresh_items_then_the_newest_liked_ones_up_to_the_cap(catalogue):
    given = tf.ragged.constant([[], [4, 0, 4, 2], [4, 3, 2, 1], [1], [3, 3]], tf.int32)
    query = Histories(catalogue, cap=3).query(tf.constant([0, 0, 1, 2, -1]), given, given, None, None)
    assert query.items.to_list() == [[1, 0, 3], [4, 1, 0], [4, 3, 2], [1], [3]]
    assert query.sent.to_list() == [[], [4, 0, 2], [4, 3, 2], [1], [3]]
    assert query.fresh.numpy().tolist() == [0, 1, 3, 1, 1]
    assert query.user.numpy().tolist() == [0, 0, 1, -1, -1]


@pytest.mark.parametrize("buckets", [2, tf.int64.max])
def test_ids_are_exact_text_even_when_hashes_collide(buckets):
    names = ["007", "7", "NA", "a b", "É", "é", "x\0y"]
    table = IdTable(pl.Series(names), buckets)
    found = table.find(tf.constant([*names, "", "07", "x", "a"]))
    np.testing.assert_array_equal(found, [*range(7), -1, -1, -1, -1])
    assert [name.decode() for name in table.name(found).numpy()] == names + [""] * 4
