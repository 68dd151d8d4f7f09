import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tdar_tf.cache import Workspace
from tdar_tf.data.generated import generate_items, generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.data.storage import load_domain, save_domain
from tdar_tf.errors import InputError
from tdar_tf.presets import load_settings
from tdar_tf.runs.inputs import read_inputs

ORDERS = pl.DataFrame({"user": ["u", "v"], "item": ["a", "c"]})


def test_labels_are_attributes_and_amounts_addresses_and_codes_are_not():
    number = pl.int_range(60, eager=True)
    text = number.cast(pl.String)
    items = pl.DataFrame(
        {
            "item": text,
            "title": "Lamp",
            "brand": "maker " + text,
            "In stock": number % 2 == 0,
            "year": 2000 + number % 9,
            "price": number % 3,
            "weight": number % 3 + 0.25,
            "average_rating": number % 5,
            "photo": "https://shop.example/none.png",
            "thumbnail": b"\xff\xd8",
            "delivery": timedelta(days=2),
            "barcode": "400" + text,
            "care": "Wipe with a soft dry cloth, and keep it away from open flames and from water.",
        }
    )
    domain, _ = read_domain(pl.DataFrame({"user": ["u"], "item": "1"}), items=items)
    assert domain.attributes.row(1, named=True) == {"In stock": "false", "brand": "maker 1", "year": "2001"}
    assert "maker" in domain.terms


@pytest.mark.parametrize(
    ("name", "cell", "values"),
    [
        ("genres", "Drama|Action", "Action|Drama"),
        ("genres", "Drama, Action", "Action|Drama"),
        ("category", "Home, Garden", "Home, Garden"),
        ("categories", [["Home, Garden", "Pots"], ["Pots"]], "Home, Garden|Pots"),
    ],
)
def test_a_cell_may_hold_several_values(tmp_path, name, cell, values):
    (path := tmp_path / "items.jsonl").write_text(json.dumps({"id": "c", name: cell}))
    assert read_domain(ORDERS, items=path)[0].attributes[name].to_list() == ["", values]


def test_descriptions_and_attributes_follow_their_items(tmp_path):
    plots = ["word " * 200, "<p>Tea &amp;\n cake</p>", None]
    items = pl.DataFrame({"item": ["b", "c", "a"], "plot": plots, "colour": ["red", "blue", None]})
    domain, _ = read_domain(ORDERS, items=items)
    assert domain.descriptions.str.len_chars().to_list() == [0, 599, 10]
    save_domain(domain.keep(np.array([False, True])).compact(), tmp_path)
    kept = load_domain(tmp_path)
    assert (kept.descriptions.to_list(), kept.attributes.rows()) == (["Tea & cake"], [("blue",)])
    assert read_domain(ORDERS, items=items.with_columns(colour=pl.lit("red")))[0].fingerprint() != domain.fingerprint()


def test_warnings_about_the_items(caplog):
    orders = pl.DataFrame({"user": "u", "item": ["007", "008", "9"]})
    read_domain(orders, items=pl.DataFrame({"id": [7, 8, 9], "title": "Pen"}))
    assert caplog.messages == [
        "2 of the 3 sold items are not among the items, so they have no title, such as '007' beside '7' in the items."
    ]
    read_domain(orders, items=pl.DataFrame({"id": orders["item"], "Bezeichnung": "Pen"}))
    assert "give no words" in caplog.messages[1]


def test_held_out_parts_hold_no_description():
    split = split_domain(read_domain(generate_reviews(200, 30, 20), items=generate_items(20))[0])
    assert (list(split.train.optional_tables()), split.test.optional_tables()) == (["descriptions"], {})


def test_the_sources_items_are_read_and_key_its_cache(review_files, tmp_path):
    target, source, _ = review_files
    given = load_settings(), Workspace(tmp_path)
    assert set(read_inputs(target, source, None, *given).source.titles) == {""}
    items = generate_items(60, shop="films")
    assert set(read_inputs(target, source, None, *given, source_items=items).source.titles) == set(items["title"])
    with pytest.raises(InputError, match="without a source"):
        read_inputs(target, None, None, *given, source_items=items)
