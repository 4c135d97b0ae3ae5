"""GPGPU-Sim config files: `-option value` settings, of which the last wins."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gcl_sampler.gpu.presets import PRESETS, Gpu
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text

MAX_CONFIG_BYTES = 1 << 20
_TOKEN = re.compile(r'"[^"]*"|\S+')
_OPTION = re.compile(r"-[A-Za-z]")


class _Value(str):
    """An option's value that remembers where it was set, for messages."""

    path: Path
    line: int


def place_of(value: str, otherwise: str) -> tuple[Path | str, int | None]:
    """The file and line that set a value of `read_config`."""
    return (value.path, value.line) if isinstance(value, _Value) else (otherwise, None)


def read_config(paths: Iterable[Path]) -> dict[str, str]:
    """The options of these files in order, keyed without the leading dash."""
    return {option: value for path in paths for option, value in _settings(path)}


def _settings(path: Path) -> Iterator[tuple[str, str]]:
    text = re.sub(r"#.*", "", read_text(path, MAX_CONFIG_BYTES))
    option, option_line, line, counted_to = None, 0, 1, 0
    for match in _TOKEN.finditer(text):
        token = match.group()
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        if option is None and not _OPTION.match(token):
            raise InputError(f"expected `-option value`, found {token[:40]!r}.", path, line)
        if option is None:
            option, option_line = token[1:], line
        elif _OPTION.match(token):
            break
        else:
            value = _Value(token.strip('"'))
            value.path, value.line = path, option_line
            yield option, value
            option = None
    if option is not None:
        raise InputError(f"-{option[:60]} has no value.", path, option_line)


def gpu_from_config(options: Mapping[str, str], name: str) -> Gpu:
    """The GPU that these options describe. `name` labels it, and the messages about it."""

    def product(option: str, pattern: str = r"(\d{1,9})$", default: int | None = None) -> int:
        if option not in options:
            if default is None:
                raise InputError(f"does not set -{option}.", name, hint="Give the GPU's gpgpusim.config.")
            return default
        value = options[option]
        match = re.match(pattern, value, re.ASCII)
        if match is None or not (result := math.prod(map(int, match.groups()))):
            raise InputError(f"-{option} has the unusable value {value[:40]!r}.", *place_of(value, name))
        return result

    l2_slices = product("gpgpu_n_mem") * product("gpgpu_n_sub_partition_per_mchannel", default=1)
    try:
        return Gpu(
            name=name,
            sm_count=product("gpgpu_n_clusters") * product("gpgpu_n_cores_per_cluster", default=1),
            l2_bytes=l2_slices * product("gpgpu_cache:dl2", r"(?:[NS]:)?(\d{1,9}):(\d{1,9}):(\d{1,9})\b"),
            threads_per_sm=product("gpgpu_shader_core_pipeline", r"(\d{1,9}):", default=1024),
            blocks_per_sm=product("gpgpu_shader_cta", default=8),
            shared_bytes_per_sm=product("gpgpu_shmem_size", default=16384),
            registers_per_sm=product("gpgpu_shader_registers", default=8192),
        )
    except ValueError as error:
        raise InputError(f"describes a GPU whose {error}.", name) from None


def resolve_gpu(preset_or_config: str | Path) -> Gpu:
    """A preset by name, or the GPU of a gpgpusim.config (or of the directory that holds one)."""
    if preset := PRESETS.get(str(preset_or_config).lower()):
        return preset
    path = Path(preset_or_config)
    if path.is_dir():
        path /= "gpgpusim.config"
    if not path.exists():
        raise InputError(
            "is neither a GPU preset nor a file.", path, hint=f"The presets are {', '.join(PRESETS)}."
        )
    return gpu_from_config(read_config([path]), str(path))
