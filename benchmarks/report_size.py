"""The size of a report of 100,000 launches, and what it costs to write and to use, beside one of 1,000.

The large workload is made to fill the page: 2,500 kernels with 1.3 kB names, a cluster for each,
and truth with eight digits a launch. Its table is made up from a small one, which spares reading its traces.
"""

import argparse
import dataclasses
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.tables import publish_table
from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.sampling import SamplingSettings, make_plan
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import sample
from tests.report.pages import Tab, open_chromium
from tests.report.workloads import program, write_workload

ACTIONS = {"Select a kernel": "#kernel-table tbody tr", "Select a cluster": "#cluster-table tbody tr"}
CAPTION = """Reports of two made-up workloads without milestones or graphs. The large one has 2,500 kernels of
1.3 kB names, and reaches the page's limits on launches, clusters and names. Times are CPU time, measured once
on a shared core of an AMD EPYC; those in Chromium are of the page's thread up to the next frame."""
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def enlarged(table: LaunchTable, launch_count: int, kernel_count: int) -> LaunchTable:
    random = np.random.default_rng(0)
    kernels = random.permutation(launch_count) % kernel_count
    rows = kernels % len(table)
    facts = table.facts[rows]
    facts["warp_instructions"] = random.integers(10**9, 10**10, kernel_count)[kernels]
    return dataclasses.replace(
        table,
        launch_count=launch_count,
        launches=np.arange(1, launch_count + 1),
        facts=facts,
        traffic=table.traffic[rows],
        dram_traffic=None,
        stored_prediction=table.prediction.take(rows),
        name_index=kernels,
        context_index=np.zeros(launch_count, np.int64),
        behaviour=kernels,
        embeddings=random.normal(size=(kernel_count, table.embeddings.shape[1])).astype(np.float32),
        distinct_names=tuple(
            f"void kernel{n}<{'Functor<float, int>, ' * 60}1>()" for n in range(kernel_count)
        ),
    )


def make_report(table: LaunchTable, directory: Path) -> tuple[Path, float]:
    """The page, and the CPU seconds that writing it took."""
    directory.mkdir()
    table.save(directory)
    make_plan(table, directory / "traces", "exact", SamplingSettings()).save(directory)
    cycles = np.random.default_rng(0).integers(10**7, 10**8, len(table)).astype(float)
    Results(table.launches, {"cycles": cycles}).save(truth := directory / "truth.csv")
    started = time.process_time()
    return write_report(directory, truth=truth, seeds=0), time.process_time() - started


def measure(browser, path: Path) -> dict[str, float]:
    """Milliseconds for each action, until the frame after it."""
    tab = Tab(browser)
    page = tab.page
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def thread_ms() -> float:
        page.evaluate(NEXT_FRAME)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    tab.open(path)
    costs = {"Open": thread_ms()}
    for action, selector in ACTIONS.items():
        before = thread_ms()
        page.locator(selector).first.dispatch_event("click")
        costs[action] = thread_ms() - before
    page.close()
    if tab.complaints:
        raise SystemExit(f"The page complained: {tab.complaints}")
    return costs


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sample(write_workload(Path(scratch, "traces"), program()), Path(scratch, "plan"), jobs=1)
        table = LaunchTable.load(Path(scratch, "plan"))
        small, small_seconds = make_report(enlarged(table, 1000, 20), Path(scratch, "small"))
        large, large_seconds = make_report(enlarged(table, 100_000, 2500), Path(scratch, "large"))
        rows = {
            "Size (MB)": (small.stat().st_size / 1e6, large.stat().st_size / 1e6),
            "Write (s)": (small_seconds, large_seconds),
        }
        with open_chromium() as browser:
            small_costs, large_costs = measure(browser, small), measure(browser, large)
    rows |= {f"{name} (ms)": (cost, large_costs[name]) for name, cost in small_costs.items()}
    cells = [
        [name, f"{one:,.1f}", f"{other:,.1f}", f"{other / one:.1f}"] for name, (one, other) in rows.items()
    ]
    publish_table("report_size", CAPTION, ["Report", "1,000 launches", "100,000 launches", "Ratio"], cells)


if __name__ == "__main__":
    main()
