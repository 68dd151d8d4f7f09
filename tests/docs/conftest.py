import shutil

import pytest

from tdar_tf import presets


@pytest.fixture
def small_default(tiny_config, tmp_path_factory, monkeypatch):
    """Makes the default preset a small one, so that examples run as they are written."""
    folder = tmp_path_factory.mktemp("presets")
    shutil.copytree(presets.PRESETS, folder, dirs_exist_ok=True)
    presets.write_settings(
        presets.load_settings(tiny_config, {"refit": False, "control": False}), folder / "default.yaml"
    )
    monkeypatch.setattr(presets, "PRESETS", folder)
