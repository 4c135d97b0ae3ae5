"""Accel-Sim as a Simulator: one process for each job or run of jobs, in a directory of its own."""

import difflib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gcl_sampler.gpu import gpu_from_config, read_config
from gcl_sampler.gpu.config import place_of
from gcl_sampler.gpu.l2 import Footprint, L2Model
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.accel_sim import files
from gcl_sampler.simulation.accel_sim.configs import (
    find_side_files,
    start_up_fix,
    stock_configs,
)
from gcl_sampler.simulation.accel_sim.log import Log, read_log
from gcl_sampler.simulation.config_files import LAUNCH_LATENCY, config_text, core_clock_mhz
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.priming import choose_primer, history_bytes
from gcl_sampler.simulation.process import describe_exit, run_binary
from gcl_sampler.simulation.simulator import Identity, Job, Outcome, SimulatorRequest
from gcl_sampler.simulation.wrappers import find_build
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.traces import Launch, summarise, write_grouped
from gcl_sampler.traces.hopper import first_lack
from gcl_sampler.traces.kernel_list import KERNEL_LIST
from gcl_sampler.traces.reduced_list import primer_name, sample_name

NAME = "accel-sim"
LOG = "accel-sim.log"
_ERRORS = "accel-sim.err"
_SHARED_LOG = "shared-process.txt"
CONFIG = "accel-sim.config"
# Releases 1.0.0 to 1.2.0 return 1 from a run that finished.
_FINISHED_STATUSES = (0, 1)
_UNSUPPORTED_VERSION = re.compile(r"unsupported binary version: (\d+)")
_BAD_OPTION = re.compile(r"(?:Unknown Option:|Cannot parse value .* for option) '-?(.*)'")
# Dropping the unknown options does not help: with that config's L1, stores never finish.
_FIRST_OPTION_THAT_1_2_0_LACKS = "gpgpu_shmem_option"
_TOO_NEW_CONFIG = (
    "Release 1.2.0 cannot run this config, although it ships SM75_RTX2060's. "
    "For Turing, give the gpgpusim.config and trace.config of SM75_RTX2060_S with --config."
)
_BAD_BARRIER_ID = "barrier id is 0~15"
_STOCK_TRACER = (
    "Only Accel-Sim 2.0's own tracer records this. Run it with the settings in the plan's tracer.env, "
    "and give its traces to `gcl-sampler simulate PLAN --traces DIR`."
)
_NO_LIBRARY = re.compile(r"error while loading shared libraries.*")


class _Ending(NamedTuple):
    """How one process of Accel-Sim ended."""

    status: int
    last_words: str
    log: Log

    def failure(self, names: Sequence[str]) -> str | None:
        """Accel-Sim exits 0 after several kinds of failure, so the log has to show every launch finish."""
        if self.log.fault and not self.log.cut_short:
            return f"Accel-Sim stopped: {self.log.fault}"
        if self.status not in _FINISHED_STATUSES or self.log.cut_short:
            return f"Accel-Sim ended early ({self.last_words})"
        if [launch.trace_name for launch in self.log.launches] != list(names):
            return f"Accel-Sim reported {len(self.log.launches)} of {len(names)} launches"
        return None


@dataclass(frozen=True)
class AccelSim:
    identity: Identity
    binary: Path
    options: Mapping[str, str]
    side_files: Mapping[str, Path]
    environment: Mapping[str, str]

    def run(self, job: Job) -> Outcome:
        return next(self.run_in_order([job]))

    def run_in_order(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        """A Hopper trace that 2.0 cannot take is tried all the same, because other builds ask for less."""
        outcomes, failure = self._simulate(jobs)
        for job, outcome in zip(jobs, outcomes, strict=False):
            if lack := first_lack(job.trace):
                notice = f"a sample has {lack}, so its cycles may be wrong. {_STOCK_TRACER}"
                outcome = replace(outcome, notices=(*outcome.notices, notice))
            yield outcome
        if failure is None:
            return
        failed = jobs[len(outcomes)]
        if failed is not jobs[0]:
            shutil.copytree(jobs[0].output, failed.output, dirs_exist_ok=True)
        if lack := first_lack(failed.trace):
            cause = f"launch {failed.launch:,} has {lack}, which Accel-Sim 2.0 needs. {failure.rstrip('.')}."
            raise InputError(cause, hint=_STOCK_TRACER)
        raise SimulationError(failure)

    def _simulate(self, jobs: Sequence[Job]) -> tuple[list[Outcome], str | None]:
        """The outcomes of the jobs that finished, and why the next one did not.

        The process runs in the first job's scratch directory, and its log goes to that job's output.
        """
        home = jobs[0]
        names = self._lay_out(jobs)
        ending = self._execute(jobs)
        notices = self._config_notices()
        if ending.status:
            self._check_set_up(ending.last_words)
        if _BAD_BARRIER_ID in ending.last_words:
            # A plan from before barrier ids were checked may count such a trace as needing no repair.
            for job in jobs:
                staged = home.scratch / sample_name(job.launch)
                write_grouped(Launch.from_file(staged), staged)
            ending = self._execute(jobs)
        refused = _UNSUPPORTED_VERSION.match(ending.log.fault or "")
        if refused and (version := int(refused[1])) in files.STAND_IN_VERSIONS:
            for name in names:
                files.relabel(home.scratch / name, files.STAND_IN_VERSIONS[version])
            ending = self._execute(jobs)
            notices += (files.stand_in_notice(version),)

        primers, logged = len(names) - len(jobs), ending.log.launches
        failure = ending.failure(names)
        # A process that goes wrong after its last launch has failed that launch.
        finished = logged[: len(names) - (failure is not None)]
        if [launch.trace_name for launch in finished] != names[: len(finished)]:
            return [], failure
        outcomes = [replace(launch.outcome, notices=notices) for launch in finished[primers:]]
        if outcomes:
            primer_cycles = sum(primer.outcome.counters[CYCLES] for primer in finished[:primers])
            outcomes[0] = replace(outcomes[0], primer_cycles=primer_cycles)
        for job in jobs[1 : len(outcomes)]:
            if job.detailed:
                (job.output / _SHARED_LOG).write_text(f"Its log is that of launch {home.launch}.\n")
        return outcomes, failure

    def _lay_out(self, jobs: Sequence[Job]) -> list[str]:
        home, names = jobs[0], [sample_name(job.launch) for job in jobs]
        for name, path in (*zip(names, (job.trace for job in jobs), strict=True), *self.side_files.items()):
            (home.scratch / name).symlink_to(path.absolute())
        for name in names:
            files.drop_line_numbers(home.scratch / name)
        if home.l2 is not None:
            history, summary = (
                L2Model(history_bytes(self.identity.gpu.l2_bytes)),
                summarise(Launch.from_file(home.trace)),
            )
            history.touch(home.l2)
            primer = choose_primer(history.contents(), summary.footprint, self.identity.gpu.l2_bytes)
            if len(jobs) > 1:
                touched = Footprint(
                    np.concatenate([summarise(Launch.from_file(job.trace)).footprint.runs for job in jobs])
                )
                primer = choose_primer(history.contents(), touched, self.identity.gpu.l2_bytes)
            if primer.line_count:
                names.insert(0, primer_name(home.launch))
                write_primer(home.scratch / names[0], primer, summary.header)
        files.write_kernel_list(home.scratch, names)
        (home.output / CONFIG).write_text(config_text(self.options), encoding="utf-8")
        return names

    def _execute(self, jobs: Sequence[Job]) -> _Ending:
        home = jobs[0]
        # The list's directory reaches a shell unquoted, so it is only ever `.`.
        command: list[str | Path] = [self.binary, "-trace", f"./{KERNEL_LIST}"]
        command += ["-config", (home.output / CONFIG).absolute()]
        log, errors = home.output / LOG, home.output / _ERRORS
        timeout_s = home.timeout_s and home.timeout_s * len(jobs)
        status = run_binary(command, home.scratch, log, errors, timeout_s, self.environment)
        return _Ending(status, describe_exit(status, errors), read_log(log, extras=True))

    def _check_set_up(self, last_words: str) -> None:
        """These failures are the user's to mend, and would be the same for every launch."""
        if refused := _BAD_OPTION.search(last_words):
            option = refused[1]
            cause = (
                f"Accel-Sim has no option -{option}."
                if "Unknown" in refused[0]
                else f"Accel-Sim: {refused[0]}."
            )
            nearest = difflib.get_close_matches(option, self.options.keys() - {option}, 1, cutoff=0.8)
            hint = f"The nearest is -{nearest[0]}." if nearest and "Unknown" in refused[0] else None
            hint = _TOO_NEW_CONFIG if option == _FIRST_OPTION_THAT_1_2_0_LACKS else hint
            raise InputError(cause, *place_of(self.options.get(option, ""), str(self.binary)), hint)
        if missing := _NO_LIBRARY.search(last_words):
            raise InputError(missing[0], self.binary, hint="Source Accel-Sim's setup_environment.sh first.")

    def _config_notices(self) -> tuple[str, ...]:
        if any(option.startswith("trace_opcode_latency") for option in self.options):
            return ()
        return ("no trace.config was given, so Accel-Sim used its default instruction latencies.",)


def open_simulator(request: SimulatorRequest) -> AccelSim:
    stock, stand_ins = stock_configs(request.binary, request.preset) if request.preset else ((), {})
    options = {**read_config(stock), **stand_ins, **read_config(request.configs)}
    return open_accel_sim(request.binary, options, stock + request.configs, request.launch_latency)


def open_accel_sim(
    binary: Path, options: dict[str, str], configs: Sequence[Path], launch_latency: int | None
) -> AccelSim:
    """`configs` are the files that `options` came from, beside which any further files lie."""
    gpu = gpu_from_config(options, str(configs[0]))
    side_files = find_side_files(options, configs)
    options = options | start_up_fix(options) | {option: option for option in side_files}
    if launch_latency is not None:
        options[LAUNCH_LATENCY] = str(launch_latency)
    latency = options.get(LAUNCH_LATENCY, "0")
    hardware = sorted(setting for setting in options.items() if setting[0] != LAUNCH_LATENCY)
    options_digest = text_digest(hardware, *map(file_digest, side_files.values()))
    build, libraries = find_build(binary), _simulator_libraries(binary)
    loaded = dict.fromkeys(library for program in build.programs for library in _simulator_libraries(program))
    build_digest = text_digest(build.digest, *map(file_digest, loaded))
    identity = Identity(
        NAME,
        text_digest(NAME, build_digest, options_digest, latency),
        gpu,
        tuple(configs),
        int(latency) if latency.isdecimal() else None,
        needs_primers=True,
        clock_mhz=core_clock_mhz(options.get("gpgpu_clock_domains", "")),
        build_digest=build_digest,
        options_digest=options_digest,
        cacheable=build.known,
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
