"""The pages in real Chromium. Every test also fails on a console error or a request."""

import csv
import re
from xml.etree import ElementTree

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.report.tradeoff import TradeoffPoint, write_tradeoff
from gcl_sampler.sampling import Score
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import sample
from tests.from_profile.stock import PROGRAM, write_profile
from tests.report.pages import INJECTED, LAPTOP, PHONE
from tests.report.workloads import FORMULA, MARKUP

FIGURES = ("timeline", "map", "mix", "graph", "ratios", "tradeoff", "reasons", "over-time", "drill")
TABLES = ("kernel-table", "cluster-table", "metrics", "ratio-table", "kernel-changes", "methods", "hotspots")


@pytest.fixture(scope="module")
def report(simulated, truth, tmp_path_factory):
    scores = {"sieve": Score(3, 3, 12, 4, None, None, {}), "pka": Score(1, 2, 5, 8, None, None, {})}
    return write_report(
        simulated, tmp_path_factory.mktemp("page") / "report.html", truth=truth, scores=scores
    )


@pytest.fixture
def tab(open_tab, report):
    """One page serves many tests, since loading it is what costs time."""
    opened = open_tab(report, keep=True)
    opened.page.keyboard.press("Escape")
    return opened


def test_the_estimate_its_interval_and_the_speedup_come_first(tab, simulated):
    with (simulated / "results.csv").open() as file:
        cycles = {int(row["launch"]): float(row["cycles"]) for row in csv.DictReader(file)}
    total = sum(one.weight * cycles[one.launch] for one in Plan.load(simulated).samples)
    first, second, *_ = tab.labels(".card")
    assert f"{total:,.0f}" in first and "95% interval" in first
    assert "Speedup" in second
    assert "built-in timing model" in tab.text(".caveat")


def test_selecting_a_cluster_in_the_table_selects_it_in_every_view(tab):
    row = tab.row("cluster-table", "uneven_rounds")
    title = f"Cluster {row.locator('td').first.inner_text()}"
    row.click()
    for selector in ("#selection", "#cluster h3", "#mix .note", "#graph .note", "#reasons .verdict"):
        assert re.match(rf"{title}\b", tab.text(selector)), selector
    assert "barrier" in tab.labels("#mix .ytick")
    assert any("FFMA" in label for label in tab.labels("#graph text"))
    assert title in tab.text("#over-time option:checked")
    assert tab.page.locator("#timeline .trace").nth(1).locator(".point").count() == 4
    tab.page.click("#selection")
    assert tab.page.locator("#cluster-table tr[aria-current=true]").count() == 0


@pytest.mark.parametrize(
    "mark",
    [
        "#timeline .trace:last-child .point",
        "#map .trace:last-child .point",
        "#reasons .trace:first-child .point:nth-child(2) path",
        "#ratios .trace:last-child .point:nth-child(2) path",
    ],
)
def test_selecting_a_mark_in_a_figure_selects_its_row_in_the_table(tab, mark):
    tab.click_mark(mark)
    chosen = tab.text("#cluster-table tr[aria-current=true] td")
    assert tab.text("#cluster h3") == f"Cluster {chosen}"


def test_the_table_sorts_filters_and_marks_merged_names(tab):
    for expected in (24, 1):
        tab.page.locator("#cluster-table th").get_by_role("button", name="Launches").click()
        assert tab.text("#cluster-table tbody td:nth-child(4)") == str(expected)
    tab.page.fill("#cluster-table input", "NS::scale")
    assert tab.labels("#cluster-table .badge") == ["2 names"]
    tab.page.click("#cluster-table tbody tr")
    assert tab.labels("#cluster summary") == [f"{FORMULA} · 16", "scale<float> · 8"]
    tab.page.fill("#cluster-table input", "")


def test_dragging_over_the_timeline_zooms_and_a_button_undoes_it(tab):
    def launches():
        return tab.page.locator("#timeline .trace").first.locator(".point").count()

    tab.page.select_option("#timeline select", "Warp instructions")
    area = tab.page.locator("#timeline .nsewdrag")
    area.drag_to(area, source_position={"x": 20, "y": 9}, target_position={"x": 200, "y": 12}, force=True)
    tab.page.wait_for_selector("#timeline button:text('Show all')")
    assert 0 < launches() < 20
    tab.page.click("#timeline button:text('Show all')")
    assert launches() == 40


@pytest.mark.parametrize(
    ("kernel", "verdict", "wait"),
    [
        ("pointer_chase", "latency-bound", r"IMAD · \d{3} cycles: DRAM, for 0020 LDG\.E"),
        ("uneven_rounds", "barrier-bound", r"BAR\.SYNC · .*\d\d cycles: barrier"),
        ("multiply_add", "compute-bound", r"FFMA · .*cycles: busy unit"),
        ("stream", "memory-bound", r"FADD · .*cycles: DRAM, for 01.0 LDG\.E"),
    ],
)
def test_a_kernel_built_to_have_one_bottleneck_is_diagnosed_from_the_views_alone(tab, kernel, verdict, wait):
    tab.row("cluster-table", kernel).click()
    assert tab.text("#reasons .verdict b") == tab.text("#over-time .verdict b") == f"{verdict}."
    tab.page.click("#hotspots tbody tr")
    assert re.search(wait, tab.text("#drill .verdict"))


def test_the_drill_down_goes_from_launch_to_block_to_warp_to_instruction(tab):
    tab.row("cluster-table", "pointer_chase").click()
    tab.page.click("#drill button:text('Launch 1')")
    assert [label.split(" · ")[0] for label in tab.labels("#drill .ytick")] == [
        f"Block {n}" for n in range(4)
    ]
    tab.page.select_option("#drill select", index=3)
    assert tab.labels("#drill .ytick") == ["Warp 0", "Warp 1"]
    tab.click_mark("#drill .trace:last-child .point path")
    tab.page.click("#drill button:text('Warp 0')")
    assert tab.labels("#drill .ytick")[:3] == ["0020 LDG.E", "0010 IMAD", "0020 LDG.E"]
    tab.page.click("#drill button:text('Next')")
    assert "15–28 of 49" in tab.text("#drill")


def test_selecting_a_reason_picks_it_out_and_the_summary_follows_its_menus(tab):
    tab.row("cluster-table", "uneven_rounds").click()
    chip = tab.page.locator("#reasons .toolbar button", has_text="operand")
    chip.click()
    assert {row["Waited for"] for row in tab.export_csv("hotspots")} == {"operand"}
    chip.click()
    tab.page.keyboard.press("Escape")
    seen = {tab.text("#reasons .toolbar")}
    for menu in ("Weighting", "Results"):
        tab.page.get_by_label(menu).select_option(index=1)
        seen.add(tab.text("#reasons .toolbar"))
        tab.page.get_by_label(menu).select_option(index=0)
    assert len(seen) == 3


def words_in(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


def test_every_figure_exports_as_svg_with_its_legend_and_its_subject(tab):
    tab.row("cluster-table", "uneven_rounds").click()
    cluster, launch = tab.text("#cluster h3"), tab.text("#over-time option:checked").split(" · ")[0]
    words = {figure: words_in(tab.export(figure, "SVG")) for figure in FIGURES}
    assert all("mixed · " in text for text in words.values())
    assert all(
        f"{cluster} · uneven_rounds" in words[figure] for figure in ("timeline", "map", "mix", "graph")
    )
    assert all("pointer_chase" in words[figure] for figure in ("timeline", "map"))  # in the legend alone
    assert all(launch in words[figure] and "barrier" in words[figure] for figure in ("over-time", "drill"))
    reasons = [chip.rpartition(" ")[0] for chip in tab.labels("#reasons .toolbar button")]
    legend = ElementTree.fromstring(tab.export("reasons", "SVG")).findall(".//*[@class='legendtext']")
    assert [entry.text for entry in legend] == reasons


def test_every_table_exports_as_csv(tab):
    tables = {table: tab.export_csv(table) for table in TABLES}
    assert all(tables.values())
    assert sum(int(row["Launches"]) for row in tables["cluster-table"]) == 40
    assert sum(float(row["Share of cycles"]) for row in tables["cluster-table"]) == pytest.approx(1, abs=1e-3)
    assert [row["Method"] for row in tables["methods"]] == ["this plan", "sieve", "pka*"]
    low, ratio, high = (
        float(tables["ratio-table"][0][f"Change: ratio{end}"]) for end in (" low", "", " high")
    )
    assert 1 < low < ratio < high


def test_selecting_a_kernel_picks_out_its_launches_within_a_cluster_that_merges_names(tab):
    tab.row("kernel-table", "scale<float>").click()
    assert tab.page.locator("#timeline .trace").nth(1).locator(".point").count() == 8
    tab.page.click("#kernel .toolbar button")
    assert "It merges 2 kernel names" in tab.text("#cluster .note")


def test_a_sweep_shows_the_clusters_and_kernels_behind_its_change_and_not_the_largest(tab):
    rows = tab.labels("#ratios .annotation-text")
    kernels = tab.labels("#kernel-changes td.wide")
    # Only three kernels load anything, so only they can feel a slower L2.
    loading = {"pointer_chase", "stream", "linear<1>"}
    assert {row.split(" · ")[1] for row in rows[1:4]} == set(kernels[:3]) == loading
    assert tab.text("#kernel-table td.wide") not in loading
    assert "slow-l2: a real slowdown: time +" in tab.text("#configurations .verdict")
    assert "is DRAM, which rose" in tab.text("#stall-changes .verdict")


@pytest.mark.parametrize("table", ["kernel-table", "cluster-table", "kernel-changes"])
def test_a_name_typed_as_it_is_shown_is_found(tab, table):
    tab.page.fill(f"#{table} input", "linear<1> ")
    found = tab.labels(f"#{table} td.wide")
    tab.page.fill(f"#{table} input", "")
    assert found == ["linear<1>"]


def test_each_row_of_an_instruction_opens_a_wait_for_that_rows_reason(tab):
    tab.row("cluster-table", "linear<1>").click()
    for reason in ("L2", "DRAM"):
        tab.row("hotspots", re.compile(f"FADD{reason}")).click()
        assert re.search(rf"FADD · \d+ cycles: {reason}", tab.text("#drill .verdict"))
        assert reason in tab.text("#hotspots tr[aria-current=true]")


def test_the_views_of_one_sample_follow_the_results_chosen_for_the_blocking_reasons(tab):
    tab.row("cluster-table", "pointer_chase").click()
    waits = []
    for results in (1, 0):
        tab.page.get_by_label("Results").select_option(index=results)
        tab.page.click("#hotspots tbody tr")
        waits.append(
            int(re.search(r"([\d,]+) cycles: DRAM", tab.text("#drill .verdict"))[1].replace(",", ""))
        )
        assert ["baseline", "slow-l2"][results] in tab.text("#over-time .note")
    assert waits[0] > waits[1] + 300


def test_the_keyboards_focus_stays_on_a_control_that_is_drawn_anew(tab):
    def focused_after(control, key="Enter"):
        tab.page.locator(control).first.press(key)
        return tab.text(":focus")

    tab.row("cluster-table", "pointer_chase").click()
    for _ in range(2):
        assert focused_after("#reasons button:has-text('DRAM')").startswith("DRAM")
    assert focused_after("#drill button:has-text('Launch')") == "Launch 1"
    assert focused_after("#drill select", "ArrowDown").startswith("Open a warp")
    assert focused_after("#drill select", "ArrowDown").startswith("Open an instruction")
    assert focused_after("#drill button:has-text('Warp')") == "Warp 0"
    assert [focused_after(f"#drill button:text('{turn}')") for turn in ("Next", "Previous")] == [
        "Next",
        "Previous",
    ]
    assert focused_after("#selection") == "Provenance"  # it hides itself, so its neighbour takes over


def test_names_with_markup_or_a_formula_stay_text_in_the_page_and_in_csv(tab):
    tab.row("cluster-table", "<img src").click()
    assert tab.text("#cluster code") == MARKUP
    assert any("<img src" in label for label in tab.labels("#reasons .annotation-text"))
    tab.page.keyboard.press("Escape")
    assert tab.page.locator(INJECTED).count() == 0
    assert tab.page.title() == "mixed · GCL-Sampler"
    assert {MARKUP, f"'{FORMULA}"} <= {row["Full name"] for row in tab.export_csv("cluster-table")}


def test_on_a_phone_in_the_dark_everything_fits_names_are_whole_and_print_is_dark_on_white(tab):
    def background():
        return tab.page.locator("#timeline .main-svg").first.evaluate("svg => svg.style.background")

    dark, white = "rgb(25, 29, 37)", "rgb(255, 255, 255)"
    tab.resize(PHONE)
    tab.page.click("#theme")
    assert background() == dark and not tab.overflows()
    cut = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).map(cell => cell.innerText)"
    assert tab.page.locator("td.wide").evaluate_all(cut) == []
    tab.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert background() == white
    assert tab.page.evaluate("getComputedStyle(document.body).color") == "rgb(26, 31, 41)"
    tab.page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert background() == dark
    tab.resize(LAPTOP)
    tab.page.click("#theme")


def test_a_plan_of_another_method_without_results_still_has_a_page(open_tab, traces, tmp_path):
    sample(traces, tmp_path, method="random", jobs=1)
    tab = open_tab(write_report(tmp_path))
    assert "Predicted speedup" in tab.text(".card")
    assert tab.labels("nav a") == ["Kernels", "Launches", "Clusters", "Provenance"]
    assert tab.page.locator("#timeline .trace").first.locator(".point").count() == 40


def test_the_evaluation_page_labels_each_method_once_and_exports_figures_with_units(open_tab, tmp_path):
    points = [
        TradeoffPoint("gcl", "a", 10, 0),
        TradeoffPoint("gcl", "b", 1000, 0.01),
        TradeoffPoint("pka", MARKUP, 5, 1.295, 1.5, True, (4, 12)),
    ]
    write_tradeoff(tmp_path / "page.html", points)
    tab = open_tab(tmp_path / "page.html")
    assert tab.labels("#tradeoff .annotation-text") == ["gcl", "pka*"]
    rows = tab.export_csv("methods")
    assert [row["Workload"] for row in rows] == ["a", "b", MARKUP]
    assert [rows[2][column] for column in ("Error (%)", "Worst seed (%)", "Launches scored")] == [
        "129.5",
        "150",
        "4 of 12",
    ]


def test_a_plan_from_a_profile_says_what_it_cannot_show(open_tab, tmp_path):
    sample(profile := write_profile(tmp_path / "run.csv", PROGRAM), tmp_path / "plan")
    tab = open_tab(write_report(tmp_path / "plan", results=profile))
    assert "knows only the GPU that was measured" in tab.text("body")
    assert "A profile does not show instructions" in tab.text("#mix")
    assert "Warp instructions" not in tab.text("#cluster")
