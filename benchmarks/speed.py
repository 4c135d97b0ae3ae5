"""How long `sample` takes beside `md5sum` of the same files, as ratios in one run.

    python -m benchmarks speed [--traces DIRECTORY] [--repeats N]

DIRECTORY holds plain traces and their kernelslist.g. Without it, the corpus's transformer is repeated ten
times.
"""

import argparse
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import Usage, measure, measure_sample
from benchmarks.tables import ROOT, publish_table
from gcl_sampler.support.threads import available_cores

LIST = "kernelslist.g"
COPIES = 10
CAPTION = """`sample` on {name} ({launches:,} launches) on {cores} cores, with start-up included and the cache
empty unless stated. Each row is the fastest of {repeats} runs, and each ratio is to `md5sum` of the same
files."""


def trace_names(traces: Path) -> list[str]:
    return [line for line in (traces / LIST).read_text().split() if line.startswith("kernel")]


def bundled_traces(scratch: Path) -> Path:
    with tarfile.open(ROOT / "data/turing/transformer.tar.xz") as archive:
        archive.extractall(scratch / "bundled", filter="data")
    traces = next((scratch / "bundled").rglob(LIST)).parent
    copies = {f"kernel-{copy}-{name}": name for copy in range(COPIES) for name in trace_names(traces)}
    for copy, name in copies.items():
        (traces / copy).hardlink_to(traces / name)
    (traces / LIST).write_text("".join(f"{name}\n" for name in copies))
    return traces


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--traces", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    def fastest(run: Callable[[], Usage]) -> Usage:
        return min((run() for _ in range(options.repeats)), key=lambda usage: usage.wall_s)

    with tempfile.TemporaryDirectory() as scratch:
        traces, cache = (options.traces or bundled_traces(Path(scratch))).absolute(), Path(scratch, "cache")
        md5 = fastest(lambda: measure(["sh", "-c", f"grep ^kernel {LIST} | xargs md5sum"], traces))
        usages = {
            "`md5sum`": md5,
            "`sample`": fastest(lambda: measure_sample(traces)),
            "`sample --jobs 1`, once": measure_sample(traces, "--jobs", 1, cache=cache),
            "`sample` with another seed, from the cache": fastest(
                lambda: measure_sample(traces, "--seed", 1, cache=cache)
            ),
        }
        about = {"name": traces.name, "launches": len(trace_names(traces)), "cores": available_cores()}
    rows = [
        [
            name,
            f"{usage.wall_s:.1f} s ({usage.wall_s / md5.wall_s:.1f}×)",
            f"{usage.cpu_s:.1f} s ({usage.cpu_s / md5.cpu_s:.1f}×)",
            "-" if usage is md5 else f"{usage.peak_mib:.0f} MiB",
        ]
        for name, usage in usages.items()
    ]
    columns = ["Command", "Wall time", "CPU time", "Peak memory"]
    publish_table("sample_speed", CAPTION.format(**about, repeats=options.repeats), columns, rows)


if __name__ == "__main__":
    main()
