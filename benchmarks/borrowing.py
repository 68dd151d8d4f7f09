"""What a source adds, by the target's size and the share of its items that the source has too.

    python -m benchmarks.borrowing JUDGE_FOLDER DATA --plot FILE.svg

The target and the source are the two halves of the users in the judge's `second-arcade` case.
"""

from dataclasses import replace
from pathlib import Path

from benchmarks.ablation import SPLIT_SEED, Trial, domain_of, judge_parser, load_judge
from benchmarks.table import print_cells
from tdar_tf.evaluation.report.page import Chart, Series, write_figure

GIVEN, IN_COMMON = (0.02, 0.06, 0.2, 0.6), (0.0, 0.5, 1.0)


def main() -> None:
    parser = judge_parser(__doc__)
    parser.add_argument("--plot", type=Path, required=True)
    arguments = parser.parse_args()
    judge, cases = load_judge(arguments.judge)
    case = cases.CASES["second-arcade"]
    target, source = cases.read_target(case, arguments.data), cases.read_source(case, arguments.data)
    shared, draws = (
        source.titles["title"].is_in(target.titles["title"].implode()),
        cases.uniform(source.titles["item_id"], "common"),
    )
    sources = []
    for share in IN_COMMON:
        titles = source.titles.filter(~shared.to_numpy() | (draws < share))
        sources.append(domain_of(cases.Domain(source.rows.join(titles, on="item_id", how="semi"), titles)))

    print_cells(["target rows", "NDCG@10 alone", *(f"{share:.0%} in common" for share in IN_COMMON)])
    sizes, gains = [], []
    for given in GIVEN:
        task = cases.task_of(replace(case, given=given), target, SPLIT_SEED)
        alone, *helped = (
            trial.quality(trial.fit()) for trial in (Trial(judge, task, each) for each in (None, *sources))
        )
        sizes.append(f"{len(task.given.rows):,}")
        gains.append([100 * (each / alone - 1) for each in helped])
        print_cells([sizes[-1], f"{alone:.4f}", *(f"{gain:+.1f}%" for gain in gains[-1])])
    series = [
        Series(f"{share:.0%} in common", list(range(len(GIVEN))), list(column))
        for share, column in zip(IN_COMMON, zip(*gains, strict=True), strict=True)
    ]
    chart = Chart("What the source adds to NDCG@10, in percent", "Rows in the target", series, sizes, signed=True)
    write_figure(arguments.plot, [chart])


if __name__ == "__main__":
    main()
