import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from tdar_tf.evaluation.comparison import differences, verdict
from tdar_tf.evaluation.report.breakdowns import by_cutoff, by_history, by_popularity, coverage
from tdar_tf.evaluation.report.page import Axis, Sample, Section, Table, write_figure
from tdar_tf.evaluation.report.results import Report, write_report

MARKUP = "\"'></svg><img src=x><script>{{ 7 * 7 }}</script>"
# Chrome first: GitHub's runner has a Chromium too, which cannot start there.
BROWSER = shutil.which("google-chrome") or shutil.which("chromium") or shutil.which("chromium-browser")
# The report forbids scripts, so a page around it does the measuring.
PROBE = """<meta charset=utf-8><pre></pre><script>
function measure(frame) {
  const page = frame.contentDocument, charts = [...page.querySelectorAll("svg")];
  const box = node => node.getBoundingClientRect();
  const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
  return {
    text: page.body.innerText,
    foreign: page.querySelectorAll("img, script, link, iframe").length,
    overflows: page.documentElement.scrollWidth > frame.clientWidth,
    drawn: charts.filter(chart => box(chart).width > 250 && chart.querySelector("g g path").getBBox().width).length,
    clipped: [...page.querySelectorAll("text")].filter(text => !inside(box(text), box(text.closest("svg")))).length,
  };
}
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(measure));
</script><iframe src=report.html width=1200></iframe><iframe src=report.html width=390></iframe>"""


@pytest.fixture(scope="module")
def results(evaluation_of):
    models = {"ours": (0.6, [0, 1, 2]), "close": (0.6, [1, 2, 3]), "weak": (0.1, [0, 1, 2])}
    return {name: [evaluation_of(chance, seed) for seed in seeds] for name, (chance, seeds) in models.items()}


@pytest.fixture(scope="module")
def page(results, tmp_path_factory):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(900, 8)), rng.normal(size=(50, 8))
    report = Report(
        title=MARKUP,
        verdict=verdict(results),
        evaluations=results,
        facts={"Target": MARKUP},
        curves={
            "TDAR": {"loss": [0.7, 0.5, float("nan")], "val_f1@2": [0.1, 0.2, 0.2], "user_accuracy": [1, 0.6, 0.5]}
        },
        alignment={"Before": (source, target + 3), "After": (source, target)},
        samples=[Sample(MARKUP, [MARKUP, "x" * 300], [(MARKUP, True)])],
        sections=[Section("Twins", tables=[Table(["Item", "Confidence"], [[MARKUP, 0.5]], bars=1)])],
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(path, report)
    return path


def test_the_verdict_claims_only_what_the_tests_show(results):
    assert verdict(results).endswith("ahead of weak; not clearly different from close.")
    assert verdict({"weak": results["weak"], "ours": results["ours"]}).endswith(": behind ours.")
    assert verdict({"ours": results["ours"]}).endswith("on the test rows.")


def test_p_values_are_corrected_for_the_number_of_pairs(results):
    among_all = differences(results)
    strongest = min(among_all, key=lambda pair: among_all[pair].p_value)
    assert among_all[strongest].p_value / differences(results, [strongest])[strongest].p_value == pytest.approx(3)


def test_breakdowns_add_up_to_the_whole(results):
    ours = {"ours": results["ours"][:1]}
    for chart, metric in [(by_history(ours), "ndcg@10"), (by_popularity(ours), "recall@10")]:
        sizes = [int(re.search(r"\((\d+)\)", label)[1]) for label in chart.categories]
        assert chart.categories[0].startswith("0 (")
        assert np.average(chart.series[0].y, weights=sizes) == pytest.approx(ours["ours"][0].metrics[metric])


def test_coverage_counts_the_items_in_any_top_ten(evaluation_of):
    assert coverage(evaluation_of(0.5, users=1)) == 10 / 400


@pytest.mark.parametrize("values", [[], [0], [0.5, 0.5], [-3, 1e6], [1e-9, 3e-9], [0.69314, 0.69315]])
def test_an_axis_encloses_its_values_with_distinct_labels(values):
    axis = Axis.around(values)
    assert all(axis.low <= value <= axis.high for value in values)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def test_the_page_is_escaped_and_needs_nothing_else(page):
    text = page.read_text()
    assert not re.search(r"<img|<script|<link|https?:", text)
    assert MARKUP in html.unescape(text)


def test_the_smallest_report(evaluation_of, tmp_path):
    report = Report("t", "v", {"only": [evaluation_of(0, users=1)]}, alignment={"Flat": (np.ones((2, 1)),) * 2})
    write_report(tmp_path / "report.html", report)
    assert not re.search(r"\bnan\b|Learning curves", (tmp_path / "report.html").read_text())


def test_a_figure_is_well_formed_svg(results, tmp_path):
    write_figure(tmp_path / "figure.svg", [by_cutoff({MARKUP: results["ours"]}, metric) for metric in ("f1", "ndcg")])
    assert len(ElementTree.parse(tmp_path / "figure.svg").findall(".//{*}polyline")) == 2


@pytest.mark.skipif(BROWSER is None, reason="needs chromium on PATH")
def test_the_page_in_a_browser(page, tmp_path):
    probe = page.with_name("probe.html")
    probe.write_text(PROBE)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    command = [BROWSER, *flags.split(), "--disable-component-update", "--allow-file-access-from-files"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    command += [f"--user-data-dir={tmp_path}", "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
    wide, narrow = json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
    for view in (wide, narrow):
        text = view.pop("text")
        assert view == {"foreign": 0, "overflows": False, "drawn": 9, "clipped": 0}
        assert text.count(MARKUP) == 6
        assert "ahead of weak" in text
