import json
import shlex
from functools import cache

import numpy as np
import polars as pl

import tdar_tf as tdar
from tdar_tf.cli import options
from tdar_tf.retrieval import contract
from tdar_tf.serving.client import Client
from tests.docs.reference import DOCS
from tests.docs.test_guide import blocks

PAGE = (DOCS / "shop.md").read_text()
PRODUCTS = pl.DataFrame(
    {
        "item_id": [f"P{item}" for item in range(48)],
        "title": [f"{colour} {kind}" for kind in ("mug", "spade", "doormat") for colour in ("red", "blue") * 8],
        "category": np.repeat(["Kitchen", "Garden", "Hall"], 16),
        "brand": ["Acme", "Zenith", "Orbit", "Nova"] * 12,
    }
)


def orders():
    """Customers keep mostly to one category. The last product of each is never sold."""
    random = np.random.default_rng(0)
    customers = random.integers(100, size=900)
    categories = np.where(random.random(900) < 0.8, customers % 3, random.integers(3, size=900))
    items = 16 * categories + random.integers(15, size=900)
    columns = {"user_id": [f"C{each}" for each in customers], "item_id": [f"P{each}" for each in items]}
    return pl.DataFrame(columns | {"timestamp": 1_700_000_000 + 20_000 * np.arange(900)})


def test_each_slot_gives_what_the_page_says(command, small_default, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders().write_csv("orders.csv")
    PRODUCTS.write_csv("products.csv")
    # One open run answers everything, the server's requests too, so that each signature is traced once.
    monkeypatch.setattr(options, "open_run", cache(options.open_run))
    training, *requests = (shlex.split(line)[1:] for line in blocks(PAGE, "bash").splitlines())
    command(*training)
    run = options.open_run(type(tmp_path)("runs/shop"))
    monkeypatch.setattr(tdar, "load", lambda _: run)
    monkeypatch.setattr(Client, "predict", lambda _, signature, inputs: run.served.call(signature, inputs))

    def items_of(arguments):
        if arguments[0] == "query":
            lists = pl.DataFrame(json.loads(command(*arguments, "--json").stdout))
        else:
            command(*arguments, "--out", "list.csv")
            lists = pl.read_csv("list.csv")
        return lists.join(PRODUCTS, on="item_id", maintain_order="left")

    answers = map(items_of, requests)
    stranger, customer, visitor, again, discover, alike, extras, kitchen, acme, new = (next(answers) for _ in range(10))
    capped, varied, search, audience, served_alike, served_extras = answers
    had = set(orders().filter(user_id="C42")["item_id"])
    assert {len(each) for each in (stranger, customer, visitor, discover, alike, extras, kitchen, varied)} == {10}
    assert command(*requests[0]).stdout.count("bestseller") == 10
    assert "had before" in command(*requests[3]).stdout
    assert set(again["item_id"]) <= had
    assert len(again) == min(len(had), 10)
    assert not had & {*discover["item_id"], *extras["item_id"]}
    assert not {"P7", "P8"} & set(extras["item_id"])
    assert "P7" not in {*alike["item_id"], *varied["item_id"]}
    assert set(kitchen["category"]) == set(served_alike["category"]) == {"Kitchen"}
    assert set(acme["item_id"]) == {f"P{item}" for item in range(0, 32, 4)}
    assert set(new["item_id"]) == {"P15", "P31", "P47"}
    assert capped["brand"].value_counts()["count"].to_list() == [2] * 4
    assert search["title"][0].endswith("doormat")
    assert audience["user_id"].n_unique() == 20
    assert served_extras["item_id"].equals(extras["item_id"])

    frames = {}
    exec(blocks(PAGE, "python"), frames)
    assert frames["home"]["item_id"].equals(stranger["item_id"])
    assert frames["again"]["item_id"].equals(again["item_id"])
    assert frames["customers"]["user_id"].equals(audience["user_id"])
    assert not frames["emails"]["fallback"].any()

    (row,) = json.loads(blocks(PAGE, "json"))["instances"]
    assert tuple(row) == contract.SIGNATURES["slot"].inputs
    assert all(run.served.call("slot", contract.request("slot", **row))["item_id"][0])
