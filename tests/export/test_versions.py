"""Publishing loses nothing: not to a kill, a second export or a mistyped folder."""

import signal
import subprocess
import sys

import pytest

from tdar_tf.errors import InputError
from tdar_tf.export.versions import check_format, list_versions, publish, write_manifest


def write(folder):
    (folder / "weights").write_text("whole")
    write_manifest(folder, {})


def whole_versions(base):
    for folder in list_versions(base).values():
        assert (folder / "weights").read_text() == "whole"
        assert (folder / "assets.extra/tdar.json").exists()
    return list(list_versions(base))


def start_export(base, before_publishing):
    script = f"""
import os, shutil, sys, time
from pathlib import Path
from tdar_tf.export import versions
def die(*_):
    os.kill(os.getpid(), 9)
def write(folder):
    (folder / "weights").write_text("whole")
    versions.write_manifest(folder, {{}})
    {before_publishing}
versions.publish(Path(sys.argv[1]), write, keep=2)
"""
    return subprocess.Popen([sys.executable, "-c", script, base], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_versions_count_up_as_numbers_and_the_last_are_kept(tmp_path):
    assert [publish(tmp_path / "a" / "b", write, keep=3).name for _ in range(11)][-2:] == ["10", "11"]
    assert whole_versions(tmp_path / "a" / "b") == [9, 10, 11]


def test_a_withdrawn_number_is_not_used_again(tmp_path):
    publish(tmp_path, write).rename(tmp_path / "1.withdrawn")
    assert publish(tmp_path, write, keep=1).name == "2"
    assert (tmp_path / "1.withdrawn" / "weights").exists()


def test_pruning_spares_what_is_not_ours(tmp_path):
    publish(tmp_path, write)
    (tmp_path / "2").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, write, keep=1)
    assert [path.name for path in sorted(tmp_path.glob("[!.]*"))] == ["2", "3", "notes.txt"]


@pytest.mark.parametrize("theirs", ["notes.txt", "2024/photo.jpg", "1/saved_model.pb"])
def test_a_folder_that_is_not_ours_is_left_as_it_was(tmp_path, theirs):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("mine")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="no model exported by tdar"):
        publish(tmp_path, write, keep=1)
    with pytest.raises(InputError, match="is a file"):
        publish(tmp_path / theirs, write)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("moment", "left"),
    [
        pytest.param('(folder / "weights").write_text("wh"); die()', [1, 2], id="writing"),
        pytest.param("Path.rename = die", [1, 2], id="publishing"),
        pytest.param(
            'shutil.rmtree = lambda old, **_: old.exists() and die((old / "weights").unlink())', [2, 3], id="pruning"
        ),
    ],
)
def test_sigkill_leaves_whole_versions_and_the_next_export_clears_up(tmp_path, moment, left):
    publish(tmp_path, write)
    publish(tmp_path, write)
    with start_export(tmp_path, moment) as process:
        assert process.wait(60) == -signal.SIGKILL
    assert whole_versions(tmp_path) == left
    publish(tmp_path, write)
    assert whole_versions(tmp_path) == [*left, left[-1] + 1]
    assert [path for path in tmp_path.glob(".*") if path.is_dir()] == []


def test_two_exports_at_one_folder_take_turns(tmp_path):
    with start_export(tmp_path, "print(flush=True); sys.stdin.read()") as first:
        first.stdout.readline()
        with start_export(tmp_path, "assert list(versions.list_versions(folder.parent)) == [1]") as second:
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(1)
            first.stdin.close()
    assert (first.returncode, second.returncode, whole_versions(tmp_path)) == (0, 0, [1, 2])


def test_a_later_format_gets_a_message(tmp_path):
    version = publish(tmp_path, write)
    check_format(version)
    write_manifest(version, {"format": 2})
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        check_format(version)
