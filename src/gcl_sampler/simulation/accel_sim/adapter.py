"""Accel-Sim as a Simulator: one process for each job, in a directory of its own."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gcl_sampler.gpu import gpu_from_config
from gcl_sampler.simulation.accel_sim import files
from gcl_sampler.simulation.accel_sim.configs import find_side_files, start_up_fix
from gcl_sampler.simulation.accel_sim.log import Log, read_log
from gcl_sampler.simulation.config_files import config_text, core_clock_mhz
from gcl_sampler.simulation.process import describe_exit, run_binary
from gcl_sampler.simulation.simulator import Identity, Job, Outcome
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.traces.reduced_list import primer_name, sample_name

NAME = "accel-sim"
LOG = "accel-sim.log"
_ERRORS = "accel-sim.err"
CONFIG = "accel-sim.config"
_LATENCY = "gpgpu_kernel_launch_latency"
_UNSUPPORTED_VERSION = re.compile(r"unsupported binary version: (\d+)")
_BAD_SETUP = re.compile(r"Unknown Option.*|Cannot parse value.*|error while loading shared libraries.*")


@dataclass(frozen=True)
class AccelSim:
    identity: Identity
    binary: Path
    options: Mapping[str, str]
    side_files: Mapping[str, Path]
    environment: Mapping[str, str]

    def run(self, job: Job) -> Outcome:
        names = self._lay_out(job)
        status, log = self._execute(job)
        notices = self._config_notices()
        refused = _UNSUPPORTED_VERSION.match(log.fault or "")
        if refused and (version := int(refused[1])) in files.STAND_IN_VERSIONS:
            for name in names:
                files.relabel(job.scratch / name, files.STAND_IN_VERSIONS[version])
            status, log = self._execute(job)
            notices += (files.stand_in_notice(version),)

        # Accel-Sim exits 0 after several kinds of failure, so the log has to show every launch finish.
        if log.fault and not log.cut_short:
            raise SimulationError(f"Accel-Sim stopped: {log.fault}")
        if status != 0 or log.cut_short:
            raise SimulationError(f"Accel-Sim ended early ({describe_exit(status, job.output / _ERRORS)})")
        if [launch.trace_name for launch in log.launches] != names:
            raise SimulationError(f"Accel-Sim reported {len(log.launches)} of {len(names)} launches")
        return replace(log.launches[-1].outcome, notices=notices)

    def _lay_out(self, job: Job) -> list[str]:
        traces = {primer_name(job.launch): job.primer, sample_name(job.launch): job.trace}
        links = {name: path for name, path in traces.items() if path is not None}
        for name, path in {**links, **self.side_files}.items():
            (job.scratch / name).symlink_to(path.absolute())
        files.write_kernel_list(job.scratch, links)
        (job.output / CONFIG).write_text(config_text(self.options), encoding="utf-8")
        return list(links)

    def _execute(self, job: Job) -> tuple[int, Log]:
        # The list's directory reaches a shell unquoted, so it is only ever `.`.
        command: list[str | Path] = [self.binary, "-trace", f"./{files.KERNEL_LIST}"]
        command += ["-config", (job.output / CONFIG).absolute()]
        errors = job.output / _ERRORS
        status = run_binary(command, job.scratch, job.output / LOG, errors, job.timeout_s, self.environment)
        if status != 0 and (cause := _BAD_SETUP.search(describe_exit(status, errors))):
            hint = "Check the config files, and source Accel-Sim's setup_environment.sh first."
            raise InputError(cause[0], self.binary, hint=hint)
        return status, read_log(job.output / LOG, extras=True)

    def _config_notices(self) -> tuple[str, ...]:
        if any(option.startswith("trace_opcode_latency") for option in self.options):
            return ()
        return ("no trace.config was given, so Accel-Sim used its default instruction latencies.",)


def open_accel_sim(
    binary: Path, options: dict[str, str], configs: Sequence[Path], launch_latency: int | None
) -> AccelSim:
    """`configs` are the files that `options` came from, beside which any further files lie."""
    gpu = gpu_from_config(options, str(configs[0]))
    side_files = find_side_files(options, configs)
    options = options | start_up_fix(options) | {option: option for option in side_files}
    if launch_latency is not None:
        options[_LATENCY] = str(launch_latency)
    latency = options.get(_LATENCY, "0")
    libraries = _simulator_libraries(binary)
    contents = [file_digest(path) for path in (binary, *libraries, *side_files.values())]
    identity = Identity(
        NAME,
        text_digest(NAME, sorted(options.items()), *contents),
        gpu,
        tuple(configs),
        int(latency) if latency.isdecimal() else None,
        clock_mhz=core_clock_mhz(options.get("gpgpu_clock_domains", "")),
    )
    search_path = [*(str(library.parent) for library in libraries), os.environ.get("LD_LIBRARY_PATH", "")]
    environment = {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, search_path))} if libraries else {}
    return AccelSim(identity, binary, options, side_files, environment)


def _simulator_libraries(binary: Path) -> list[Path]:
    """GPGPU-Sim's libcudart.so, which holds the timing model, so that rebuilding it empties the cache."""
    places = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    configured = [path for place in places if (path := Path(place, "libcudart.so")).is_file()]
    # NVIDIA's library of the same name lies beside its static twin; GPGPU-Sim's has none.
    ours = [path for path in configured if not path.with_name("libcudart_static.a").exists()]
    built = binary.resolve().parent
    return (ours or sorted(built.glob(f"../../gpgpu-sim/lib/*/*/{built.name}/libcudart.so")))[:1]
