"""HyFiSS as a Simulator. It starts every launch cold, so primers are of no use to it."""

import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gcl_sampler.gpu import PRESETS, Gpu, read_config
from gcl_sampler.simulation.config_files import config_text, core_clock_mhz
from gcl_sampler.simulation.hyfiss.convert import write_application
from gcl_sampler.simulation.hyfiss.report import read_report
from gcl_sampler.simulation.process import describe_exit, run_binary
from gcl_sampler.simulation.simulator import Identity, Job, Outcome, SimulatorRequest
from gcl_sampler.simulation.wrappers import find_build
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.traces import Launch, read_header, read_launch, summarise
from gcl_sampler.traces.hyfiss import application_directory, config_lines
from gcl_sampler.traces.hyfiss_layout import CONFIG_NAMES, LaunchFiles, split_launch

NAME = "hyfiss"
GPU = "volta"
FIXED_LAUNCH_CYCLES = 3500
REPORT = "hyfiss-report.txt"
_CONFIG = "hyfiss.config"
_UNKNOWN_OPCODE = re.compile(r"opcode \S+ not found")
# One process needs no daemon and no network, and Open MPI starts several times faster without them.
_SINGLE_PROCESS_MPI = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}


@dataclass(frozen=True)
class Hyfiss:
    identity: Identity
    binary: Path
    options: Mapping[str, str]
    application: Path | None
    """HyFiSS's own traces, which keep predicates and the real placement of blocks."""

    def run(self, job: Job) -> Outcome:
        launch = Launch.from_file(job.trace)
        if self.application is None:
            write_application(job.scratch, *read_launch(launch), self.identity.gpu.sm_count)
            kernel_id = 0
        else:
            _borrow(LaunchFiles(self.application, job.launch), job.scratch, launch)
            kernel_id = job.launch - 1
        shutil.move(self._execute(job, kernel_id), job.output / REPORT)
        outcome = read_report(job.output / REPORT)
        # HyFiSS counts the instructions of one SM only.
        summary = summarise(launch)
        counters = {
            "cycles": 0,
            "thread_instructions": summary.thread_instructions,
            "warp_instructions": summary.warp_instructions,
            **outcome.counters,
        }
        counters["cycles"] += (self.identity.launch_latency or 0) - FIXED_LAUNCH_CYCLES
        return replace(outcome, counters=counters)

    def run_in_order(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        return map(self.run, jobs)

    def _execute(self, job: Job, kernel_id: int) -> Path:
        config, log, errors = job.output / _CONFIG, job.output / "hyfiss.log", job.output / "hyfiss.err"
        config.write_text(config_text(self.options), encoding="utf-8")
        command: list[str | Path] = [self.binary, "--configs", "./configs", "--kernel_id", str(kernel_id)]
        command += ["--config_file", config.absolute()]
        environment = {key: value for key, value in _SINGLE_PROCESS_MPI.items() if key not in os.environ}
        status = run_binary(command, job.scratch, log, errors, job.timeout_s, environment)
        report = job.scratch / "outputs" / f"kernel-{kernel_id}-rank-0.temp.txt"
        if status == 0 and report.is_file():
            return report
        if unknown := _UNKNOWN_OPCODE.search(log.read_text(errors="replace")):
            raise SimulationError(f"HyFiSS stopped: {unknown[0]} in its Volta table")
        raise SimulationError(f"HyFiSS wrote no report ({describe_exit(status, errors)})")


def _borrow(files: LaunchFiles, root: Path, launch: Launch) -> None:
    """Link the launch's files under `root`, since HyFiSS writes beside its input."""
    (root / "configs").mkdir()
    for name in CONFIG_NAMES:
        lines = (f"{line}\n" for _, line in config_lines(files.root / "configs" / name))
        (root / "configs" / name).write_text("".join(lines), encoding="utf-8")
    staged = replace(files, root=root)
    if files.is_flat:
        header = read_header(launch)
        split_launch(files, staged, header.block_count, header.block_warps)
        return
    staged.make_directories()
    for link, target in (
        (staged.sass_directory, files.sass_directory),
        (staged.memory_directory, files.memory_directory),
    ):
        if target.is_dir():
            link.rmdir()
            link.symlink_to(target)


def stock_configs(binary: Path, gpu: Gpu) -> tuple[Path, ...]:
    if gpu.name != GPU:
        raise InputError(f"HyFiSS models {GPU}, not {gpu.name}.", hint="Change its GPU with --config.")
    config = binary.resolve().parent / "DEV-Def" / "QV100.config"
    if not config.is_file():
        raise InputError("has no DEV-Def/QV100.config beside it.", binary, hint="Give one with --config.")
    return (config,)


def open_simulator(request: SimulatorRequest) -> Hyfiss:
    binary = request.binary
    configs = (stock_configs(binary, request.preset) if request.preset else ()) + request.configs
    options = read_config(configs)
    latency = FIXED_LAUNCH_CYCLES if request.launch_latency is None else request.launch_latency
    application = application_directory(request.whole_traces) if request.whole_traces else None
    own_configs = [application / "configs" / name for name in CONFIG_NAMES] if application else []
    build, options_digest = find_build(binary), text_digest(sorted(options.items()))
    identity = Identity(
        NAME,
        text_digest(NAME, build.digest, options_digest, latency, *map(file_digest, own_configs)),
        _gpu(options, configs[0]),
        configs,
        latency,
        clock_mhz=core_clock_mhz(options.get("gpgpu_core_clock_mhz", "")),
        build_digest=build.digest,
        options_digest=options_digest,
        cacheable=build.known,
    )
    return Hyfiss(identity, binary, options, application)


def _gpu(options: Mapping[str, str], config: Path) -> Gpu:
    def product(*names: str) -> int:
        for name in names:
            if not re.fullmatch(r"[1-9][0-9]{0,5}", options.get(f"gpgpu_{name}", "")):
                hint = "HyFiSS has its own config format, as in its DEV-Def/QV100.config."
                raise InputError(f"does not set -gpgpu_{name} to a count.", config, hint=hint)
        return math.prod(int(options[f"gpgpu_{name}"]) for name in names)

    slices = ("num_memory_controllers", "num_sub_partition_per_memory_channel")
    return replace(
        PRESETS[GPU],
        name=str(config),
        sm_count=product("num_clusters", "num_sms_per_cluster"),
        l2_bytes=product("l2d_size_per_sub_partition", *slices) << 10,
    )
