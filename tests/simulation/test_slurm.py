"""The job that a worker asks Slurm for, and what is said when a worker dies."""

import os

import pytest

from gcl_sampler.simulation import slurm
from gcl_sampler.simulation.executors import open_executor
from gcl_sampler.support.errors import SimulationError
from tests.simulation.workloads import write_script

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
jobqueue = pytest.importorskip("dask_jobqueue.slurm")

PARTITIONS = "short 4:00:00\nbatch* 2-00:00:00\nopen infinite"


@pytest.fixture
def queue(tmp_path, monkeypatch):
    write_script(tmp_path / "sinfo", f"#!/bin/sh\necho '{PARTITIONS}'\n")
    write_script(tmp_path / "sbatch", "#!/bin/sh\nexit 1\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def requested_times(**site):
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in site.items()}):
        settings = slurm.job_settings(dask.config)
        del settings["scheduler_options"]
        header = jobqueue.SLURMJob(**settings).job_header
    return [line.split()[-1] for line in header.splitlines() if line.startswith("#SBATCH -t")]


def test_job_asks_for_the_longest_time_of_its_partition(queue):
    assert requested_times() == ["2-00:00:00"]
    assert requested_times(queue="short") == ["4:00:00"]


def test_job_names_no_time_where_the_limit_is_none_or_unknown(queue):
    assert requested_times(queue="open") == []
    (queue / "sinfo").unlink()
    assert requested_times() == []


def test_users_wall_time_is_kept_even_if_it_is_the_librarys_default(queue, monkeypatch):
    assert requested_times(walltime="01:00:00") == ["01:00:00"]
    monkeypatch.setenv("DASK_JOBQUEUE__SLURM__WALLTIME", "00:30:00")
    assert requested_times() == ["00:30:00"]


def test_lost_slurm_job_is_put_down_to_its_wall_time(queue):
    with (
        dask.config.set({"jobqueue.slurm.scheduler-options": {"host": "127.0.0.1"}}),
        pytest.raises(SimulationError, match=r"wall time \(2-00:00:00\)") as raised,
        open_executor("slurm", 1),
    ):
        raise distributed.KilledWorker("task", None, 3)
    assert "memory" not in str(raised.value)


def test_lost_local_worker_is_a_message():
    with pytest.raises(SimulationError, match="a worker process died"), open_executor(None, 1) as executor:
        executor.submit(os._exit, 1).result()
