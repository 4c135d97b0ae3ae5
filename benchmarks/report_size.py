"""The size of a report of 100,000 launches, and what its clicks cost in Chromium beside a report of 1,000.

    python -m benchmarks.report_size

The large workload is made to fill the page: 2,000 kernels with 1.3 kB names, a cluster for each, truth with
eight digits a launch, and more milestones than a page holds. Times are the CPU time of the page's thread.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from gcl_sampler.plans import Results
from gcl_sampler.workflows.report import write_report
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.report.pages import Tab, open_chromium
from tests.report.workloads import renamed, write_workload
from tests.simulation.builtin.kernels import BASE, LINE, compute, kernel, load

REPEATS = 3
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
    tab = Tab(browser, path)
    page = tab.page
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def thread_ms() -> float:
        page.evaluate(NEXT_FRAME)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    def click(selector: str) -> Callable[[int], None]:
        return lambda turn: page.locator(selector).nth(turn).dispatch_event("click")

    def load_again(_: int) -> None:
        page.reload()
        page.wait_for_selector("body[data-ready]", state="attached")

    actions = {
        "open": load_again,
        "select a cluster": click("#cluster-table tbody tr"),
        "zoom the timeline": lambda turn: page.evaluate(
            "end => void Plotly.relayout(document.querySelector('#timeline .figure'),"
            "{'xaxis.range[0]': 1, 'xaxis.range[1]': end})",
            900 - 100 * turn,
        ),
        "sort the table": click("#cluster-table th button"),
        "open a wait": click("#hotspots tbody tr"),
    }
    costs = {}
    for name, action in actions.items():
        spent = []
        for turn in range(1 if action is load_again else REPEATS):
            before = thread_ms()
            action(turn)
            spent.append(thread_ms() - before)
        costs[name] = statistics.median(spent)
    page.close()
    if tab.complaints:
        raise SystemExit(f"The page complained: {tab.complaints}")
    return costs


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, small_seconds = make_report(Path(scratch, "small"), 1000, 20)
        large, large_seconds = make_report(Path(scratch, "large"), 100_000, 2000)
        rows = {
            "size (MB)": (small.stat().st_size / 1e6, large.stat().st_size / 1e6),
            "write (s)": (small_seconds, large_seconds),
        }
        with open_chromium() as browser:
            small_costs, large_costs = measure(browser, small), measure(browser, large)
    rows |= {f"{name} (ms)": (cost, large_costs[name]) for name, cost in small_costs.items()}
    print(f"{'launches':24}{'1,000':>10}{'100,000':>10}{'ratio':>8}")
    for name, (first, second) in rows.items():
        print(f"{name:24}{first:10.1f}{second:10.1f}{second / first:8.1f}")


if __name__ == "__main__":
    main()
