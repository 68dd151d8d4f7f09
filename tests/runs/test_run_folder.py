import itertools
import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from tdar_tf.errors import InputError
from tdar_tf.runs.run_folder import FORMAT, RunFolder, writing

PARTS = ("config.yaml", "models/evaluated", "models/served")


def write(folder, content, overwrite=False):
    with writing(folder, overwrite) as draft:
        (draft / "models").mkdir()
        for name in PARTS:
            (draft / name).write_text(content)


def contents(folder):
    run, found = RunFolder.open(folder), set()
    for name in PARTS:
        with run.reading(name) as path:
            found.add(path.read_text())
    return found


@pytest.fixture
def run(tmp_path):
    write(tmp_path / "run", "old")
    return tmp_path / "run"


def test_a_finished_run_is_replaced_only_when_asked(run):
    with pytest.raises(InputError, match="--overwrite"):
        write(run, "new")
    assert contents(run) == {"old"}
    write(run, "new", overwrite=True)
    assert contents(run) == {"new"}
    assert not (run / "unfinished").exists()


def test_a_folder_that_is_not_ours_is_never_written_to(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    for target in (tmp_path, tmp_path / "config.yaml"):
        with pytest.raises(InputError, match="new or empty folder"):
            write(target, "new", overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("config.yaml", "mine")]


def test_a_second_command_is_refused_and_leaves_the_first_alone(tmp_path):
    with writing(tmp_path, False) as draft:
        (draft / "config.yaml").write_text("first")
        with pytest.raises(InputError, match="Another command"):
            write(tmp_path, "second", overwrite=True)
        with pytest.raises(InputError, match=r"unfinished.*resumes"):
            RunFolder.open(tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "first"


def test_a_replacement_cut_short_at_any_step_leaves_one_whole_run(run, tmp_path):
    outcomes = []
    for allowed in itertools.count():
        folder = shutil.copytree(run, tmp_path / str(allowed))
        steps = itertools.count()

        def dying(step, steps=steps, allowed=allowed):
            def call(*arguments, **options):
                if next(steps) == allowed:
                    raise KeyboardInterrupt
                return step(*arguments, **options)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            for owner, name in ((Path, "rename"), (Path, "replace"), (Path, "rmdir"), (shutil, "rmtree")):
                patch.setattr(owner, name, dying(getattr(owner, name)))
            write(folder, "new", overwrite=True)
            break
        outcomes.append("".join(contents(folder)))
        write(folder, "next", overwrite=True)
        assert contents(folder) == {"next"}
    assert set(outcomes) == {"old", "new"}


def test_an_open_run_never_mixes_with_its_replacement(run):
    opened = RunFolder.open(run)
    write(run, "new", overwrite=True)
    with pytest.raises(InputError, match="replaced after it was opened"), opened.reading("models/served"):
        pass


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", json.dumps({"format": FORMAT + 1}), f"has format {FORMAT + 1}.*Upgrade"),
        ("run.json", "{", "damaged: run.json is not JSON"),
        ("run.json", "[]", "damaged: run.json lacks"),
        ("run.json", None, "no run in"),
        ("models/served", "odd", "damaged: models/served has changed"),
        ("models/served", None, "damaged: models/served is missing"),
    ],
)
def test_a_newer_or_damaged_run_says_so(run, name, content, message):
    if content is None:
        (run / name).unlink()
    else:
        (run / name).write_text(content)
    with pytest.raises(InputError, match=message):
        RunFolder.open(run)
