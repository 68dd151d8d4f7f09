from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from tdar_tf.data.generated import generate_reviews
from tdar_tf.presets import load_settings
from tdar_tf.recipes.folds import folds
from tdar_tf.signals import lists as lists_module
from tdar_tf.signals.evidence import gather_evidence
from tdar_tf.signals.lists import Examples, make_lists
from tdar_tf.signals.matrices import BLOCK
from tdar_tf.signals.names import SIGNALS


def lists_of(examples, lexicon, repeats=False):
    return make_lists(examples, gather_evidence(examples.rows, lexicon), repeats, np.random.default_rng(0))


def dense(tables, name, width):
    parts = tables[f"{name}_weights"].ravel(), tables[f"{name}_columns"].ravel(), BLOCK * tables[f"{name}_starts"]
    return sparse.csr_array(parts, shape=(len(parts[2]) - 1, width)).toarray()


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9)


def test_signals_match_dense_numpy(shop, monkeypatch):
    monkeypatch.setattr(lists_module, "VISITORS", 0)
    rows, tables = shop.rows, shop.tables
    users = np.flatnonzero(rows.liked.sum(axis=1) <= 16).astype(np.int32)
    lists = make_lists(Examples(rows, users, np.zeros_like(users)), tables, True, np.random.default_rng(0))
    liked = rows.liked.toarray()
    popularity, activity = liked.sum(axis=0), liked.sum(axis=1)
    history, length = liked[users], activity[users, None]

    step = liked / activity[:, None] ** 0.25 / popularity**0.5
    near = step.T @ step * (1 - np.eye(len(popularity)))
    newest = rows.histories(users)[:, :2]
    latest = unit((newest[..., None] == np.arange(len(popularity))).sum(axis=1))
    item_words, user_words = (dense(tables, f"{side}_words", len(tables["attention"])) for side in ("item", "user"))
    topics = tables["topics"]
    expected = {
        "popularity": np.log1p(popularity) + 0 * length,
        "had": history,
        "one_step": history @ near / length**0.5,
        "strong_step": history @ near**3 / length**1.5,
        "latest_step": latest @ near,
        "history_words": history @ item_words @ item_words.T / length**0.5,
        "own_words": user_words[users] @ unit(item_words).T,
        "topics": unit(history @ topics) @ topics.T,
        "closest_topics": (history[:, :, None] * (topics @ topics.T)).max(axis=1),
        "own_text": tables["user_text"][users] @ tables["item_text"].T,
    }
    present = lists["items"] >= 0
    for name, values in expected.items():
        found = lists["signals"][..., list(SIGNALS).index(name)]
        wanted = np.take_along_axis(values, lists["items"], 1)
        np.testing.assert_allclose(found[present], wanted[present], atol=2e-3, err_msg=name)


def test_a_hidden_pair_and_its_review_feed_none_of_its_signals(shop):
    def first_fold(rows):
        return next(folds(rows, load_settings(), np.random.default_rng(0)))

    examples = first_fold(shop.rows)
    hidden = ~np.isin(shop.rows.keys, examples.rows.keys)
    assert sorted(shop.rows.items[hidden]) == sorted(examples.items)
    other_words = shop.rows.words[np.where(hidden, 0, np.arange(len(hidden)))]
    before, after = (
        lists_of(first_fold(rows), shop.lexicon) for rows in (shop.rows, replace(shop.rows, words=other_words))
    )
    np.testing.assert_array_equal(before["signals"], after["signals"])
    assert not (before["history"] == before["items"][:, :1]).any()


def test_a_list_holds_distinct_unseen_items_that_stand_for_the_catalogue(make_shop):
    shop = make_shop(generate_reviews(4000, 500, 400, words=3))
    examples = next(folds(shop.rows, load_settings(), np.random.default_rng(0)))
    lists = lists_of(examples, shop.lexicon)
    liked = examples.rows.liked.toarray()
    for user, items in zip(lists["user"], lists["items"], strict=True):
        items = items[items >= 0]
        assert len(set(items)) == len(items)
        assert not liked[user, items].any()
    stood_for = 1 + (np.exp(lists["offsets"]) * (lists["items"] >= 0))[:, 1:].sum(axis=1)
    eligible = (liked.any(axis=0) & (liked[lists["user"]] == 0)).sum(axis=1)
    assert stood_for.mean() == pytest.approx(eligible.mean(), rel=0.03)


def test_the_hidden_item_is_weighted_as_any_other_candidate_in_its_place(make_shop):
    shop = make_shop(generate_reviews(2000, 400, 300, words=3))
    rows, user = shop.rows, shop.rows.users[-1]
    others = np.setdiff1d(rows.items, rows.items[rows.users == user]).astype(np.int32)
    lists = make_lists(Examples(rows, np.full_like(others, user), others), shop.tables, False, np.random.default_rng(0))
    as_hidden = dict(zip(lists["items"][:, 0], lists["offsets"][:, 0], strict=True))
    present = lists["items"] >= 0
    np.testing.assert_allclose(lists["offsets"][present], [as_hidden[item] for item in lists["items"][present]])
    assert min(as_hidden.values()) == 0 < max(as_hidden.values())
