"""Where jobs run: a local process pool, a Dask cluster, or Slurm through dask-jobqueue."""

import importlib
import json
import logging
import multiprocessing
import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

from gcl_sampler.simulation import slurm
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.support.files import read_text
from gcl_sampler.support.threads import limit_library_threads, worker_count

CONNECT_TIMEOUT_S = 10
DEFAULT_SLURM_JOBS = 16
_MAX_SCHEDULER_FILE_BYTES = 16 << 20
_LOST_WORKER = "It may have run out of memory: try fewer --jobs. Finished work is cached."


@contextmanager
def open_executor(scheduler: str | None, jobs: int | None) -> Iterator[Executor]:
    """`scheduler` is None, `dask`, `slurm`, or a running Dask scheduler's address or file.

    A worker that dies while the executor is open becomes a `SimulationError` with the likely cause.
    """
    hint = _LOST_WORKER
    try:
        with ExitStack() as stack:
            if scheduler is None or scheduler == "local":
                yield stack.enter_context(_process_pool(worker_count(jobs)))
                return
            if scheduler == "slurm":
                client, hint = _slurm_client(jobs, stack)
            else:
                client = _dask_client(scheduler, jobs, stack)
            yield client.get_executor(pure=False)
    except _lost_worker_errors() as error:
        raise SimulationError("a worker process died.", hint=hint) from error


def _lost_worker_errors() -> tuple[type[Exception], ...]:
    distributed = sys.modules.get("distributed")
    return (BrokenExecutor, distributed.KilledWorker) if distributed else (BrokenExecutor,)


@contextmanager
def _process_pool(workers: int) -> Iterator[Executor]:
    # Forked workers start at once, and need no `__main__` guard in the caller's script.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    worker_end, parent_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _follow_parent, (worker_end, parent_end))
    with worker_end, parent_end, pool:
        try:
            yield pool
        except BaseException:
            parent_end.close()
            raise


def _follow_parent(worker_end: Connection, parent_end: Connection) -> None:
    """End this worker and its simulator once the parent lets go of the pipe, as it does even when killed."""

    def end(*_signal: object) -> None:
        os._exit(1)

    def watch() -> None:
        with suppress(EOFError, OSError):
            worker_end.recv_bytes()
        end()

    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, end)
    limit_library_threads()
    parent_end.close()
    threading.Thread(target=watch, daemon=True).start()


def _dask_client(scheduler: str, jobs: int | None, stack: ExitStack) -> Any:
    distributed = _cluster_extra("distributed")
    if scheduler == "dask":
        cluster = distributed.LocalCluster(
            n_workers=worker_count(jobs),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(distributed.Client(stack.enter_context(cluster)))
    address = _address_in(Path(scheduler)) if Path(scheduler).is_file() else scheduler
    if ":" not in address:
        raise InputError(
            f"--scheduler {scheduler} is unknown.",
            hint="Give local, dask, slurm, or a Dask scheduler's address (tcp://HOST:PORT) or file.",
        )
    try:
        return stack.enter_context(distributed.Client(address, timeout=CONNECT_TIMEOUT_S))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler {scheduler}: {error}") from error


def _address_in(scheduler_file: Path) -> str:
    try:
        return str(json.loads(read_text(scheduler_file, _MAX_SCHEDULER_FILE_BYTES))["address"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError("is not a Dask scheduler file: it has no address.", scheduler_file) from error


def _slurm_client(jobs: int | None, stack: ExitStack) -> tuple[Any, str]:
    """The client, and what to tell the user if one of its workers dies."""
    distributed, jobqueue, dask = map(_cluster_extra, ("distributed", "dask_jobqueue", "dask"))
    if not shutil.which("sbatch"):
        raise InputError("--scheduler slurm needs `sbatch` on PATH.", hint="Run this on a submit node.")
    settings = slurm.job_settings(dask.config)
    cluster = stack.enter_context(jobqueue.SLURMCluster(**settings))
    cluster.adapt(minimum_jobs=0, maximum_jobs=jobs or DEFAULT_SLURM_JOBS)
    return stack.enter_context(distributed.Client(cluster)), slurm.lost_job_hint(settings)


def _cluster_extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"--scheduler needs {module}, which is not installed.",
            hint='Run `pip install ".[cluster]"` in the checkout.',
        ) from error
