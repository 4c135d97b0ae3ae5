"""The names by which Accel-Sim's `run_simulations.py` knows a GPU, such as `RTX2060-SASS-GTO`.

The first word names a gpgpusim.config and each further one adds options. They are defined in the user's own
source tree, in `util/job_launching/configs/define-*.yml`.
"""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.simulation.accel_sim.configs import STOCK_CONFIGS
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import text_digest
from gcl_sampler.support.located_yaml import nearest_hint, read_yaml
from gcl_sampler.support.store import cached_file

_DEFINITIONS = Path("util/job_launching/configs")
_SIMULATOR = "gpu-simulator"
_TRACE_DRIVEN = "SASS"


@dataclass(frozen=True)
class ConfigNames:
    bases: dict[str, Path]
    extras: dict[str, str]
    root: Path

    def files(self, name: str) -> tuple[Path, ...]:
        """The config files that the name stands for, in the order in which Accel-Sim's script joins them."""
        base, *words = name.split("-")
        self._require(base, self.bases.keys(), name)
        for word in words:
            self._require(word, self.extras.keys(), name)
        hardware = self.bases[base]
        if not hardware.is_file():
            raise InputError(f"{base} stands for {hardware}, which does not exist.")
        # Accel-Sim keeps each trace.config in directories named as GPGPU-Sim's, but a user's may lie beside.
        stock = self.root.joinpath(_SIMULATOR, "configs", *hardware.parts[-3:-1], "trace.config")
        own = hardware.with_name("trace.config")
        lines = (line.partition("#")[0].strip() for word in words for line in self.extras[word].splitlines())
        options = list(filter(None, lines))
        added = []
        if options:
            text = "\n".join(options) + "\n"
            added = [cached_file(f"configs/{text_digest(text)}", "extra.config", text.encode())]
        return (hardware, *added, *[path for path in (stock, own) if path.is_file()][:1])

    def _require(self, word: str, defined: Collection[str], name: str) -> None:
        if word not in defined:
            cause = f"Accel-Sim's tree at {self.root} defines no {word[:60]}, in {name[:100]}."
            raise InputError(cause, hint=nearest_hint(word, defined, "names"))


def find_config_names(binaries: Iterable[Path]) -> ConfigNames | None:
    """From the source tree of the first binary that lies in one, or else from that of $ACCELSIM_ROOT."""
    variable = os.environ.get("ACCELSIM_ROOT")
    places = [place.resolve() for place in (*binaries, *([Path(variable)] if variable else []))]
    roots = (root for place in places for root in (place, *place.parents))
    root = next((root for root in roots if (root / _DEFINITIONS).is_dir()), None)
    return None if root is None else _read_definitions(root)


def _read_definitions(root: Path) -> ConfigNames:
    names = ConfigNames({}, {}, root)
    places = {"ACCELSIM_ROOT": root / _SIMULATOR, "GPGPUSIM_ROOT": root / _SIMULATOR / "gpgpu-sim"}
    for path in sorted((root / _DEFINITIONS).glob("define-*.yml")):
        for name, definition in read_yaml(path).entries("the configs", last_wins=True):
            for key, value in definition.entries("a config"):
                if key.text("a key") == "base_file":
                    names.bases[name.text("a name")] = root / _expand(value.text("base_file"), places)
                elif key.text("a key") == "extra_params":
                    names.extras[name.text("a name")] = "" if value.is_empty else value.text("extra_params")
    return names


def _expand(text: str, places: dict[str, Path]) -> str:
    """Accel-Sim's set-up script exports these variables, but need not have been run."""
    for variable, place in places.items():
        if place.is_dir():
            text = text.replace(f"${variable}", str(place)).replace(f"${{{variable}}}", str(place))
    return os.path.expandvars(text)


def preset_named(name: str) -> str | None:
    """The preset that a stock name such as `RTX2060-SASS` means, for use without a source tree."""
    presets = {config.partition("_")[2]: preset for preset, config in STOCK_CONFIGS.items()}
    return presets.get(name.removesuffix(f"-{_TRACE_DRIVEN}"))
