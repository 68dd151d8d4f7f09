import numpy as np
import polars as pl
import pytest

from tdar_tf.data.generated import generate_items, generate_reviews
from tdar_tf.retrieval import contract, frames
from tdar_tf.signals import scorer as scorer_module

WEIGHTS = {"popularity": 0.5, "near_topics": 2.0, "one_step": 1.0, "own_words": 1.0}


@pytest.fixture(scope="module")
def large(make_shop):
    """Past the size at which every item is scored."""
    shop = make_shop(generate_reviews(9000, 900, 2400, words=8), generate_items(2500))
    assert shop.domain.item_count > scorer_module.SCORE_ALL_UP_TO
    return shop.recommender(**WEIGHTS)


def test_a_shortlist_finds_nearly_all_of_the_best_and_scores_them_as_pairs(large):
    users = np.arange(40)
    found, scores = large.top_items(users, 10)
    everything = large.catalogue.item_ids.to_list()
    exact = frames.recommend(large, large.catalogue.user_ids[:40], allow=everything)
    lists = frames.recommend(large, large.catalogue.user_ids[:40])
    both = lists.join(exact, on=["user_id", "item_id"])
    assert len(both) >= 0.95 * len(exact)
    np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-4)
    assert all(len(set(row)) == 10 for row in found)

    alone, alone_scores = large.top_items(users[7:8], 10)
    assert alone.tolist() == found[7:8].tolist()
    np.testing.assert_allclose(alone_scores, scores[7:8], atol=1e-4)


def test_candidates_widen_to_the_whole_catalogue(large):
    best = frames.recommend(large, ["music-fan-3"], k=1000)["item_id"]
    rest = frames.recommend(large, ["music-fan-3"], k=1000, deny=best)["item_id"]
    assert len({*best, *rest}) == 2000


def test_words_and_fresh_items_move_the_list(large):
    assert frames.recommend(large, text="blues")["item_id"].str.starts_with("blues").mean() >= 0.8
    jazz = large.catalogue.item_ids.filter(large.catalogue.item_ids.str.starts_with("jazz"))[:30]
    user = "music-fan-800"
    before, after = (frames.recommend(large, [user], history=fresh)["item_id"] for fresh in (None, jazz))
    assert after.str.starts_with("jazz").sum() > before.str.starts_with("jazz").sum()


def test_reasons_name_the_shared_word_and_the_item_that_counted(make_shop):
    reviews = [(f"u{n}", item, text) for n in range(4) for item, text in (("amp", "warm tubes"), ("cab", "tubes loud"))]
    reviews += [(f"v{n}", item, text) for n in range(4) for item, text in (("pick", "thin nylon"), ("capo", "nylon"))]
    shop = make_shop(pl.DataFrame(reviews, ["user_id", "item_id", "text"], orient="row"))
    answer = frames.recommend(shop.recommender(**WEIGHTS), history=["pick", "amp"], reasons=True)
    reasons = {row["item_id"]: (row["words"], row["because"]) for row in answer.to_dicts()}
    assert reasons == {"cab": (["tubes"], "amp"), "capo": (["nylon"], "pick")}


def test_a_huge_history_and_an_item_in_every_history_cost_no_more_than_their_rows(make_shop):
    count = 100_000
    collector = pl.DataFrame({"user_id": "collector", "item_id": np.arange(count).astype(str)})
    others = np.arange(20_000)
    pairs = [
        pl.DataFrame({"user_id": others.astype(str), "item_id": items})
        for items in ("0", (count + others % 5).astype(str))
    ]
    shop = make_shop(pl.concat([collector, *pairs]))
    entries = sum(table.size for name, table in shop.tables.items() if name.endswith("_columns"))
    assert entries < len(shop.rows)
    lists = frames.recommend(shop.recommender(**WEIGHTS), ["collector", "7"])
    assert sorted(lists.filter(user_id="collector")["item_id"]) == [str(count + n) for n in range(5)]
    assert len(lists.filter(user_id="7")) == 10
    assert "0" not in lists["item_id"]


def test_requests_with_no_history_or_no_row_are_answered(shop):
    recommender = shop.recommender(**WEIGHTS)
    by_text = frames.recommend(recommender, text="blues", k=3, reasons=True)
    assert by_text["words"].to_list() == [["blues"]] * 3
    assert set(by_text["because"]) <= {"", None}
    for name, signature in contract.SIGNATURES.items():
        nothing = {field: values[:0] for field, values in contract.request(name).items()}
        assert [len(each) for each in recommender.call(name, nothing).values()] == [0] * len(signature.outputs)
