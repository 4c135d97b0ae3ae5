"""A design is one simulator, set up as one GPU. There is the baseline, and one for each sweep."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gcl_sampler.gpu import PRESETS, read_config, resolve_gpu
from gcl_sampler.plans.plan import Hardware, Plan
from gcl_sampler.plans.question import BASELINE, Question
from gcl_sampler.simulation.config_files import LAUNCH_LATENCY
from gcl_sampler.simulation.hardware import changed_by, config_files, hardware_of, split_whole_gpu
from gcl_sampler.simulation.process import find_binary
from gcl_sampler.simulation.registry import SimulatorKind, choose_simulator
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.simulation.simulator import Shortener, Simulator, SimulatorRequest
from gcl_sampler.support.errors import InputError

_SWEEP_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}")


@dataclass(frozen=True)
class Design:
    simulator: Simulator
    hardware: Hardware
    settings: SimulationSettings
    notices: tuple[str, ...] = ()
    shortener: Shortener | None = None

    @property
    def primed(self) -> bool:
        return self.settings.prime and self.simulator.identity.keeps_l2

    def question(self, plan: Plan) -> Question:
        identity = self.simulator.identity
        return Question(
            traces_digest=plan.traces_digest,
            samples_digest=plan.samples_digest,
            simulator=identity.name,
            build_digest=identity.build_digest,
            gpu=identity.gpu,
            gpu_label=self.hardware.label,
            configs=tuple(map(str, identity.configs)),
            options_digest=identity.options_digest,
            launch_latency=identity.launch_latency,
            clock_mhz=identity.clock_mhz,
            primed=self.primed,
            shrink=bool(self.settings.shrink),
        )


def open_designs(settings: SimulationSettings, planned: Hardware, traces: Path | None) -> dict[str, Design]:
    """The baseline and each sweep, by name. Every file is checked before any job starts.

    `traces` are the whole program's, numbered as the plan is, or None if there are only some.
    """
    baseline = open_design(settings, planned, traces, is_default=not settings.gpu)
    designs = {BASELINE: baseline}
    for name, configs in (settings.sweeps or {}).items():
        if not _SWEEP_NAME.fullmatch(name):
            raise InputError(f"the sweep name {name!r} must be up to 64 letters, digits and `_.+-`.")
        if not configs:
            raise InputError(f"the sweep {name} has no config files.")
        designs[name] = _open_sweep(name, configs, baseline, traces)
    return designs


def open_design(
    settings: SimulationSettings, planned: Hardware, traces: Path | None, *, is_default: bool = False
) -> Design:
    """The design that the settings ask for, apart from their sweeps.

    `planned` is the GPU to use if they name none, and `is_default` is as for `changed_by`.
    """
    kind = choose_simulator(settings.simulator, settings.binary)
    if settings.gpu:
        planned = hardware_of(resolve_gpu(settings.gpu))
    elif kind.own_gpu:
        planned = hardware_of(PRESETS[kind.own_gpu])
    design = _open(settings, changed_by(planned, settings.configs, is_default=is_default), traces)
    named, opened = planned.preset if settings.gpu else None, design.simulator.identity.gpu
    if named and not design.hardware.preset and replace(opened, name=named.name) != named:
        notice = f"{design.hardware.label} describes a whole GPU, which takes the place of {named.name}."
        return replace(design, notices=(notice,))
    return design


def _open(settings: SimulationSettings, hardware: Hardware, traces: Path | None) -> Design:
    kind = choose_simulator(settings.simulator, settings.binary)
    if settings.milestones and not kind.records_milestones:
        raise InputError("only the built-in model records milestones.", hint="Add --simulator builtin.")
    request = SimulatorRequest(
        preset=hardware.preset,
        configs=tuple(map(Path, hardware.configs)),
        given_binary=_binary(kind, settings.binary),
        launch_latency=settings.launch_latency,
        milestones=kind.records_milestones and settings.milestones is not False,
        whole_traces=None if settings.shrink or traces is None else traces.absolute(),
    )
    return Design(kind.open(request), hardware, settings)


def _open_sweep(name: str, configs: Sequence[Path | str], baseline: Design, traces: Path | None) -> Design:
    preset = PRESETS.get(str(configs[0]).lower()) if len(configs) == 1 else None
    hardware = hardware_of(preset) if preset else changed_by(baseline.hardware, configs)
    sweep = _open(baseline.settings, hardware, traces)
    return _with_same_latency(sweep, f"the sweep {name}", [] if preset else configs, baseline, traces)


def open_beside(
    settings: SimulationSettings, baseline: Design, name: str, traces: Path | None, planned: Hardware
) -> Design:
    """A design with settings of its own, to compare with the baseline. `planned` is its default GPU."""
    design = open_design(settings, planned, traces)
    if settings.launch_latency is not None:
        return design
    return _with_same_latency(design, f"the design {name}", settings.configs, baseline, traces)


def _with_same_latency(
    design: Design, called: str, configs: Sequence[Path | str], baseline: Design, traces: Path | None
) -> Design:
    """The design with the baseline's launch latency, unless its `configs` ask for another."""
    own, wanted = design.simulator.identity.launch_latency, baseline.simulator.identity.launch_latency
    if own == wanted or _asks_for_latency(design, config_files(configs), baseline):
        return design
    notice = (
        f"{called} takes the baseline's launch latency of {wanted or 0:,} cycles, "
        f"not its own {own or 0:,}, so that only the GPUs differ."
    )
    reopened = _open(replace(design.settings, launch_latency=wanted), design.hardware, traces)
    return replace(reopened, notices=(*design.notices, notice))


def _asks_for_latency(sweep: Design, files: Sequence[Path], baseline: Design) -> bool:
    """Whether the sweep's other launch latency is the user's choice.

    It is if a file sets it as a change, or if both designs' configs name one. It is not if it comes from
    setting a stock config, which has 5,000 cycles, against a preset of the built-in model, which has none.
    """
    _, changes = split_whole_gpu(files)
    both = (read_config(design.simulator.identity.configs) for design in (sweep, baseline))
    return LAUNCH_LATENCY in read_config(changes) or all(LAUNCH_LATENCY in options for options in both)


def _binary(kind: SimulatorKind, given: Path | str | None) -> Path | None:
    if kind.variable is None:
        if given is not None:
            raise InputError(f"--simulator {kind.name} takes no --binary.")
        return None
    if given is None and not os.environ.get(kind.variable):
        raise InputError(
            f"--simulator {kind.name} needs its binary.", hint=f"Give --binary PATH, or set {kind.variable}."
        )
    return find_binary(Path(given or os.environ[kind.variable]).expanduser())
