"""From a gzipped CSV to word counts, against the standard library in a loop."""

import csv
import gzip
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from scipy import sparse

from benchmarks.table import Row, best_time
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain

MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|&#?\w+;")
WORD = re.compile(r"\w+")


def read_in_a_loop(path: Path) -> tuple[list[tuple[str, str]], sparse.csr_array]:
    """Each row's ids and word counts. It folds no accents, parses no dates and merges nothing."""
    terms: dict[str, int] = defaultdict(count().__next__)
    pairs, columns, counts, ends = [], array("i"), array("f"), [0]
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            words = Counter(WORD.findall(MARKUP.sub(" ", row["text"]).lower()))
            pairs.append((row["user_id"], row["item_id"]))
            columns.extend(map(terms.__getitem__, words))
            counts.extend(words.values())
            ends.append(len(columns))
    return pairs, sparse.csr_array((counts, columns, ends))


def row(name: str, path: Path) -> Row:
    ours, baseline = best_time(lambda: read_domain(path), 3), best_time(lambda: read_in_a_loop(path), 2)
    return Row(f"read and tokenise {name}", ours, "csv and re in a loop", baseline, "s", 5)


def rows(data: Path | None) -> Iterator[Row]:
    if data is not None and (data / "imdb.csv.gz").exists():
        yield row("imdb.csv.gz", data / "imdb.csv.gz")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "generated.csv.gz"
        generate_reviews(100_000, 10_000, 4_000, dates=True, words=100).write_csv(path, compression="gzip")
        yield row("100,000 generated reviews", path)
