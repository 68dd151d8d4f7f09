import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tdar_tf as tdar
from tests.runs.store_run import STORED


def test_a_stored_run_of_format_1_answers_as_it_did():
    run, expected = tdar.load(STORED / "format-1"), pl.read_csv(STORED / "format-1.csv")
    lists = run.recommend(expected["user_id"].unique(maintain_order=True), k=3)
    assert_frame_equal(lists[:, :4], expected, check_dtypes=False, abs_tol=1e-4)
    figures = run.evaluate()
    assert figures["metrics"] == pytest.approx(run.metrics["metrics"])
    assert figures["popularity"]["metrics"] == pytest.approx(run.metrics["popularity"]["metrics"])
