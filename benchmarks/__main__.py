"""Print the speed table as Markdown: `python -m benchmarks [--data FOLDER] [PART ...]`."""

import argparse
import multiprocessing
from pathlib import Path

from benchmarks.table import print_cells, print_part

# The default recipe's parts, those that both recipes share, and the paper's.
PARTS = ["waits", "recipe", "titles", "scale", "startup", "reading", "training", "retrieval", "serving"]
HEADER = ["work", "ours", "baseline", "speed-up", "target", "met"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of real reviews")
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    arguments = parser.parse_args()
    print_cells(HEADER)
    print_cells(["---"] * len(HEADER))
    for part in arguments.parts:
        # A process of its own, so that one part's memory and thread pools don't slow the next.
        process = multiprocessing.get_context("spawn").Process(target=print_part, args=(part, arguments.data))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"the {part} benchmark failed")


if __name__ == "__main__":
    main()
