"""What to ask of Slurm for a worker's job, where the user's jobqueue.yaml leaves it open."""

import re
import subprocess
from collections.abc import Mapping
from types import ModuleType
from typing import Any

_SECTION = "jobqueue.slurm"
_SINFO_TIMEOUT_S = 20
_TIME_LIMIT = re.compile(r"(\d+-)?\d+(:\d+){0,2}")


def job_settings(config: ModuleType) -> dict[str, Any]:
    """The arguments of dask-jobqueue's `SLURMCluster`. `config` is `dask.config`."""

    def setting(name: str) -> Any:
        return config.get(f"{_SECTION}.{name}", None)

    settings = {
        "cores": setting("cores") or 1,  # a simulator uses one
        "memory": setting("memory") or "8GB",
        # The scheduler has to face the compute nodes; its status page does not.
        "scheduler_options": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        | (setting("scheduler-options") or {}),
        # Unless it is chosen, dask-jobqueue asks for 30 minutes, and one sample can take hours.
        "walltime": _chosen_walltime(config) or _partition_limit(setting("queue")),
    }
    if settings["walltime"] is None:
        settings["job_directives_skip"] = [*(setting("job-directives-skip") or ()), "#SBATCH -t "]
    return settings


def _chosen_walltime(config: ModuleType) -> Any:
    """The wall time that the user set, even to the library's default, or None."""
    key = f"{_SECTION}.walltime"
    current = config.get(key, None)
    if current != config.get(key, None, config=config.merge(*config.defaults)):
        return current
    return config.get(key, None, config=config.collect())


def _partition_limit(partition: str | None) -> str | None:
    """The longest time that this partition, or the default one, allows. None if unknown or unlimited."""
    command = ["sinfo", "--noheader", "--format=%P %l"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, timeout=_SINFO_TIMEOUT_S, check=True)
    except (OSError, subprocess.SubprocessError, UnicodeError):
        return None
    for line in listed.stdout.splitlines():
        name, _, limit = line.strip().partition(" ")
        # sinfo marks the default partition with a star.
        if name.rstrip("*") == partition if partition else name.endswith("*"):
            return limit if _TIME_LIMIT.fullmatch(limit) else None
    return None


def lost_job_hint(settings: Mapping[str, Any]) -> str:
    walltime = settings["walltime"] or "the partition's default"
    return (
        f"Slurm ends a job that passes its wall time ({walltime}) or another limit; `sacct` says which. "
        f"Set {_SECTION}.walltime, or a queue with longer jobs, in ~/.config/dask/jobqueue.yaml. "
        "Finished work is cached."
    )
