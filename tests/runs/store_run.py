"""Writes the small run that test_stored_run.py opens: `python -m tests.runs.store_run`.

Once a format is released its stored run stays as it is, and a new format gets a folder of its own.
"""

import shutil
from pathlib import Path

import tdar_tf as tdar
from tdar_tf.data.generated import generate_items, generate_reviews
from tdar_tf.runs.run_folder import FORMAT

STORED = Path(__file__).with_name("stored")

if __name__ == "__main__":
    folder = STORED / f"format-{FORMAT}"
    target, source = generate_reviews(200, 30, 20, words=5), generate_reviews(300, 30, 20, shop="films", words=5)
    config = Path(__file__).parents[1] / "tiny.yaml"
    shutil.rmtree(folder, ignore_errors=True)
    run = tdar.train(target, source, items=generate_items(22), config=config, out=folder)
    run.recommend(run.served.catalogue.user_ids[:3], k=3)[:, :4].write_csv(folder.with_suffix(".csv"))
    shutil.rmtree(folder / "logs")
    for name in ("report.html", ".lock"):
        (folder / name).unlink()
