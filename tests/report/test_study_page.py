"""The page and the figure of a study that ran on the built-in model, and of results made to be awkward."""

import csv
import re
import shutil
from xml.etree import ElementTree

import pytest

import gcl_sampler
from gcl_sampler.plans.paired import Ratio
from gcl_sampler.plans.verdicts import Verdict
from gcl_sampler.report.bar_chart import BarGroup, render_bar_chart
from gcl_sampler.report.changes import describe_changes
from gcl_sampler.studies.result import StudyFailure, StudyResult
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.report import write_report
from tests.report.pages import INJECTED, PHONE, page_data
from tests.report.workloads import FORMULA, MARKUP, renamed, write_workload
from tests.simulation.builtin import kernels

# Only the pointer chase waits for DRAM, so it alone gains from `near-dram`. It is not the longest kernel.
STUDY = f"""
gpu: turing
jobs: 1
mlflow: false
workloads: {{chase: chase, '{FORMULA}': sums}}
designs:
  stock:
  '{MARKUP}': slow-clock.config
  near-dram: near-dram.config
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    sums = renamed(kernels.compute_bound(), MARKUP)
    write_workload(home / "chase", [kernels.latency_bound(loads=6), *[sums] * 30])
    write_workload(home / "sums", [sums] * 12)
    (home / "near-dram.config").write_text("-dram_latency 10\n")
    (home / "slow-clock.config").write_text("-gpgpu_clock_domains 1137.5:1137.5:1137.5:3500.5\n")
    (home / "latency.yaml").write_text(STUDY)
    gcl_sampler.study(home / "latency.yaml", home / "out")
    return home / "out"


@pytest.fixture
def copy(study, tmp_path):
    shutil.copy(study / "study.json", tmp_path)
    return tmp_path


def percents(text):
    return [float(found.replace("−", "-")) for found in re.findall(r"[+−][\d.]+(?=%)", text)]


def texts(svg, group):
    return [text.text for text in ElementTree.fromstring(svg).findall(f".//*[@class='{group}']/{{*}}text")]


def test_the_winner_its_interval_and_the_kernel_that_causes_it_are_read_off_the_page(open_tab, study):
    with (study / "study.csv").open() as file:
        rows = {(row["workload"], row["design"], row["metric"]): row for row in csv.DictReader(file)}
    chase = rows["chase", "near-dram", "time_seconds"]
    # The other workload does not change, so the mean of two is the root of this one.
    mean = [100 * (float(chase[key]) ** 0.5 - 1) for key in ("ratio", "ratio_low", "ratio_high")]
    tab = open_tab(study / "study.html")

    assert re.match(r"near-dram is the fastest design.*a real speedup", tab.text("#finding"))
    winner, _, cause, _ = tab.labels(".card .value")
    assert (winner, cause) == ("near-dram", "pointer_chase")
    assert percents(tab.labels(".card")[1]) == pytest.approx(mean, abs=0.006) and mean[2] < 0
    assert tab.labels("#kernel-changes tbody td")[:2] == ["pointer_chase", "chase"]
    assert re.match(r"pointer_chase saves .* is DRAM, which fell", tab.text("#stall-changes .verdict"))

    slower = tab.row("designs", "<img src")
    assert percents(slower.inner_text())[0] == pytest.approx(20, abs=1) and "slower" in slower.inner_text()
    slower.click()
    assert "each cycle takes 1.200× as long" in tab.text("#kernel-changes .note")
    assert {row["Kernel"] for row in tab.export_csv("kernel-changes")} > {"pointer_chase"}
    assert f"'{FORMULA}" in {row["Workload"] for row in tab.export_csv("pairs")}
    assert tab.page.locator(INJECTED).count() == 0

    exported, written = tab.export("study", "SVG"), (study / "study.svg").read_text()
    assert ElementTree.canonicalize(exported) == ElementTree.canonicalize(written)
    tab.page.get_by_label("Metric of the figure").select_option("IPC")
    assert "IPC relative to baseline" in texts(tab.export("study", "SVG"), "axis")
    tab.resize(PHONE)
    assert not tab.overflows()


def test_links_scroll_in_a_sandboxed_frame_as_mlflow_shows_the_page(open_tab, study):
    page = open_tab(study / "study.html").page
    page.evaluate(
        """html => {
          const frame = document.createElement("iframe");
          Object.assign(frame, {sandbox: "allow-scripts", srcdoc: html});
          frame.style = "width: 1200px; height: 500px";
          document.body.replaceChildren(frame);
        }""",
        (study / "study.html").read_text(),
    )
    frame = page.frame_locator("iframe")
    frame.locator("body[data-ready]").get_by_role("link", name="Why").click()
    assert 0 <= frame.locator("#why").evaluate("part => part.getBoundingClientRect().top") < 100


def test_the_figure_has_a_legend_and_a_group_for_each_workload_and_their_mean(study):
    svg = (study / "study.svg").read_text()
    baseline, hostile, winner = texts(svg, "legend")
    assert (baseline, hostile[:20], winner) == ("stock (baseline)", MARKUP[:20], "near-dram")
    assert texts(svg, "group") == ["chase", FORMULA, "geomean"]


def test_bars_and_error_bars_end_at_their_values_on_the_axis():
    groups = [BarGroup("a", [Ratio(0.9, 0.8, 1.1), None]), BarGroup("b\0", [Ratio(1.2), Ratio(1, 0, 1e40)])]
    root = ElementTree.fromstring(render_bar_chart(groups, ["x", "y"], "stock", "Time"))
    *ticks, _ = root.findall(".//*[@class='axis']/{*}text")
    lines = root.findall(".//*[@class='grid']")
    height = {
        tick.text: float(re.search(",(.*)H", line.get("d"))[1])
        for tick, line in zip(ticks, lines, strict=True)
    }
    first, second, _ = root.findall(".//*[@class='bar']/{*}rect")
    assert (float(first.get("y")), float(second.get("y"))) == (height["1.0"], height["1.2"])
    assert float(first.get("height")) == pytest.approx((height["0.8"] - height["1.0"]) / 2, abs=0.02)
    whole, cut = (path.get("d") for path in root.findall(".//*[@class='ink error']"))
    assert f",{height['0.8']}V" in whole
    assert (whole.count("h"), cut.count("h")) == (2, 0)  # an interval that leaves the axis has no caps
    assert len(root.findall(".//*[@class='missing']")) == 1


def test_kernels_beyond_the_limit_share_a_row_that_keeps_the_sum(study):
    kernel = StudyResult.load(study)["chase", "near-dram"].kernels[0]
    rows = describe_changes({"d": {"w": [kernel] * 300}}, {}, in_seconds=True)["designs"][0]["rows"]
    assert (len(rows), rows[-1]["label"]) == (200, "(101 other kernels)")
    assert sum(row["share"] for row in rows) == pytest.approx(300 * kernel.change_share, rel=1e-4)


@pytest.mark.parametrize(
    ("ratio", "verdict", "winner"), [(0.99, "undecided", "None"), (1.1, "slower", "stock")]
)
def test_a_design_without_a_real_gain_is_not_called_the_winner(copy, ratio, verdict, winner):
    result = StudyResult.load(copy)
    means = {"time_seconds": Ratio(ratio, ratio - 0.02, ratio + 0.02)}
    designs = (
        *result.designs[:2],
        result.designs[2].model_copy(update={"means": means, "verdict": Verdict(verdict)}),
    )
    result.model_copy(update={"designs": designs}).save(copy)
    assert page_data(write_report(copy))["cards"][0]["value"] == winner


@pytest.mark.parametrize("design_count", [1, 3])
def test_a_study_in_which_only_the_baseline_has_results_still_has_a_page(open_tab, copy, design_count):
    result = StudyResult.load(copy)
    failed = [one.model_copy(update={"means": {}}) for one in result.designs[1:design_count]]
    left = {
        "designs": (result.baseline, *failed),
        "pairs": tuple(pair for pair in result.pairs if pair.design == "stock"),
        "failures": (StudyFailure(workload="lost", design=None, cause="it crashed."),),
    }
    result.model_copy(update=left).save(copy)
    tab = open_tab(write_report(copy))
    assert tab.text(".caveat") == "lost failed: it crashed."
    assert len(tab.export_csv("pairs")) == 2


def test_report_writes_a_studys_page_again_but_never_over_a_file_of_the_users(study, copy):
    assert write_report(copy).read_bytes() == (study / "study.html").read_bytes()
    assert write_report(copy / "study.json", copy / "mine.html") == copy / "mine.html"
    with pytest.raises(InputError, match="--truth is for one plan"):
        write_report(copy, truth=copy / "truth.csv")
    (copy / "study.svg").write_text("<svg>my own drawing</svg>")
    with pytest.raises(InputError, match="would be replaced"):
        write_report(copy)
