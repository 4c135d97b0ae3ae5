"""The size of a report of 100,000 launches, and what it costs to write and to use, beside one of 1,000.

The large workload is made to fill the page: 2,000 kernels with 1.3 kB names, a cluster for each, truth with
eight digits a launch, and more milestones than a page holds.
"""

import random
import tempfile
import time
from pathlib import Path

from benchmarks.tables import publish_table
from gcl_sampler.plans import Results
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.report.pages import Tab, open_chromium
from tests.report.workloads import renamed, write_workload
from tests.simulation.builtin.kernels import BASE, LINE, compute, kernel, load

ACTIONS = {
    "Select a kernel": "#kernel-table tbody tr",
    "Select a cluster": "#cluster-table tbody tr",
    "Open a wait": "#hotspots tbody tr",
}
CAPTION = """Reports of two made-up workloads. The large one reaches the page's limits, with 2,000
kernels of 1.3 kB names. Times are CPU time, measured once on a core of an AMD EPYC shared with other work.
Those in Chromium are of the page's thread up to the next frame, without a GPU."""
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def make_report(directory: Path, launches: int, kernels: int) -> tuple[Path, float]:
    """The page, and the CPU seconds that writing it took."""
    draw = random.Random(0)
    steps = [
        load(2, BASE + LINE * n, pc=0x20 * n) if n % 2 else compute("FFMA", 3, 2, pc=0x20 * n)
        for n in range(80)
    ]
    small, large = (
        kernel(lambda block, warp: steps[:10]),
        kernel(lambda block, warp: steps, blocks=4, warps=8),
    )
    distinct = [
        renamed(
            large if index < kernels // 20 else small,
            f"void kernel{index}<{'Functor<float, int>, ' * 60}1>()",
        )
        for index in range(kernels)
    ]
    order = distinct + draw.choices(distinct[kernels // 20 :], k=launches - kernels)
    plan, truth = directory / "plan", directory / "truth.csv"
    sample(write_workload(directory / "traces", order), plan, method="exact", jobs=1)
    simulate(plan, simulator="builtin", prime=False, jobs=1)
    # The large kernels weigh most, so theirs are the milestones that the page holds.
    cycles = (draw.randrange(10**7, 10**8) * (1000 if n < kernels // 20 else 1) for n in range(launches))
    Results.from_rows({n: {"cycles": value} for n, value in enumerate(cycles, 1)}).save(truth)
    started = time.process_time()
    return write_report(plan, truth=truth, seeds=0), time.process_time() - started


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
    with tempfile.TemporaryDirectory() as scratch:
        small, small_seconds = make_report(Path(scratch, "small"), 1000, 20)
        large, large_seconds = make_report(Path(scratch, "large"), 100_000, 2000)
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
