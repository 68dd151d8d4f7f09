"""A page of tables and charts, laid out for templates/ and rendered with every value escaped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import jinja2

from tdar_tf.evaluation.statistics import Estimate

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tdar_tf.evaluation.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Series:
    """Points, with a 95% interval on each where `intervals` is given."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    intervals: Sequence[Estimate] = ()

    @classmethod
    def of(cls, name: str, estimates: Sequence[Estimate]) -> Series:
        """One estimate for each of a chart's categories."""
        return cls(name, range(len(estimates)), [each.mean for each in estimates], estimates)

    @property
    def points(self) -> list[tuple[float, float]]:
        return [(x, y) for x, y in zip(self.x, self.y, strict=True) if math.isfinite(y)]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def around(cls, values: Sequence[float], least_step: float = 0) -> Axis:
        """About five round ticks that enclose the values."""
        low, high = min(values, default=0), max(values, default=0)
        span = max(high - low, abs(high) / 100) or 1
        power = 10 ** math.floor(math.log10(span / 5))
        step = max(least_step, next(power * size for size in (1, 2, 5, 10) if power * size * 5 >= span))
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(first * step, last * step, {n * step: _tick(n * step) for n in range(first, last + 1)})

    def place(self, value: float, start: float, end: float) -> float:
        """The pixel of a value, on an axis drawn from `start` to `end`."""
        share = (value - self.low) / (self.high - self.low)
        return round(start + min(max(share, 0), 1) * (end - start), 1)


@dataclass(frozen=True)
class Chart:
    """Some series on common axes.

    Attributes:
        categories: if given, x counts through them.
        cloud: dots alone, on axes without meaning.
        signed: the figures can be negative. Otherwise intervals are cut at zero.
        palette: the series' names in the order of their colours, for charts that show only some of them.
    """

    title: str
    x_label: str
    series: Sequence[Series]
    categories: Sequence[str] = ()
    cloud: bool = False
    signed: bool = False
    palette: Sequence[str] = ()

    def colour(self, series: Series) -> int:
        return list(self.palette or (each.name for each in self.series)).index(series.name)

    @property
    def height(self) -> int:
        """In pixels: the plot, then a legend of three names a line."""
        return 282 + 18 * math.ceil(len(self.series) / 3)

    @cached_property
    def x(self) -> Axis:
        if self.categories:
            return Axis(-0.4, len(self.categories) - 0.6, dict(enumerate(self.categories)))
        values = [x for series in self.series for x in series.x]
        return Axis.around(values, least_step=float(all(isinstance(x, int) for x in values)))

    @cached_property
    def y(self) -> Axis:
        values = [y for series in self.series for _, y in series.points]
        ends = [end for series in self.series for each in series.intervals for end in (each.low, each.high)]
        floor = -math.inf if self.signed else 0
        return Axis.around([*values, *(max(end, floor) for end in ends), *([0] if self.categories else [])])


@dataclass(frozen=True)
class Table:
    """With `bars`, that column's estimates or shares are drawn too. A `folded` table opens from that text."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str | float | Estimate]]
    bars: int | None = None
    folded: str = ""

    @property
    def longest_bar(self) -> float:
        """A share is drawn against the whole."""
        cells = [] if self.bars is None else [row[self.bars] for row in self.rows]
        return max([1e-9, *(cell.high if isinstance(cell, Estimate) else 1 for cell in cells)])


class Sample(NamedTuple):
    """`recommended` holds each item, and whether the user went on to choose it."""

    user: str
    history: Sequence[str]
    recommended: Sequence[tuple[str, bool]]


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    samples: Sequence[Sample] = ()
    lines: Sequence[str] = ()


def write_page(path: Path, title: str, verdict: str, sections: Sequence[Section]) -> None:
    """Sections with nothing to show are left out."""
    shown = [section for section in sections if section.tables or section.charts or section.samples or section.lines]
    page = _TEMPLATES.get_template("page.html").render(title=title, verdict=verdict, sections=shown)
    path.write_text(page, encoding="utf-8")


def write_figure(path: Path, charts: Sequence[Chart], columns: int = 2) -> None:
    """The charts as one SVG file, in rows of `columns`."""
    figure = _TEMPLATES.get_template("figure.svg").render(charts=charts, columns=min(columns, len(charts)))
    path.write_text(figure, encoding="utf-8")


def _tick(value: float) -> str:
    size, suffix = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e4 else (1, "")
    return f"{value / size:.4g}{suffix}"
