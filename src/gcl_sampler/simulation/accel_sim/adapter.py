"""Accel-Sim as a Simulator: one process for each job, in a directory of its own."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gcl_sampler.gpu import gpu_from_config, read_config
from gcl_sampler.gpu.config import place_of
from gcl_sampler.simulation.accel_sim import files
from gcl_sampler.simulation.accel_sim.configs import (
    find_side_files,
    start_up_fix,
    stock_configs,
)
from gcl_sampler.simulation.accel_sim.log import Log, read_log
from gcl_sampler.simulation.config_files import LAUNCH_LATENCY, config_text, core_clock_mhz
from gcl_sampler.simulation.process import describe_exit, run_binary
from gcl_sampler.simulation.simulator import Identity, Job, Outcome, Request
from gcl_sampler.simulation.wrappers import find_build
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.traces import Launch, write_grouped
from gcl_sampler.traces.hopper import first_lack
from gcl_sampler.traces.kernel_list import KERNEL_LIST
from gcl_sampler.traces.reduced_list import primer_name, sample_name

NAME = "accel-sim"
LOG = "accel-sim.log"
_ERRORS = "accel-sim.err"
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


@dataclass(frozen=True)
class AccelSim:
    identity: Identity
    binary: Path
    options: Mapping[str, str]
    side_files: Mapping[str, Path]
    environment: Mapping[str, str]

    def run(self, job: Job) -> Outcome:
        """A Hopper trace that 2.0 cannot take is tried all the same, because other builds ask for less."""
        lack = first_lack(job.trace)
        if lack is None:
            return self._simulate(job)
        try:
            outcome = self._simulate(job)
        except SimulationError as error:
            cause = f"launch {job.launch:,} has {lack}, which Accel-Sim 2.0 needs. {error.cause.rstrip('.')}."
            raise InputError(cause, hint=_STOCK_TRACER) from None
        notice = f"a sample has {lack}, so its cycles may be wrong. {_STOCK_TRACER}"
        return replace(outcome, notices=(*outcome.notices, notice))

    def _simulate(self, job: Job) -> Outcome:
        names = self._lay_out(job)
        status, log = self._execute(job)
        notices = self._config_notices()
        last_words = describe_exit(status, job.output / _ERRORS) if status else ""
        self._check_set_up(last_words)
        if _BAD_BARRIER_ID in last_words:
            # A plan from before barrier ids were checked may count such a trace as needing no repair.
            write_grouped(Launch.from_file(job.trace), job.scratch / sample_name(job.launch))
            status, log = self._execute(job)
        refused = _UNSUPPORTED_VERSION.match(log.fault or "")
        if refused and (version := int(refused[1])) in files.STAND_IN_VERSIONS:
            for name in names:
                files.relabel(job.scratch / name, files.STAND_IN_VERSIONS[version])
            status, log = self._execute(job)
            notices += (files.stand_in_notice(version),)

        # Accel-Sim exits 0 after several kinds of failure, so the log has to show every launch finish.
        if log.fault and not log.cut_short:
            raise SimulationError(f"Accel-Sim stopped: {log.fault}")
        if status not in _FINISHED_STATUSES or log.cut_short:
            raise SimulationError(f"Accel-Sim ended early ({describe_exit(status, job.output / _ERRORS)})")
        if [launch.trace_name for launch in log.launches] != names:
            raise SimulationError(f"Accel-Sim reported {len(log.launches)} of {len(names)} launches")
        *primers, sample = (launch.outcome for launch in log.launches)
        primer_cycles = sum(primer.counters["cycles"] for primer in primers)
        return replace(sample, notices=notices, primer_cycles=primer_cycles)

    def _lay_out(self, job: Job) -> list[str]:
        traces = {primer_name(job.launch): job.primer, sample_name(job.launch): job.trace}
        links = {name: path for name, path in traces.items() if path is not None}
        for name, path in {**links, **self.side_files}.items():
            (job.scratch / name).symlink_to(path.absolute())
        files.drop_line_numbers(job.scratch / sample_name(job.launch))
        files.write_kernel_list(job.scratch, links)
        (job.output / CONFIG).write_text(config_text(self.options), encoding="utf-8")
        return list(links)

    def _execute(self, job: Job) -> tuple[int, Log]:
        # The list's directory reaches a shell unquoted, so it is only ever `.`.
        command: list[str | Path] = [self.binary, "-trace", f"./{KERNEL_LIST}"]
        command += ["-config", (job.output / CONFIG).absolute()]
        errors = job.output / _ERRORS
        status = run_binary(command, job.scratch, job.output / LOG, errors, job.timeout_s, self.environment)
        return status, read_log(job.output / LOG, extras=True)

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


def open_simulator(request: Request) -> AccelSim:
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
