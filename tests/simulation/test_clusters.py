"""Jobs on a real Dask cluster on this machine."""

import json
import os

import numpy as np
import pytest

from gcl_sampler.plans import LaunchTable, Plan
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import KINDS, stand_in_cycles, write_script

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **where) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def total_cycles(traces):
    return sum(map(stand_in_cycles, traces.glob("kernel-*")))


def test_a_clusters_workers_embed_as_this_process_does(client, plan, traces, fresh, tmp_path):
    before = tasks_done(client)
    there = sample(traces, tmp_path / "there", method="exact", scheduler=client.scheduler.address)
    assert tasks_done(client) > before
    assert there == Plan.load(plan)
    np.testing.assert_allclose(
        LaunchTable.load(tmp_path / "there").embeddings, LaunchTable.load(plan).embeddings, atol=1e-5
    )


def test_a_clusters_workers_simulate_and_replace_failures(client, plan, traces, stand_in, tmp_path):
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    stand_in.behave({Plan.load(plan).launches[0]: "abort"})
    before = tasks_done(client)
    simulation = simulate(plan, **stand_in.options, scheduler=str(tmp_path / "scheduler.json"))
    assert tasks_done(client) - before == KINDS + 1
    assert simulation.baseline.cycles == total_cycles(traces)


def test_dask_starts_a_cluster_of_its_own(cli, plan, stand_in):
    cli("simulate", plan, *stand_in.arguments, "--scheduler", "dask")
    assert len(stand_in.simulated) == KINDS


def test_slurm_gets_worker_jobs_through_sbatch(plan, traces, stand_in, tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    queue = tmp_path / "queue"
    # A queue that starts each job at once, here. Its id is its process's.
    submit = f'cp "$1" {queue}/job; setsid sh {queue}/job >{queue}/log 2>&1 &\necho "Submitted batch job $!"'
    write_script(queue / "sbatch", f"#!/bin/sh\n{submit}\n")
    write_script(queue / "scancel", '#!/bin/bash\nkill -- "-$1" 2>/dev/null || true\n')
    monkeypatch.setenv("PATH", f"{queue}{os.pathsep}{os.environ['PATH']}")
    site = {
        "queue": "short",
        "scheduler-options": {"host": "127.0.0.1"},
        "worker-extra-args": ["--host", "127.0.0.1", "--no-dashboard"],
    }
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in site.items()}):
        assert simulate(plan, **stand_in.options, scheduler="slurm").baseline.cycles == total_cycles(traces)
    assert "#SBATCH -p short" in (queue / "job").read_text()


def test_slurm_without_sbatch_is_refused(plan, stand_in, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs `sbatch`"):
        simulate(plan, **stand_in.options, scheduler="slurm")
