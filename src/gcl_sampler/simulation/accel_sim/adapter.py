"""Accel-Sim as a Simulator: one process for each job or run of jobs, in a directory of its own."""

import difflib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.gpu import PRESETS, Gpu, gpu_from_config, read_config
from gcl_sampler.gpu.config import place_of
from gcl_sampler.gpu.machine import Machine, machine_for_gpu, machine_with_defaults
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.accel_sim import files
from gcl_sampler.simulation.accel_sim.configs import (
    find_side_files,
    start_up_fix,
    stock_configs,
)
from gcl_sampler.simulation.accel_sim.log import Log, LogFollower, read_log
from gcl_sampler.simulation.accel_sim.preparation import Samples, WriteBacks
from gcl_sampler.simulation.accel_sim.recipe import recipe_with_copies, recipe_without_copies
from gcl_sampler.simulation.config_files import LAUNCH_LATENCY, config_text, core_clock_mhz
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
# A primer should not pay the launch latency. The GPU idles through it, so it is added to the results instead.
_PRIMING_OPTIONS = ("-gpgpu_perf_sim_memcpy", "1", f"-{LAUNCH_LATENCY}", "0")
_COPIES_IGNORED = (
    "MemcpyHtoD does not fill this simulator's L2, so samples were run again after a primer that loads "
    "their lines, which costs more."
)
_LIMITS = ("gpgpu_max_cycle", "gpgpu_max_insn", "gpgpu_max_cta", "gpgpu_max_completed_cta")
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
    machine: Machine  # which priming consults: `identity.machine`, or else a stock GPU with the same sizes

    def run(self, job: Job) -> Outcome:
        return next(self.run_in_order([job]))

    def run_in_order(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        """A Hopper trace that lacks what Accel-Sim 2.0 needs is still tried, as other builds need less."""
        # Copies need every trace rewritten, which is too much for the rest of a whole program.
        outcomes, failure = self._simulate(jobs, copying=jobs[0].on_finish is None)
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

    def _simulate(self, jobs: Sequence[Job], *, copying: bool) -> tuple[list[Outcome], str | None]:
        """The outcomes of the jobs that finished, and why the next one did not.

        The process runs in the first job's scratch directory, and its log goes to that job's output.
        """
        home, traces = jobs[0], self._lay_out(jobs)
        if home.l2 is None or not home.l2.line_count:
            return self._run_list(jobs, [], traces)
        samples = Samples.read(traces, home.l2, self.machine.l2_layout, move=copying)
        write_backs = WriteBacks(samples, self.machine, home.stop_after)
        if samples.moved:
            recipe = recipe_with_copies(samples.stakes, write_backs.stored)
        else:
            recipe = recipe_without_copies(samples.stakes)
        priming = samples.commands(recipe, home.scratch / primer_name(home.launch), self.machine.gpu)
        outcomes, failure = self._run_list(jobs, priming, traces)
        if not samples.ran_cold(outcomes):
            return write_backs.corrected(outcomes) if samples.moved else outcomes, failure

        wasted = sum(outcome.simulated_cycles for outcome in outcomes)
        outcomes, failure = self._simulate(jobs, copying=False)
        for first in outcomes[:1]:
            notices = (*first.notices, _COPIES_IGNORED)
            outcomes[0] = replace(first, primer_cycles=first.primer_cycles + wasted, notices=notices)
        return outcomes, failure

    def _lay_out(self, jobs: Sequence[Job]) -> list[Path]:
        """Link the traces and the config's side files into the process's directory, and return the traces."""
        home, traces = jobs[0], {sample_name(job.launch): job.trace for job in jobs}
        for name, path in {**traces, **self.side_files}.items():
            (home.scratch / name).unlink(missing_ok=True)
            (home.scratch / name).symlink_to(path.absolute())
        for name in traces:
            files.drop_line_numbers(home.scratch / name)
        (home.output / CONFIG).write_text(config_text(self.options), encoding="utf-8")
        return [home.scratch / name for name in traces]

    def _run_list(
        self, jobs: Sequence[Job], priming: Sequence[str | Path], traces: Sequence[Path]
    ) -> tuple[list[Outcome], str | None]:
        home, entries = jobs[0], [*priming, *traces]
        kernels = [entry for entry in entries if isinstance(entry, Path)]
        files.write_kernel_list(home.scratch, (one.name if isinstance(one, Path) else one for one in entries))
        options = list(_PRIMING_OPTIONS if priming else ())
        if home.stop_after is not None:
            before = sum(
                summarise(Launch.from_file(one)).thread_instructions for one in kernels[: -len(traces)]
            )
            options += ["-gpgpu_max_insn", str(before + home.stop_after)]
        ending, notices = self._execute_repairing(jobs, kernels, options)

        names, primers = [kernel.name for kernel in kernels], len(kernels) - len(traces)
        failure = ending.failure(names)
        # A process that goes wrong after its last launch has failed that launch.
        finished = ending.log.launches[: len(names) - (failure is not None)]
        if [launch.trace_name for launch in finished] != names[: len(finished)]:
            return [], failure
        left_out = (self.identity.launch_latency or 0) if ending.log.launch_latency == 0 else 0
        outcomes = [_with_latency(launch.outcome, left_out, notices) for launch in finished[primers:]]
        if outcomes and primers:
            outcomes[0] = replace(outcomes[0], primer_cycles=finished[0].outcome.counters[CYCLES])
        for job in jobs[1 : len(outcomes)]:
            if job.detailed:
                (job.output / _SHARED_LOG).write_text(f"Its log is that of launch {home.launch}.\n")
        return outcomes, failure

    def _execute_repairing(
        self, jobs: Sequence[Job], kernels: Sequence[Path], options: Sequence[str]
    ) -> tuple[_Ending, tuple[str, ...]]:
        """Run the list, and run it again if the build refuses something that can be mended in the traces."""
        ending, notices = self._execute(jobs, options), self._config_notices()
        if ending.status:
            self._check_set_up(ending.last_words)
        if _BAD_BARRIER_ID in ending.last_words:
            # A plan from before barrier ids were checked may count such a trace as needing no repair.
            for kernel in kernels:
                write_grouped(Launch.from_file(kernel), kernel)
            ending = self._execute(jobs, options)
        refused = _UNSUPPORTED_VERSION.match(ending.log.fault or "")
        if refused and (version := int(refused[1])) in files.STAND_IN_VERSIONS:
            for kernel in kernels:
                files.relabel(kernel, files.STAND_IN_VERSIONS[version])
            ending = self._execute(jobs, options)
            notices += (files.stand_in_notice(version),)
        return ending, notices

    def _execute(self, jobs: Sequence[Job], options: Sequence[str]) -> _Ending:
        home = jobs[0]
        # The list's directory reaches a shell unquoted, so it is only ever `.`.
        command: list[str | Path] = [self.binary, "-trace", f"./{KERNEL_LIST}"]
        command += ["-config", (home.output / CONFIG).absolute(), *options]
        log, errors = home.output / LOG, home.output / _ERRORS
        timeout_s = home.timeout_s and home.timeout_s * len(jobs)
        watch = self._reporter(jobs, log, f"-{LAUNCH_LATENCY}" in options) if home.on_finish else None
        status = run_binary(command, home.scratch, log, errors, timeout_s, self.environment, watch)
        parsed = read_log(log, extras=True, may_stop=home.stop_after is not None)
        return _Ending(status, describe_exit(status, errors), parsed)

    def _reporter(self, jobs: Sequence[Job], log: Path, lacks_latency: bool) -> Callable[[], None]:
        """A function that calls `on_finish` for the launches that have appeared in the log."""
        follower, reports = LogFollower(log), {sample_name(job.launch): job.on_finish for job in jobs}
        left_out = (self.identity.launch_latency or 0) if lacks_latency else 0

        def report() -> None:
            for launch in follower.new_launches():
                if on_finish := reports.get(launch.trace_name):
                    on_finish(_with_latency(launch.outcome, left_out, ()))

        return report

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


def _with_latency(outcome: Outcome, left_out: int, notices: tuple[str, ...]) -> Outcome:
    counters = {**outcome.counters, CYCLES: outcome.counters[CYCLES] + left_out}
    return replace(outcome, counters=counters, notices=notices)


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
    modelled = _modelled(options, gpu)
    machine = modelled or replace(machine_for_gpu(PRESETS["turing"]), gpu=gpu)
    identity = Identity(
        NAME,
        text_digest(NAME, build_digest, options_digest, latency),
        gpu,
        tuple(configs),
        int(latency) if latency.isdecimal() else None,
        machine=modelled,
        l2_layout=machine.l2_layout,
        # A limit of the user's could not be told from ours.
        can_stop=all(options.get(limit, "0") == "0" for limit in _LIMITS),
        needs_primers=True,
        clock_mhz=core_clock_mhz(options.get("gpgpu_clock_domains", "")),
        build_digest=build_digest,
        options_digest=options_digest,
        cacheable=build.known,
    )
    search_path = [*(str(library.parent) for library in libraries), os.environ.get("LD_LIBRARY_PATH", "")]
    environment = {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, search_path))} if libraries else {}
    return AccelSim(identity, binary, options, side_files, environment, machine)


def _modelled(options: dict[str, str], gpu: Gpu) -> Machine | None:
    """None for the few options that Accel-Sim takes and the built-in model refuses."""
    try:
        return machine_with_defaults(options, gpu.name)
    except InputError:
        return None


def _simulator_libraries(binary: Path) -> list[Path]:
    """GPGPU-Sim's libcudart.so, which holds the timing model, so that rebuilding it empties the cache."""
    places = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    configured = [path for place in places if (path := Path(place, "libcudart.so")).is_file()]
    # NVIDIA's library of the same name lies beside its static twin; GPGPU-Sim's has none.
    ours = [path for path in configured if not path.with_name("libcudart_static.a").exists()]
    built = binary.resolve().parent
    return (ours or sorted(built.glob(f"../../gpgpu-sim/lib/*/*/{built.name}/libcudart.so")))[:1]
