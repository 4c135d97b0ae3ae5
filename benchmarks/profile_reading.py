"""How the time to read a profile grows with its launches.

python -m benchmarks profile_reading [LAUNCHES]
"""

import argparse
import json
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.tables import publish_table
from gcl_sampler.profiles import read_profile

_KERNELS = 50
_NAME = "void at::native::elementwise_kernel<128, {}, at::native::MulFunctor<float>>(int, float*)"


def _launches(count: int) -> Iterator[tuple[int, int, int, int]]:
    """Each launch's number, kernel, blocks and duration in ns."""
    return ((number, number % _KERNELS, 1 + number % 97, 2000 + number % 1013) for number in range(count))


def write_nsight_systems_sqlite(path: Path, count: int) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE StringIds (id, value)")
        names = ((kernel, _NAME.format(kernel)) for kernel in range(_KERNELS))
        database.executemany("INSERT INTO StringIds VALUES (?, ?)", names)
        database.execute(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (correlationId, demangledName, gridX, end, start, "
            "registersPerThread, gridY, gridZ, blockX, blockY, blockZ)"
        )
        insert = "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, ?, ?, 1, 32, 1, 1, 128, 1, 1)"
        database.executemany(insert, _launches(count))


def write_nsight_systems_csv(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write("Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,Strm,Name\n")
        file.writelines(
            f'{4000 * number},{ns},{number},{blocks},1,1,128,1,1,32,7,"{_NAME.format(kernel)}"\n'
            for number, kernel, blocks, ns in _launches(count)
        )


def write_pytorch(path: Path, count: int) -> None:
    events = (
        {"ph": "X", "cat": "kernel", "name": _NAME.format(kernel), "ts": 4 * number, "dur": ns / 1000}
        | {"args": {"correlation": number, "grid": [blocks, 1, 1], "block": [128, 1, 1]}}
        for number, kernel, blocks, ns in _launches(count)
    )
    path.write_text(f'{{"traceEvents": [{",".join(map(json.dumps, events))}]}}')


def _cpu_seconds(write: Callable[[Path, int], None], count: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        write(path := Path(directory) / "profile", count)
        start = time.process_time()
        read_profile(path)
        return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("launches", type=int, nargs="?", default=1_000_000)
    launches = parser.parse_args().launches
    writers = {
        "Nsight Systems, SQLite": write_nsight_systems_sqlite,
        "Nsight Systems, CSV": write_nsight_systems_csv,
        "PyTorch, JSON": write_pytorch,
    }
    rows = []
    for name, write in writers.items():
        tenth, whole = (_cpu_seconds(write, count) for count in (launches // 10, launches))
        rows.append([name, f"{tenth:.2f}", f"{whole:.2f}"])
    columns = ["Format", f"{launches // 10:,} launches", f"{launches:,} launches"]
    publish_table("profile_reading", "CPU seconds to read a generated profile.", columns, rows)


if __name__ == "__main__":
    main()
