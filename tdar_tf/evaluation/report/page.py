"""A page of sections, rendered with every value escaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from tdar_tf.evaluation.report.charts import Chart
from tdar_tf.evaluation.report.samples import Sample
from tdar_tf.evaluation.statistics import Estimate

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tdar_tf.evaluation.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Table:
    """With `bars`, that column's estimates are also drawn. A `folded` table opens from a line with that text."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str | Estimate]]
    bars: int | None = None
    folded: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    samples: Sequence[Sample] = ()


def write_page(path: Path, title: str, verdict: str, sections: Sequence[Section]) -> None:
    """Sections with nothing to show are left out."""
    shown = [section for section in sections if section.tables or section.charts or section.samples]
    page = _TEMPLATES.get_template("page.html").render(title=title, verdict=verdict, sections=shown)
    path.write_text(page, encoding="utf-8")


def write_figure(path: Path, charts: Sequence[Chart], columns: int = 2) -> None:
    """The charts as one SVG file, in rows of `columns`."""
    figure = _TEMPLATES.get_template("figure.svg").render(charts=charts, columns=min(columns, len(charts)))
    path.write_text(figure, encoding="utf-8")
