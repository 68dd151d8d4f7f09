import pickle

import polars as pl

from tdar_tf.retrieval import frames


def test_without_a_refit_only_the_served_model_hides_held_out_items(plain_run, review_files):
    rows = pl.read_csv(review_files.target, infer_schema=False).select("user_id", "item_id")
    users = rows["user_id"].unique()
    served, evaluated = plain_run.recommend(users), frames.recommend(plain_run.evaluated, users)
    assert served.join(rows, on=rows.columns).is_empty()
    assert not evaluated.join(rows, on=rows.columns).is_empty()
    both = served.join(evaluated, on=rows.columns)
    assert len(both) == len(evaluated.join(rows, on=rows.columns, how="anti"))
    assert (both["score"] - both["score_right"]).abs().max() < 1e-5


def test_a_used_run_pickles_by_its_folder(plain_run):
    lists, pickled = plain_run.recommend(), pickle.dumps(plain_run)
    assert len(pickled) < 20_000
    assert pickle.loads(pickled).recommend().equals(lists)
