"""Run studies under budgets, each with an empty cache, and compare what they cost with what they were given.

python -m benchmarks study_budget TRACES... [--binary ACCEL_SIM]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import measure
from benchmarks.tables import publish_table
from gcl_sampler.studies.result import StudyResult
from gcl_sampler.support.budget import parse_budget

BUDGETS = {"builtin": ("5%", "8s", "15s"), "accel-sim": ("35s",)}


def budgeted_study(traces: list[Path], simulator: str, binary: Path | None, text: str) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "slow-l1.config").write_text("-gpgpu_l1_latency 36\n")
        described = {
            "simulator": simulator,
            "binary": str(binary.absolute()) if simulator == "accel-sim" and binary else None,
            "launch_latency": 0,
            "workloads": [str(path.absolute()) for path in traces],
            "designs": {"stock": "turing", "slow-l1": "slow-l1.config"},
        }
        (home / "study.yaml").write_text(json.dumps(described))
        command = [sys.executable, "-m", "gcl_sampler", "study", "study.yaml", "-o", "out", "--budget", text]
        usage = measure([*command, "--no-mlflow", "--jobs", 1], home, XDG_CACHE_HOME=home / "cache")
        result = StudyResult.load(home / "out")
    budget = parse_budget(text)
    spent = result.cost.share if budget.is_share else usage.cpu_s
    cycles = [pair.metrics["cycles"] for pair in result.pairs if pair.design == "stock"]
    width = np.mean([(one.high or 0) / one.estimate - 1 for one in cycles])
    cost = f"{spent:.2%}" if budget.is_share else f"{spent:.1f}s"
    return [simulator, text, cost, f"{spent / budget.amount - 1:+.0%}", f"{width:.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", type=Path, nargs="+")
    parser.add_argument("--binary", type=Path)
    arguments = parser.parse_args()
    rows = [
        budgeted_study(arguments.traces, simulator, arguments.binary, budget)
        for simulator, budgets in BUDGETS.items()
        if simulator == "builtin" or arguments.binary
        for budget in budgets
    ]
    caption = """A study of two designs under each budget, each time with an empty cache. A share
        is the cycles simulated over the estimated cycles of the full runs. A time is the user and system CPU
        time of the whole command, on an AMD EPYC."""
    columns = ["Simulator", "Budget", "Cost", "Difference", "Half-width of the cycles"]
    publish_table("study_budget", caption, columns, rows, text_columns=2)


if __name__ == "__main__":
    main()
