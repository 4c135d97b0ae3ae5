"""Results and truth files after a trip through a spreadsheet, and plans after one through an editor."""

import json
import os
import shutil

import pytest

from gcl_sampler import Plan
from tests.cli.program import refusal, run
from tests.traces.synthetic import streaming, write_workload

HEADER = ("launch", "cycles", "l2_accesses", "l2_misses")
# The first three launches are alike, and so are their results.
ROWS = [(1, 6872, 1000, 250), (2, 6872, 1000, 250), (3, 6872, 1000, 250), (4, 1234567, 5000, 1250)]
CYCLES = 3 * 6872 + 1234567


def table(separator=",", cell=str, header=HEADER, rows=ROWS):
    return "".join(separator.join(line) + "\n" for line in [header, *(map(cell, row) for row in rows)])


CLEAN = table()


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    traces = write_workload(directory / "traces", [streaming(trips=1)] * 3 + [streaming(trips=9)])
    run("sample", traces, "-o", directory / "plan", "--method", "exact")
    return directory / "plan"


@pytest.fixture
def results(tmp_path):
    def write(content):
        (tmp_path / "results.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "results.csv"

    return write


SAVINGS = {
    "clean": CLEAN,
    "Excel's CSV UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": table("\t").replace("\n", "\r\n").encode("utf-16"),
    "separator hint": "sep=;\n" + table(";"),
    "English thousands": table(",", lambda value: f'"{value:,}"'),
    "German thousands": table(";", lambda value: f"{value:,}".replace(",", ".")),
    "French thousands": table(";", lambda value: f"{value:,}".replace(",", "\u00a0")).encode("cp1252"),
    "decimal points": table(",", lambda value: f"{value:.3f}"),
    "decimal commas": table(";", lambda value: f"{value:.2f}".replace(".", ",")),
    "scientific": table(",", lambda value: f"{value:.6E}"),
    "padded": table(" , ", lambda value: f"{value:>9}"),
    "title and blank rows": "Run of 3 May,,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "capitals and spaces": table(header=("Launch", "CYCLES", "L2 Accesses", "L2-misses")),
    "columns and rows reordered": table(header=HEADER[::-1], rows=[row[::-1] for row in ROWS[::-1]]),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "an index and names": table(header=("", *HEADER, "kernel"), rows=[(0, *row, "add") for row in ROWS]),
    "a total": CLEAN + f"Total,{CYCLES}",
    "joined to itself": CLEAN + "\ufeff" + CLEAN,
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_results_saved_another_way_give_the_same_estimate(plan, results, saving):
    output = run("estimate", plan, "--results", results(SAVINGS[saving]), "--json")
    assert output.json["cycles"]["estimate"] == CYCLES
    assert output.json["l2_hit_rate"]["estimate"] == 0.75
    assert output.stderr == ""


@pytest.mark.parametrize("saving", ["Excel's Unicode text", "German thousands", "a total"])
def test_truth_saved_another_way_gives_the_same_scores(plan, results, saving):
    def scores(content):
        options = ("--method", "exact", "--seeds", 1, "--json")
        return run("evaluate", plan.parent / "traces", "--truth", results(content), *options).json

    assert scores(SAVINGS[saving]) == scores(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(rows=ROWS[:3]), ": has no cycles for launch 4."),
        (table(rows=[]), ": has no cycles for launch"),
        (CLEAN.replace("1234567", ""), ": has no cycles for launch 4."),
        (CLEAN[: CLEAN.index("4567")], ":5: the file ends in the middle of a row"),
        (CLEAN.replace("1234567", "1,234,567"), ":5: has 6 cells, but the header has 4"),
        (CLEAN.replace("1234567", "########"), ":5: '########' in column cycles is not a number"),
        (CLEAN.replace("1234567", "12.345"), ":5: '12.345' in column cycles could be 12.345 or 12345"),
        (CLEAN.replace("1234567", "-5"), ":5: cycles is -5, but must be zero or more"),
        (CLEAN.replace("1234567", "1e300"), ":5: cycles is 1e+300, beyond the limit"),
        (CLEAN + "4,7,5000,1250\n", ":6: launch 4 already has other results, on line 5"),
        (CLEAN.replace("\n1,", "\n0,"), ":2: the launch is '0', not a whole number from 1"),
        (CLEAN.replace("l2_misses", "Cycles"), ":1: has two columns named cycles"),
        (CLEAN.replace("l2_misses", "occupancy"), "must be a fraction, or a percentage with its % sign"),
        (CLEAN.replace("cycles", "time"), ":1: has no header row with `launch` and `cycles`"),
        (b"PK\3\4\x14\0\6\0", "export it as CSV"),
        ("", ":1: is empty"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_unusable_results_are_refused(plan, results, content, message):
    path = results(content)
    found = refusal("estimate", plan, "--results", path)
    assert found.startswith(f"error: {path}:")
    assert message in found


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CLEAN.replace("1234567", "1.23E+06"), ":5: 1.23E+06 cycles looks rounded"),
        (CLEAN + "900,1,1,1\n", "goes up to launch 900, but the workload has 4"),
        (CLEAN.replace(",1250", ","), ":5: l2_misses is empty here"),
    ],
    ids=["rounded", "of another workload", "with a gap"],
)
def test_doubtful_results_are_pointed_out(plan, results, content, warning):
    assert warning in run("estimate", plan, "--results", results(content)).stderr


def test_rows_of_launches_that_were_not_sampled_are_not_looked_into(plan, results):
    sampled = Plan.load(plan).launches
    rows = [row if row[0] in sampled else (row[0], "crashed", -1, "") for row in ROWS]
    assert (
        run("estimate", plan, "--results", results(table(rows=rows)), "--json").json["cycles"]["estimate"]
        == CYCLES
    )


def test_results_may_come_through_a_pipe(plan):
    reading_end, writing_end = os.pipe()
    with os.fdopen(writing_end, "w") as pipe:
        pipe.write(CLEAN)
    with os.fdopen(reading_end):
        output = run("estimate", plan, "--results", f"/dev/fd/{reading_end}", "--json")
    assert output.json["cycles"]["estimate"] == CYCLES


def test_occupancy_may_be_a_percentage(plan, results):
    content = table(";", header=(*HEADER, "occupancy"), rows=[(*row, "12,5 %") for row in ROWS])
    assert (
        run("estimate", plan, "--results", results(content), "--json").json["occupancy"]["estimate"] == 0.125
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda plan: plan.update(format_version=99), "format version 99, and this release reads up to"),
        (lambda plan: plan.pop("format_version"), "is not a plan"),
        (lambda plan: plan.pop("clusters"), "clusters: Field required"),
        (lambda plan: plan["clusters"].pop(), "it has 4 launches but clusters for 3"),
        (lambda plan: plan["samples"].pop(), "cluster 1 has no sample"),
        (lambda plan: plan["samples"].append(plan["samples"][0]), "no launch twice"),
        (lambda plan: plan["samples"][1].update(launch=5), "sample 5 is not a launch of cluster 1"),
        (lambda plan: plan["samples"][0].update(weight=-1), "samples.0.weight"),
        (lambda plan: plan["samples"][0].update(weight=1e308), "samples.0.weight"),
        (lambda plan: plan["samples"][0].update(weight=float("nan")), "samples.0.weight"),
        (lambda plan: plan.update(skipped=[{"launch": 4, "cause": ""}]), "either in a cluster or skipped"),
        (lambda plan: plan["gpu"].update(sm_count=0), "sm_count is 0, outside the limits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_edited_plan_that_no_longer_adds_up_is_refused(plan, results, tmp_path, edit, message):
    document = json.loads((plan / "plan.json").read_text())
    edit(document)
    (tmp_path / "plan.json").write_text(json.dumps(document))
    found = refusal("estimate", tmp_path, "--results", results(CLEAN))
    assert found.startswith(f"error: {tmp_path}/plan.json: ")
    assert message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "format_version": 1,\n "sam', ":3: is not valid JSON"),
        ("[" * 100_000, ": is not a plan"),
        ("[]", ": is not a plan"),
    ],
    ids=["cut", "endlessly nested", "another document"],
)
def test_what_is_no_plan_is_refused(tmp_path, text, message):
    assert "plan.json: does not exist" in refusal("estimate", tmp_path)
    (tmp_path / "plan.json").write_text(text)
    assert f"plan.json{message}" in refusal("estimate", tmp_path)


def test_plan_saved_by_another_editor_is_the_same_plan(plan, tmp_path):
    text = json.dumps(json.loads((plan / "plan.json").read_text()), indent="\t", sort_keys=True)
    (tmp_path / "plan.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Plan.load(tmp_path / "plan.json") == Plan.load(plan)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda traces: shutil.copy(traces / "kernel-2.traceg", traces / "kernel-1.traceg"),
            "launch 1 has changed",
        ),
        (lambda traces: (traces / "kernel-2.traceg").unlink(), "kernel-2.traceg, which does not exist"),
        (
            lambda traces: (traces / "kernelslist.g").write_text("kernel-1.traceg\n"),
            "the plan was made for 2",
        ),
        (shutil.rmtree, "traces are gone"),
    ],
    ids=["replaced", "deleted", "shorter list", "all gone"],
)
def test_plan_whose_traces_have_changed_is_not_simulated(tmp_path, change, message):
    traces = write_workload(tmp_path / "traces", [streaming(trips=1), streaming(trips=2)])
    run("sample", traces, "-o", tmp_path / "plan")
    change(traces)
    assert message in refusal("simulate", tmp_path / "plan", "--simulator", "builtin")
    assert not (tmp_path / "plan" / "results.csv").exists()


def test_plan_that_moved_with_its_traces_finds_them(tmp_path):
    run("sample", write_workload(tmp_path / "old" / "traces", [streaming()]), "-o", tmp_path / "old" / "plan")
    (tmp_path / "old").rename(tmp_path / "new")
    assert Plan.load(tmp_path / "new" / "plan").traces == tmp_path / "new" / "traces"
