"""Build the runtime library on first use, so that installing the package needs no CUDA toolkit."""

import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from gcl_sampler.emulator.toolchain import INSTALL_EXTRA, find_tool, toolkit_headers
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, cache_directory, text_digest

CUDA_MAJOR = 13
SONAME = f"libcudart.so.{CUDA_MAJOR}"

_SOURCES = Path(__file__).with_name("library")
# The library has no hot loop, and the user waits while it is compiled.
_OPTIONS = ("-std=c++17", "-O0", "-w", "-shared", "-fPIC", "-pthread", f"-Wl,-Bsymbolic,-soname,{SONAME}")
_EXPORTS = f"{SONAME} {{ global: cu*; __cuda*; local: *; }};"
_DRIVER_STAND_IN = (
    'extern "C" void gcl_driver() { gcl::cudart::refuse_driver_call(__builtin_return_address(0)); }'
)
_DEFINITION = re.compile(r"^\w[\w *]* (_*cuda\w+)\(", re.MULTILINE)

# What is read from the toolkit's headers.
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_VERSION = re.compile(r"#define CUDART_VERSION\s+(\d+)")
_DECLARATION = re.compile(r"extern [^(;]*CUDARTAPI (cuda\w+)\s*\(([^;]*)\);")
_DEFAULT_VALUE = re.compile(r"__dv\([^)]*\)|=[^,]*")
_PER_THREAD_NAME = re.compile(r"__CUDART_API_(PTDS|PTSZ)\((cuda\w+)\)")
_ERROR_NAME = re.compile(r"^\s+(cudaSuccess|cudaError\w+)\s*=\s*\d", re.MULTILINE)
_DRIVER_NAME = re.compile(r"\bcu[A-Z]\w+")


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
    command += ["-I", _SOURCES, "-I", headers, "-x", "c++", "-", "-ldl"]
    result = subprocess.run(command, input=unit, cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise InputError(f"cannot build the emulator's CUDA runtime: {result.stderr.strip()[:500]}", compiler)
    with suppress(InputError), atomic_write(cached, "wb") as file:
        file.write(library.read_bytes())
    return library


def _translation_unit(headers: Path) -> str:
    """The library as one source, which compiles fastest, with stubs for the calls that it lacks."""
    api = _header(headers / "cuda_runtime_api.h")
    _require_major(api, headers)
    errors = _ERROR_NAME.findall(_header(headers / "driver_types.h"))
    sources = sorted(_SOURCES.glob("*.cpp"))
    defined = {name for source in sources for name in _DEFINITION.findall(source.read_text())}
    parameters = dict(_DECLARATION.findall(api))
    per_thread = {f"{name}_{suffix.lower()}": name for suffix, name in _PER_THREAD_NAME.findall(api)}

    lines = [f"#define GCL_FOR_EACH_ERROR(X) {' '.join(f'X({name})' for name in errors)}"]
    lines += [f'#include "{source.name}"' for source in sources]
    # Every call gets a symbol, so that a program is stopped only if it really makes a call that we lack.
    for symbol in sorted({*parameters, *per_thread} - defined):
        name = per_thread.get(symbol, symbol)
        if name in defined:
            lines.append(_per_thread_version(symbol, name, parameters[name]))
        else:
            lines.append(f'void gcl_{symbol}() asm("{symbol}");')
            lines.append(f'void gcl_{symbol}() {{ gcl::cudart::lacks("{name}"); }}')
    # Any other CUDA runtime, and every library of NVIDIA's, shows itself by calling the driver.
    lines.append(_DRIVER_STAND_IN)
    for name in sorted(set(_DRIVER_NAME.findall(_header(headers / "cuda.h")))):
        lines.append(f'extern "C" void {name}() __attribute__((alias("gcl_driver")));')
    return "\n".join(lines) + "\n"


def _header(path: Path) -> str:
    return _COMMENT.sub("", path.read_text(errors="replace"))


def _require_major(api: str, headers: Path) -> None:
    major = int(found[1]) // 1000 if (found := _VERSION.search(api)) else None
    if major != CUDA_MAJOR:
        raise InputError(
            f"holds the headers of CUDA {major}, and programs are emulated with those of CUDA {CUDA_MAJOR}.",
            headers,
            hint=INSTALL_EXTRA,
        )


def _per_thread_version(symbol: str, name: str, parameters: str) -> str:
    """The entry point that `nvcc --default-stream per-thread` calls in place of `name`."""
    parameters = _DEFAULT_VALUE.sub("", parameters)
    arguments = ", ".join(re.findall(r"(\w+)\s*(?:,|$)", parameters))
    body = f"const gcl::cudart::PerThreadDefault scope; return {name}({arguments});"
    return f'extern "C" cudaError_t {symbol}({parameters}) {{ {body} }}'
