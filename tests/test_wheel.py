import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SCRIPT = """
from tdar_tf.presets import PRESETS, load_settings
print(PRESETS, load_settings("paper").refit)
"""


def test_the_wheel_holds_every_file_and_finds_its_presets_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    sources = [path for path in ROOT.glob("tdar_tf/**/*") if path.is_file() and "__pycache__" not in path.parts]
    assert ROOT / "tdar_tf" / "py.typed" in sources
    assert [path for path in sources if not (site / path.relative_to(ROOT)).exists()] == []

    environment = os.environ | {"PYTHONPATH": str(site)}
    shown = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, text=True)
    assert shown.strip() == f"{site / 'tdar_tf' / 'configs'} False"
