"""What can be shown of other systems without them."""

import os
import sys
from unittest.mock import Mock

import pytest

from tdar_tf import cli
from tdar_tf.disk import rename_whole
from tdar_tf.errors import InputError
from tdar_tf.layers.tfrs import load_tfrs


def test_on_windows_only_files_are_flushed_and_they_are_open_for_writing(tmp_path, monkeypatch):
    (tmp_path / "draft" / "inner").mkdir(parents=True)
    (tmp_path / "draft" / "inner" / "file").write_text("whole")
    flushed = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        # As Windows's own flush does, a write fails on a folder and on a file that is open only for reading.
        patch.setattr(os, "fsync", lambda descriptor: flushed.append(os.write(descriptor, b"")))
        rename_whole(tmp_path / "draft", tmp_path / "1")
    assert (len(flushed), (tmp_path / "1" / "inner" / "file").read_text()) == (1, "whole")


def test_without_tensorflow_recommenders_its_one_use_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_recommenders", None)
    with pytest.raises(InputError, match="pip install --no-deps tensorflow-recommenders"):
        load_tfrs.__wrapped__()


@pytest.mark.parametrize(("chosen", "found"), [({}, "true"), ({"TF_FORCE_GPU_ALLOW_GROWTH": "false"}, "false")])
def test_every_command_takes_gpu_memory_as_it_needs_it_unless_told_otherwise(monkeypatch, chosen, found):
    seen = []
    monkeypatch.setattr(os, "environ", dict(chosen))
    monkeypatch.setattr(cli, "gc", Mock())
    monkeypatch.setattr(cli, "app", lambda **_: seen.append(os.environ["TF_FORCE_GPU_ALLOW_GROWTH"]))
    cli.main()
    assert seen == [found]
