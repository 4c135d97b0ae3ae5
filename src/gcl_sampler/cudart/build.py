"""Build the runtime library on first use, so that installing the package needs no CUDA toolkit."""

import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from gcl_sampler.emulator.toolchain import find_tool, toolkit_headers
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, cache_directory, text_digest

CUDA_MAJOR = 13
SONAME = f"libcudart.so.{CUDA_MAJOR}"

_SOURCES = Path(__file__).with_name("library")
_OPTIONS = ("-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-pthread", f"-Wl,-soname,{SONAME}")
_EXPORTS = f"{SONAME} {{ global: cuda*; __cuda*; local: *; }};"
_DECLARATION = re.compile(r"^extern [^(;\n]*CUDARTAPI (_*cuda\w+)\(", re.MULTILINE)
_DEFINITION = re.compile(r"^\w[\w *]* (_*cuda\w+)\(", re.MULTILINE)
_PER_THREAD_NAME = re.compile(r"__CUDART_API_(PTDS|PTSZ)\((cuda\w+)\)")
_ERROR_NAME = re.compile(r"^\s+(cudaSuccess|cudaError\w+)\s*=\s*\d", re.MULTILINE)


def build_library(directory: Path) -> Path:
    """Put the library into `directory`, from the cache if it is there."""
    headers = toolkit_headers()
    unit = _translation_unit(headers)
    sources = [path.read_text() for path in sorted(_SOURCES.glob("*pp"))]
    compiler = find_tool("g++")
    key = text_digest(unit, *sources, *_OPTIONS, compiler.resolve(), compiler.stat().st_mtime_ns)
    cached, library = cache_directory("cudart") / f"{key}.so", directory / SONAME
    with suppress(OSError):
        return Path(shutil.copy(cached, library))

    (directory / "exports").write_text(_EXPORTS)
    command: list[Path | str] = [compiler, *_OPTIONS, "-Wl,--version-script=exports", "-o", SONAME]
    command += ["-I", _SOURCES, "-I", headers, "-x", "c++", "-"]
    result = subprocess.run(command, input=unit, cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise InputError(f"cannot build the emulator's CUDA runtime: {result.stderr.strip()[:500]}", compiler)
    with suppress(InputError), atomic_write(cached, "wb") as file:
        file.write(library.read_bytes())
    return library


def _translation_unit(headers: Path) -> str:
    """All the sources as one, which compiles fastest, with a symbol for every call in the toolkit's header.

    A program that imports a call which we lack can then start, and is stopped only if it makes that call.
    """
    api = (headers / "cuda_runtime_api.h").read_text(errors="replace")
    errors = _ERROR_NAME.findall((headers / "driver_types.h").read_text(errors="replace"))
    sources = sorted(_SOURCES.glob("*.cpp"))
    defined = {name for source in sources for name in _DEFINITION.findall(source.read_text())}
    declared = set(_DECLARATION.findall(api))
    # Work is done at once, so only a launch, whose stream is traced, needs its own per-thread version.
    aliases = {f"{name}_{suffix.lower()}": name for suffix, name in _PER_THREAD_NAME.findall(api)}

    lines = [f"#define GCL_FOR_EACH_ERROR(X) {' '.join(f'X({name})' for name in errors)}"]
    lines += [f'#include "{source.name}"' for source in sources]
    for name in sorted((declared | set(aliases.values())) - defined - set(aliases)):
        lines.append(
            f'void gcl_{name}() asm("{name}"); void gcl_{name}() {{ gcl::cudart::lacks("{name}"); }}'
        )
    for alias in sorted(set(aliases) - defined):
        lines.append(f'void gcl_{alias}() asm("{alias}") __attribute__((alias("{aliases[alias]}")));')
    return "\n".join(lines) + "\n"
