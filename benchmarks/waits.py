"""How long the default recipe's commands keep a user waiting, in units of the time that importing TensorFlow takes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks import shops
from benchmarks.commands import python, tdar
from benchmarks.table import Row
from tdar_tf.data.generated import generate_reviews

UNIT = "imports"
# One model with fixed settings, which is neither validated nor measured.
ALS = """
import sys, implicit, numpy, polars, scipy.sparse, threadpoolctl
threadpoolctl.threadpool_limits(1, "blas")
users, items = polars.read_csv(sys.argv[1]).select(polars.col("user_id", "item_id").rank("dense") - 1).to_numpy().T
liked = scipy.sparse.csr_matrix((numpy.ones(len(users), "float32"), (users, items)))
model = implicit.als.AlternatingLeastSquares(64)
model.fit(liked, show_progress=False)
lists, _ = model.recommend(numpy.arange(liked.shape[0]), liked, 10)
polars.DataFrame(lists).write_csv("als.csv")
"""


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        small, large = _files(data, folder)

        def one_import() -> float:
            return python(folder, "-c", "import tensorflow, keras").seconds

        one_import()  # It brings TensorFlow's files into memory.
        units = [one_import()]
        seconds = []
        for work, command, target in (
            (f"`train` on {small.name}", ["train --out small --target", small], 3),
            (f"`train` on {large.name}", ["train --out run --target", large], 6),
            ("`recommend --all` on that run", ["recommend run --all --out lists.csv"], 2),
            ("`export` of it", ["export run --to model"], 3),
        ):
            seconds.append(tdar(folder, *command).seconds)
            # A shared machine's pace drifts, so each command has the unit from just before and just after it.
            units.append(one_import())
            yield Row(work, seconds[-1] / fmean(units[-2:]), None, None, UNIT, target)
        yield Row('one import: `python -c "import tensorflow, keras"`', fmean(units), None, None, "s", None)
        als = python(folder, "-c", ALS, large).seconds
        yield Row(f"from {large.name} to every user's list", sum(seconds[1:3]), "implicit's ALS", als, "s", None)
        yield Row("`tdar demo`", tdar(folder, "demo").seconds, None, None, "s", 45)


def _files(data: Path | None, folder: Path) -> tuple[Path, Path]:
    """A few reviews and a log of purchases: real ones, or generated ones of the same sizes."""
    if data is not None:
        return data.resolve() / "magazines.csv.gz", data.resolve() / "steam.csv.gz"
    small, large = folder / "generated-reviews.csv", folder / "generated-purchases.csv"
    generate_reviews(2400, 350, 160, dates=True).write_csv(small)
    shops.reviews(12_000, 5000, 150_000).drop("text").write_csv(large)
    return small, large
