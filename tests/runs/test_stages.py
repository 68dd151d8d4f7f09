import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tdar_tf import cache as stage_cache
from tdar_tf.cache import Workspace
from tdar_tf.config import ReadSettings
from tdar_tf.errors import InputError
from tdar_tf.runs import inputs


class Build:
    def __init__(self):
        self.calls = 0

    def __call__(self, folder):
        self.calls += 1
        (folder / "logs").mkdir()
        (folder / "logs" / "events").write_text("events")
        (folder / "result").write_text("whole")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TDAR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "work")


def test_a_stage_runs_again_only_for_other_inputs_settings_or_code(workspace, monkeypatch):
    build = Build()
    first = workspace.stage("a", [1, ReadSettings()], build)
    assert workspace.stage("a", [1, ReadSettings()], build) == first
    others = [
        workspace.stage("a", [2, ReadSettings()], build),
        workspace.stage("a", [1, ReadSettings(k_core=2)], build),
    ]
    monkeypatch.setattr(stage_cache, "code_digest", lambda: "edited")
    others.append(workspace.stage("a", [1, ReadSettings()], build))
    assert build.calls == len({first, *others}) == 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "result").write_text("whale"),
        lambda folder: (folder / "result").unlink(),
        lambda folder: (folder / "checksums.json").write_text("{"),
        lambda folder: (folder / "checksums.json").unlink(),
    ],
)
def test_a_damaged_entry_is_built_again(workspace, damage):
    build = Build()
    damage(workspace.stage("a", [], build, shared=True).folder)
    assert (workspace.stage("a", [], build, shared=True).folder / "result").read_text() == "whole"
    assert build.calls == 2


def test_a_failed_stage_leaves_its_progress_and_no_result(workspace):
    def fail(folder):
        (folder / "result").write_text("half")
        workspace.progress(folder).mkdir(parents=True)
        raise OSError

    def finish(folder):
        assert workspace.progress(folder).exists()
        assert not list(folder.iterdir())

    with pytest.raises(OSError):  # noqa: PT011
        workspace.stage("a", [], fail)
    assert not (workspace.stage("a", [], finish).folder / "result").exists()
    assert not list((workspace.folder / "progress").iterdir())


def test_only_shared_stages_serve_another_run_and_they_bring_their_logs(tmp_path):
    shared, own = Build(), Build()
    for name in ("first", "second"):
        workspace = Workspace(tmp_path / name, logs=tmp_path / name / "logs")
        workspace.stage("shared", [], shared, shared=True)
        workspace.stage("own", [], own)
    assert (shared.calls, own.calls) == (1, 2)
    assert (tmp_path / "second" / "logs" / "shared" / "events").exists()


def test_two_commands_that_need_one_stage_build_it_once(workspace):
    build, start = Build(), threading.Barrier(4)

    def need(_):
        start.wait()
        return workspace.stage("a", [], build, shared=True)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(need, range(4)))) == 1
    assert build.calls == 1


def test_another_worker_reads_the_chiefs_stages_and_writes_none(workspace, tmp_path):
    worker, build = replace(workspace, scratch=tmp_path / "scratch"), Build()
    done = workspace.stage("done", [], build)
    before = sorted(workspace.folder.rglob("*"))
    assert worker.stage("done", [], build) == done
    assert worker.stage("new", [], build).folder.is_relative_to(tmp_path / "scratch")
    assert sorted(workspace.folder.rglob("*")) == before


def test_a_full_cache_drops_what_was_used_longest_ago(workspace, monkeypatch):
    def megabyte(folder):
        (folder / "result").write_bytes(bytes(2**20))

    old, reused = (workspace.stage(name, [], megabyte, shared=True).folder for name in ("old", "reused"))
    for folder in (old, reused):
        os.utime(folder, (0, 0))
    workspace.stage("reused", [], megabyte, shared=True)
    monkeypatch.setattr(stage_cache, "CACHE_BYTES", 2**20)
    new = workspace.stage("new", [], megabyte, shared=True).folder
    assert [folder.exists() for folder in (old, reused, new)] == [False, True, True]


def test_the_source_is_keyed_by_content_and_cached_without_its_text(workspace, tmp_path, cache, monkeypatch):
    reads, read_domain = [], inputs.read_domain
    monkeypatch.setattr(inputs, "read_domain", lambda *a, **k: reads.append(a) or read_domain(*a, **k))
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text("user_id,item_id,text\na,x,my landlord never paid\nb,y,quiet film\n")
    shutil.copy(first, second)
    domains = [inputs.read_source(path, ReadSettings(), workspace)[0] for path in (first, second)]
    assert len(reads) == 1
    assert domains[0].fingerprint() == domains[1].fingerprint()
    assert not any(b"landlord never" in path.read_bytes() for path in cache.rglob("*") if path.is_file())

    first.write_text("user_id,item_id,text\na,x,loud film\n")
    assert inputs.read_source(first, ReadSettings(), workspace)[1].rows == 1


def test_a_source_that_changes_while_it_is_read_is_not_cached(workspace, tmp_path, monkeypatch):
    source, read_domain = tmp_path / "source.csv", inputs.read_domain
    source.write_text("user_id,item_id\na,x\n")

    def read_a_growing_file(*arguments, **options):
        source.write_text("user_id,item_id\na,x\nb,y\n")
        return read_domain(*arguments, **options)

    monkeypatch.setattr(inputs, "read_domain", read_a_growing_file)
    with pytest.raises(InputError, match="changed while"):
        inputs.read_source(source, ReadSettings(), workspace)
