"""The page of `compare` in real Chromium."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gcl_sampler.workflows.compare import compare
from tests.report.pages import INJECTED
from tests.report.workloads import FORMULA, MARKUP

NAMES = Path(__file__).parents[1] / "faults" / "inputs" / "compare-names"


@pytest.mark.parametrize("count", [1, 3])
def test_the_comparison_shows_ratios_keeps_names_as_text_and_leaves_gaps(open_tab, tmp_path, count):
    times = {"<b>a": {"same": 10, MARKUP: 10, FORMULA: 10}, "=b": {"same": 10, MARKUP: 40}, "c": {"same": 20}}
    for variant, kernels in times.items():
        with (tmp_path / f"{variant}.csv").open("w") as file:
            rows = ([name, 0, time] for name, time in kernels.items())
            csv.writer(file).writerows([["KernelName", "BeginNs", "EndNs"], *rows])
    compare([tmp_path / f"{variant}.csv" for variant in times][:count], tmp_path / "page.html")
    tab = open_tab(tmp_path / "page.html")
    tab.click_mark("#by-kernel .trace:last-child .point path")
    assert tab.text("#values tr[aria-current=true] td") == tab.text("#kernel h3")
    assert ElementTree.fromstring(tab.export("by-kernel", "SVG")).findall(".//{*}path")
    rows = tab.export_csv("values")
    if count == 3:
        assert [list(row.values())[1:] for row in rows] == [
            ["10", "40", "", "4", "", "30", "-10"],
            ["10", "10", "20", "1", "2", "0", "10"],
            ["10", "", "", "", "", "-10", "-10"],
        ]
        assert list(rows[0])[:3] == ["Kernel", "<b>a", "'=b"]
        assert tab.labels("#by-metric .annotation-text") == ["Time (ns)", "Launches"]
    assert f"'{FORMULA}" in {row["Kernel"] for row in rows}
    tab.page.get_by_label("Metric").select_option("Launches")
    tab.page.get_by_label("Totals or per launch").select_option("Per launch")
    assert tab.export_csv("values")[0]["<b>a"] == "1"
    assert tab.page.locator(INJECTED).count() == 0


def shown_rows(tab):
    """Each kernel with its ratio and its difference."""
    cells = tab.labels("#values tbody td")
    return list(zip(cells[::5], cells[3::5], cells[4::5], strict=True))


def test_a_count_that_rises_from_zero_ranks_first_and_is_not_called_missing(open_tab, tmp_path):
    compare([NAMES / "z_a.csv", NAMES / "z_b.csv"], tmp_path / "page.html")
    tab = open_tab(tmp_path / "page.html")
    tab.page.get_by_label("Metric").select_option("DRAM write bytes")
    assert shown_rows(tab) == [("spill", "from 0", "+9,000,000"), ("other", "1.01×", "+10")]
    assert tab.labels("#by-kernel .bartext")[:2] == ["from 0", "1.01×"]
    tab.row("values", "spill").click()
    assert tab.labels("#by-metric .annotation-text")[0] == "DRAM write bytes"


def test_kernels_are_new_or_gone_and_rank_by_difference_or_by_ratio(open_tab, tmp_path):
    compare([NAMES / "pt_a.csv", NAMES / "pt_b.csv"], tmp_path / "page.html")
    tab = open_tab(tmp_path / "page.html")
    assert [row[1:] for row in shown_rows(tab)[:3]] == [
        ("gone", "−7,000"),
        ("new", "+3,000"),
        ("3.00×", "+2,000"),
    ]
    assert tab.labels("#by-kernel .bartext")[:2] == ["gone", "new"]
    assert "Unmatched in pt_a, with 64.8% of its time: ampere_sgemm" in tab.text("main")
    tab.page.get_by_label("Order").select_option("By ratio")
    assert {row[1] for row in shown_rows(tab)[:2]} == {"3.00×", "0.333×"}
