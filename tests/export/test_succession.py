"""A model whose data falls short of the live version's does not follow it."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import tensorflow as tf

import tdar_tf as tdar
from tdar_tf.data.generated import generate_reviews
from tdar_tf.errors import InputError
from tdar_tf.export.succession import check_succession, exported_users
from tdar_tf.export.versions import MANIFEST_FILE, list_versions, write_manifest
from tdar_tf.retrieval.ids import IdTable
from tests.serving.toy import only_signatures

FORMAT_1_RUN = Path(__file__).parents[1] / "runs/stored/format-1"
USERS = pl.Series([f"é{number}" for number in range(100)])
NOON = 1_700_049_600
LIVE = {"interactions": 1000, "last_time": NOON}


def write_version(folder, about, users=USERS):
    tf.train.Checkpoint(users=IdTable(users)).write(str(folder / "variables" / "variables"))
    write_manifest(folder, {"about": about})


@pytest.mark.parametrize(
    ("data", "users"),
    [
        (LIVE, USERS),
        ({"interactions": 800, "last_time": NOON + 1}, USERS[20:]),
        ({"interactions": 1000}, USERS),
    ],
)
def test_the_same_data_a_moving_window_and_a_run_that_recorded_no_date_may_follow(tmp_path, data, users):
    write_version(tmp_path / "1", {"data": LIVE})
    assert check_succession(tmp_path, data, users) is None


@pytest.mark.parametrize(
    ("changes", "users", "figures"),
    [
        ({"interactions": 799}, USERS, "it has 799 interactions, down from 1,000"),
        ({"last_time": NOON - 60}, USERS, "its latest date is 2023-11-15 11:59:00, back from 2023-11-15 12:00:00"),
        ({"last_time": None}, USERS, "it has no dates, and they ran to 2023-11-15 12:00:00"),
        ({}, USERS[21:], "21 of 100 users are gone"),
        ({}, USERS + ".0", "100 of 100 users are gone"),
        ({"interactions": 200}, USERS[:40], "it has 200 interactions, down from 1,000; 60 of 100 users are gone"),
    ],
)
def test_each_shortfall_is_refused_with_its_figures(tmp_path, changes, users, figures):
    write_version(tmp_path / "1", {"data": LIVE})
    with pytest.raises(InputError, match=f"version 1's in .*: {figures}.*--force"):
        check_succession(tmp_path, LIVE | changes, users)


def test_a_version_of_the_first_release_is_compared_by_its_users_alone(tmp_path):
    write_version(tmp_path / "1", {"metrics": {}})
    check_succession(tmp_path, {"interactions": 1, "last_time": 0}, USERS)
    with pytest.raises(InputError, match=": 99 of 100 users"):
        check_succession(tmp_path, {"interactions": 1, "last_time": 0}, USERS[:1])


def test_the_live_version_is_the_highest_that_is_whole_and_not_withdrawn(tmp_path):
    for name in ("1", "2", "3", "4.withdrawn"):
        write_version(tmp_path / name, {"data": {"interactions": 1000 * int(name[0])}})
    shutil.rmtree(tmp_path / "3" / "variables")
    with pytest.raises(InputError, match=r"version 2's .* down from 2,000"):
        check_succession(tmp_path, LIVE, USERS)


@only_signatures("item_vector")
def test_export_exits_2_and_changes_nothing_until_it_is_forced(command, tmp_path, tmp_path_factory):
    reviews = generate_reviews(400, 50, 30, dates=True)
    settings = {"training.epochs": 1, "text.vectors": "learned"}
    live = tdar.train(reviews, config="paper", settings=settings, out=tmp_path_factory.mktemp("run")).export(tmp_path)
    assert set(exported_users(live)) == set(reviews["user_id"])
    data = json.loads((live / MANIFEST_FILE).read_bytes())["about"]["data"]
    assert data == {"interactions": reviews.n_unique(["user_id", "item_id"]), "last_time": reviews["timestamp"].max()}

    export = ["export", FORMAT_1_RUN, "--to", tmp_path, "--keep", 1]
    assert f"200 interactions, down from {data['interactions']:,}" in command(*export, status=2).stderr
    assert "Nothing was exported" in command(*export, "--force", "--at-least", "ndcg@10=1", status=2).stderr
    assert list(list_versions(tmp_path)) == [1]
    command(*export, "--force")
    assert tdar.load(FORMAT_1_RUN).export(tmp_path).name == "3"
