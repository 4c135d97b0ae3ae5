"""From a study's designs, as its file gives them, to the settings of their simulations.

A design takes what it does not say from the file's top level. If neither names a GPU, it takes the
baseline's, so that `{configs: [gto.config]}` changes the baseline's GPU and not some other.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans.plan import Hardware
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.simulation.accel_sim.adapter import NAME as ACCEL_SIM
from gcl_sampler.simulation.accel_sim.config_names import ConfigNames, find_config_names, preset_named
from gcl_sampler.simulation.accel_sim.configs import stock_configs
from gcl_sampler.simulation.designs import Design, open_beside, open_design
from gcl_sampler.simulation.hardware import config_files, describes_gpu, split_whole_gpu
from gcl_sampler.simulation.process import find_binary
from gcl_sampler.simulation.registry import BINARY_VARIABLES, choose_simulator
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.studies.file import NamedEntry, StudyFile
from gcl_sampler.studies.options import SIMULATION_TYPES
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.located_yaml import nearest_hint


class StudyDesigns:
    """The designs' settings. `keys` maps their names to those in a plan's directory, "" for the baseline."""

    def __init__(self, study: StudyFile) -> None:
        self._study = study
        self._shared = {name: value for name, value in study.options.items() if name in SIMULATION_TYPES}
        baseline, *others = study.designs
        self.keys = {baseline.name: BASELINE} | {design.name: design.file_name for design in others}
        self.settings: dict[str, SimulationSettings] = {}
        for design in study.designs:
            with design.place.blamed():
                self.settings[design.name] = self._settings_of(design)

    @property
    def baseline(self) -> SimulationSettings:
        return next(iter(self.settings.values()))

    def open(self, traced: Hardware, traces: Path) -> dict[str, Design]:
        """Each design for one workload, by key. `traced` is the GPU for designs that name none."""
        designs: dict[str, Design] = {}
        for entry in self._study.designs:
            key = self.keys[entry.name]
            with entry.place.blamed():
                settings = self._with_borrowed_configs(self.settings[entry.name], traced)
                if key == BASELINE:
                    designs[key] = open_design(settings, traced, traces)
                else:
                    designs[key] = open_beside(settings, designs[BASELINE], entry.name, traces, traced)
        return designs

    def _settings_of(self, design: NamedEntry) -> SimulationSettings:
        options = {**self._shared, **design.options}
        if "simulator" in design.options and "binary" not in design.options:
            shared = choose_simulator(self._shared.get("simulator"), self._shared.get("binary"))
            if shared != choose_simulator(design.options["simulator"], None):
                options.pop("binary", None)
        binary = options.get("binary")
        gpu, base, changes = self._hardware(design.options, binary)
        with self._study.gpu_place.blamed() if self._study.gpu_place else nullcontext():
            shared_gpu, shared_base, shared_changes = self._hardware(self._shared, binary)
        if not (gpu or base):
            gpu, base = shared_gpu, shared_base
        if not (gpu or base) and design is not self._study.designs[0]:
            gpu, base, _ = self._hardware(self._study.designs[0].options, binary)
        return replace(SimulationSettings(**options), gpu=gpu, configs=(*base, *shared_changes, *changes))

    def _hardware(
        self, options: Mapping[str, Any], binary: Path | str | None
    ) -> tuple[str | None, Sequence[Path], Sequence[Path]]:
        """The value for `--gpu`, the files that describe a whole GPU, and the files that change it."""
        gpu, files = options.get("gpu"), config_files(options.get("configs", ()))
        whole, changes = split_whole_gpu(files)
        if whole:
            # The preset is kept only so that the user hears that the files replace it.
            return gpu if gpu and gpu.lower() in PRESETS else None, whole, changes
        if gpu is None or gpu.lower() in PRESETS or os.path.exists(gpu):  # noqa: PTH110
            return gpu, (), files
        return *self._named_gpu(gpu, binary), files

    def _named_gpu(self, name: str, binary: Path | str | None) -> tuple[str | None, Sequence[Path]]:
        names = (find_config_names([find_binary(Path(binary))]) if binary else None) or self._config_names
        if names and name.partition("-")[0] in names.bases:
            return None, names.files(name)
        if preset := preset_named(name):
            return preset, ()
        cause = f"the GPU {name[:200]} is not a preset, a config file or one of Accel-Sim's config names."
        hint = nearest_hint(name.partition("-")[0], [*PRESETS, *(names.bases if names else ())], "GPUs")
        if names is None:
            hint += " Config names need Accel-Sim's source tree: give a binary in it, or set ACCELSIM_ROOT."
        raise InputError(cause, hint=hint)

    @cached_property
    def _binaries(self) -> list[Path]:
        """Every build of Accel-Sim that the study knows, the baseline's first."""
        given = [
            options.get("binary") for options in (*(one.options for one in self._study.designs), self._shared)
        ]
        found = []
        for binary in filter(None, [*given, os.environ.get(BINARY_VARIABLES[ACCEL_SIM])]):
            with suppress(InputError):
                found.append(find_binary(Path(binary)))
        return found

    @cached_property
    def _config_names(self) -> ConfigNames | None:
        return find_config_names(self._binaries)

    def _with_borrowed_configs(self, settings: SimulationSettings, traced: Hardware) -> SimulationSettings:
        """A binary outside its source tree, as a patched one often is, gets another's stock configs."""
        preset = PRESETS.get(settings.gpu.lower()) if settings.gpu else traced.preset
        is_accel_sim = choose_simulator(settings.simulator, settings.binary).name == ACCEL_SIM
        if not (preset and is_accel_sim) or describes_gpu(config_files(settings.configs)):
            return settings
        own = settings.binary or os.environ.get(BINARY_VARIABLES[ACCEL_SIM])
        for place, binary in enumerate([find_binary(Path(own)), *self._binaries] if own else []):
            with suppress(InputError):
                stock, stand_ins = stock_configs(binary, preset)
                is_borrowed = place > 0 and not stand_ins
                return (
                    replace(settings, gpu=None, configs=(*stock, *settings.configs))
                    if is_borrowed
                    else settings
                )
        return settings
