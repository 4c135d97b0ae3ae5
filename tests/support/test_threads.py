"""Libraries keep to one thread. Each case runs in a new process, since a library is loaded only once."""

import json
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.threads import available_cores, worker_count

PRELUDE = """
import json, os
from threadpoolctl import threadpool_info
from gcl_sampler.support.threads import *

def pools():
    return sorted({library["num_threads"] for library in threadpool_info()})

def show(value):
    print(json.dumps(value), flush=True)
"""


def shown_by(script):
    """What the script shows, for a user whose environment asks for two threads."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    finished = subprocess.run(
        [sys.executable, "-c", PRELUDE + dedent(script)],
        env=environment | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "active"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return [json.loads(line) for line in finished.stdout.splitlines()]


def test_jobs_default_to_every_core_and_cannot_be_negative():
    assert (worker_count(None), worker_count(3)) == (available_cores(), 3)
    with pytest.raises(InputError, match="jobs is -1"):
        worker_count(-1)


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
def test_a_program_starts_no_thread_for_blas_or_openmp():
    script = """
        limit_library_threads()
        import numpy as np
        from sklearn.cluster import KMeans
        points = np.random.default_rng(0).random((1000, 200))
        KMeans(3, n_init=1).fit(points @ points.T @ points)
        # A pool's threads bear the program's name. pyarrow's sleeping allocator thread has its own.
        names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
        show([pools(), names.count(open("/proc/self/comm").read()), os.environ["OMP_WAIT_POLICY"]])
    """
    assert shown_by(script) == [[[1], 1, "passive"]]


@pytest.mark.skipif(available_cores() < 2, reason="OpenBLAS starts no more threads than there are cores")
def test_a_call_limits_libraries_loaded_before_and_during_it_and_then_restores_them():
    script = """
        import numpy
        before = dict(os.environ)
        with one_library_thread():
            with one_library_thread():
                import scipy.linalg
            show([pools(), len(threadpool_info()) > 0, users_environment() == before])
        show([pools(), dict(os.environ) == before])
    """
    assert shown_by(script) == [[[1], True, True], [[2], True]]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_worker_processes_inherit_the_limit(start):
    script = f"""
        import multiprocessing, numpy
        from concurrent.futures import ProcessPoolExecutor
        with one_library_thread(), ProcessPoolExecutor(1, multiprocessing.get_context({start!r})) as pool:
            pool.submit(numpy.ones, 1).result()
            show([library["num_threads"] for library in pool.submit(threadpool_info).result()])
    """
    assert [set(sizes) for sizes in shown_by(script)] == [{1}]
