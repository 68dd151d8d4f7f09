import json
import logging

import numpy as np
import polars as pl
import pytest

from tdar_tf.config import ReadSettings
from tdar_tf.data.generated import generate_items, generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.data.storage import load_domain, save_domain
from tdar_tf.errors import InputError


def table(names, *rows):
    return pl.DataFrame(rows, dict.fromkeys(names.split(), pl.String), orient="row")


def words_of(counts, domain):
    return [" ".join(domain.terms.filter(row > 0)) for row in counts.toarray()]


def test_every_row_is_accounted_for():
    rows = ("a", "x", "one"), ("a", "x", "one"), (" a ", "x", "two"), (" ", "x", "lost"), (None, None, "lost")
    domain, summary = read_domain(table("user item text", *rows, ("b", "", "lost"), ("b", "y", None)))
    assert (summary.rows, summary.interactions, summary.users, summary.words) == (7, 2, 2, 2)
    assert summary.merged == {"exact copy": 1, "repeated pair": 1}
    assert summary.dropped == {"blank user id": 2, "blank item id": 1}
    assert "2 rows dropped: blank user id" in summary.lines()
    assert words_of(domain.pair_words(), domain) == ["one two", ""]


def test_the_order_of_rows_changes_nothing():
    frame = pl.concat(generate_reviews(150, 20, 20, seed=seed, dates=seed > 1) for seed in (2, 3)).with_columns(
        pl.col("timestamp") // 50_000_000
    )
    settings, items = ReadSettings(min_rating=4, k_core=3, thin_to=100), generate_items(25)
    first, second = (
        read_domain(frame.sample(fraction=1, shuffle=True, seed=seed), settings, part, sequence_tokens=3)
        for seed, part in enumerate([items, items.reverse()])
    )
    assert (first[0].fingerprint(), first[1]) == (second[0].fingerprint(), second[1])


def test_orders_and_reviews_merge_and_the_latest_rating_decides(tmp_path):
    orders = [("a", item, "2024-03-01") for item in "xyz"]
    table("Customer SKU OrderDate", *orders).write_csv(tmp_path / "orders.csv")
    reviews = ("a", "x", "bad", "1 star", "2024-02-01"), ("a", "y", "", "4,5", "2024-02-02")
    reviews += (("a", "y", "", "2", "2024-01-01"),)
    table("user item Opinion stars date", *reviews).write_parquet(tmp_path / "reviews.parquet")
    names = [tmp_path / "*", tmp_path / "orders.csv"]
    domain, summary = read_domain(names, ReadSettings(min_rating=4, text_column="opinion"))
    assert domain.liked().toarray().tolist() == [[0, 1, 1]]
    assert domain.seen().toarray().tolist() == [[1, 1, 1]]
    assert (summary.rows, summary.not_liked, domain.terms.to_list()) == (6, 1, ["bad"])


def test_only_a_row_that_is_the_same_in_every_column_is_an_exact_copy(tmp_path):
    frame = table("user item minutes", ("a", "x", "5"), ("a", "x", "90"), ("a", "x", "90"))
    frame.write_csv(tmp_path / "plays.csv")
    frame.write_ndjson(tmp_path / "plays.jsonl")
    for data in frame, *tmp_path.iterdir():
        assert read_domain(data)[1].merged == {"exact copy": 1, "repeated pair": 1}


def test_marks_for_nothing_are_no_ids(caplog):
    marks = "NULL", r"\N", "nan", "#N/A", "NA", "NA"
    domain, summary = read_domain(table("user item", ("c1", "x"), *((mark, "x") for mark in marks)))
    assert (domain.user_ids.to_list(), summary.dropped) == (["c1"], {"blank user id": 6})
    assert "Most rows are dropped (6 of 7)" in caplog.text
    assert read_domain(table("user item", ("NA", "x"), ("NA", "y"), ("JO", "x")))[0].user_count == 2


@pytest.mark.parametrize(
    ("cells", "items"),
    [
        ([["pen", "ink"], ["pen"], []], ["ink", "pen"]),
        (["['pen', 'ink']", '["pen"]', "[]"], ["ink", "pen"]),
        (["[1, 2]", "[3]"], ["1", "2", "3"]),
        (["pen; ink", "ink"], ["ink", "pen"]),
        (["pen|ink", "ink|pad"], ["ink", "pad", "pen"]),
        (["[REC]", "I, Robot", "shirt", "shirt|red"], ["I, Robot", "[REC]", "shirt", "shirt|red"]),
    ],
)
def test_a_cell_that_lists_items_gives_each(cells, items):
    assert read_domain(pl.DataFrame({"user": "u", "item": cells}))[0].item_ids.to_list() == items


def test_an_empty_column_loses_to_a_filled_one(tmp_path):
    frame = table("user_id email item timestamp date text comment", (None, "a@b", "x", "", "2024-01-02", None, "nice"))
    frame.write_csv(tmp_path / "a.csv")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_parquet(tmp_path / "a.parquet")
    for data in frame, *tmp_path.iterdir():
        assert read_domain(data)[1].columns == {
            "user": ["email"],
            "item": ["item"],
            "text": ["comment"],
            "time": ["date"],
        }


def test_reviews_that_were_nested_in_their_products():
    names = "id reviews.id reviews.username reviews.text reviews.rating reviews.date"
    domain, summary = read_domain(table(names, ("p1", "r1", "ann", "poor", "2", "2024-01-02")))
    assert (domain.user_ids[0], domain.item_ids[0], summary.not_liked, summary.words) == ("ann", "p1", 1, 1)
    assert summary.lines()[1].endswith("1 have a date, from 2024-01-02 to 2024-01-02")


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        ("who item c", {}, "no user column.*'who', 'item', 'c'.*--user-column"),
        ("user asin product_id", {}, "'asin' or 'product_id'.*--item-column"),
        ("user item text", {"text_column": "typo"}, "no text column called 'typo'"),
        ("user item text", {"min_rating": 3}, "no rating column.*--rating-column"),
        ("user item rating", {"item_column": "4"}, "no item column called '4'"),
        ("user item split", {}, "'3' is not train, validation or test"),
        ("user item text", {"k_core": 2}, "None of the 1 rows is left.*k-core"),
    ],
)
def test_refusals(names, settings, message):
    with pytest.raises(InputError, match=message):
        read_domain(table(names, ("1", "2", "3")), ReadSettings(**settings))


def test_numbered_customers_and_items_are_found_beside_their_names():
    frame = table("Order_No. Customer Customer_No. Product Item_Number", ("1", "Ann", "007", "Amp", "12"))
    domain, _ = read_domain(frame)
    assert (domain.user_ids[0], domain.item_ids[0]) == ("007", "12")


def test_options_name_and_skip_columns(caplog):
    frame = table("user item date Opinion", ("a", "x", "soon", "fine"))
    with caplog.at_level(logging.WARNING):
        domain, _ = read_domain(frame, ReadSettings(user_column="item", item_column="user", time_column="none"))
    assert (domain.user_ids[0], domain.item_ids[0]) == ("x", "a")
    assert "'Opinion'. Name it with --text-column" in caplog.text


def test_respelled_ids_stay_text_and_get_a_warning(caplog):
    domain, _ = read_domain(table("user item text", ("7", "a", ""), ("7.0", "a", "")))
    assert domain.user_count == 2
    assert "'7.0' look like numbers" in caplog.text


def test_k_core_repeats_until_all_are_strong():
    pairs = "ax", "ay", "bx", "by", "cy", "cz", "dz"
    domain, summary = read_domain(table("user item", *map(tuple, pairs)), ReadSettings(k_core=2))
    assert (domain.user_ids.to_list(), domain.item_ids.to_list()) == (["a", "b"], ["x", "y"])
    assert summary.dropped == {"outside the k-core": 3}


def test_thinning_follows_the_seed():
    frame = generate_reviews(200, 50, 40)
    first, again, other = (read_domain(frame, ReadSettings(thin_to=30), seed=seed)[0] for seed in (0, 0, 1))
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()
    assert first.seen().sum() == 30
    assert first.seen().sum(axis=1).min() == first.seen().sum(axis=0).min() == 1


@pytest.mark.parametrize(
    ("spell", "record"),
    [
        (repr, {"asin": "a", "title": "Amp &amp; Co", "description": "warm", "categories": [["tube"]]}),
        (json.dumps, {"asin": "a", "title": "Amp & Co", "description": ["warm", ""], "feature": ["tube"]}),
        (json.dumps, {"parent_asin": "a", "title": "Amp & Co", "description": [], "features": ["warm", "tube"]}),
    ],
)
def test_amazon_metadata_adds_an_unreviewed_item(tmp_path, spell, record):
    (path := tmp_path / "meta.json").write_text(f"{spell(record)}\n{spell(record)}")
    domain, summary = read_domain(table("user item text", ("u", "b", "zest")), items=path)
    assert (domain.titles.to_list(), summary.unreviewed_items) == (["Amp & Co", ""], 1)
    assert domain.seen().toarray().tolist() == [[0, 1]]
    assert words_of(domain.item_bags(), domain) == ["amp co tube warm", "zest"]
    assert domain.item_bags().max() == 1


def test_a_saved_domain_comes_back_and_damage_is_noticed(tmp_path):
    domain, _ = read_domain(generate_reviews(50, 10, 20, dates=True), items=generate_items(22), sequence_tokens=2)
    for kept in domain.without_words(), domain:
        save_domain(kept, tmp_path)
        assert load_domain(tmp_path).fingerprint() == kept.fingerprint()
    np.save(tmp_path / "sequences.npy", domain.sequences + 1)
    with pytest.raises(InputError, match="damaged"):
        load_domain(tmp_path)
    (tmp_path / "pairs.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="damaged"):
        load_domain(tmp_path)


def test_generated_shops_share_words_but_no_ids():
    (music, summary), (films, _) = (read_domain(generate_reviews(1000, 100, 80, shop=s)) for s in ("music", "films"))
    assert (summary.interactions, summary.users) == (1000, 100)
    assert not {*music.user_ids, *music.item_ids} & {*films.user_ids, *films.item_ids}
    assert "warm" in set(music.terms) & set(films.terms)
    assert generate_reviews(50).equals(generate_reviews(50))
