"""Compile CUDA with nvcc and disassemble the result with NVIDIA's cuobjdump."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gcl_sampler.emulator.cubin import Code, Cubin
from gcl_sampler.support.errors import InputError

# NVIDIA's libraries that bring kernels of their own and launch them through the driver.
CLOSED_LIBRARIES = "cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp|nvrtc"
CLOSED_LIBRARY_HINT = (
    "Use kernels that are compiled from source, as CUB's are, or trace on a GPU without --emulate."
)
_BUILD_IT_YOURSELF = (
    "Build a program of several files or with libraries yourself, with `nvcc -cudart shared`, and trace that."
)
_COMPILER_ERROR = re.compile(r"^(.+?)(?:\((\d+)\)|:(\d+):\d+): (?:\w+ )?error[^:]*: (.*)", re.MULTILINE)
_UNDEFINED = re.compile(r"(?:undefined reference to|Unresolved extern function) [`'‘]([^'’]+)")
_CLOSED_HEADER = re.compile(rf"({CLOSED_LIBRARIES})\w*\.h: ")
_INCLUDES = re.compile(r'INCLUDES="-I([^"]+)"')
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,100}\.cu", re.ASCII)
_FOLDER = "source_folder"
INSTALL_EXTRA = "Run `pip install '.[emulate]'` in the checkout."
_HINTS = {
    "nvcc": f"{INSTALL_EXTRA} Or put a CUDA toolkit's nvcc on PATH, or set CUDA_HOME. No GPU is needed.",
    "cuobjdump": INSTALL_EXTRA,
    "nvdisasm": INSTALL_EXTRA,
    "c++filt": "It is part of GNU binutils.",
    "readelf": "It is part of GNU binutils.",
    "g++": "nvcc needs a C++ compiler, and so does the emulator's CUDA runtime.",
}


def find_tool(name: str) -> Path:
    """Find a program in NVIDIA's wheels, PATH or CUDA_HOME, in that order."""
    wheels = [str(folder) for root in sys.path for folder in sorted(Path(root).glob("nvidia/cu*/bin"))]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    found = shutil.which(name, path=os.pathsep.join([*wheels, *os.get_exec_path(), str(toolkit)]))
    if found is None:
        raise InputError(f"{name} is not installed.", hint=_HINTS[name])
    return Path(found)


def toolkit_headers() -> Path:
    """The folder of the CUDA headers that nvcc uses. It has to be asked, as it may be a wrapper script."""
    nvcc = find_tool("nvcc")
    steps = subprocess.run([nvcc, "--dryrun", "-E", "any.cu"], capture_output=True, text=True).stderr
    for folder in [*_INCLUDES.findall(steps), "/usr/include"]:
        if Path(folder, "cuda_runtime_api.h").is_file():
            return Path(folder).resolve()
    raise InputError("comes without the CUDA runtime's headers.", nvcc, hint=INSTALL_EXTRA)


def compile_cuda(source: Path, binary_version: int, options: Sequence[str] = ()) -> Code:
    """The kernels of a CUDA file, compiled with further nvcc options."""
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        own = ["-cubin", f"-arch=sm_{binary_version}", "-I", str(scratch / _FOLDER), *options]
        own += ["--keep", "--keep-dir", directory, "-o", str(scratch / "module.cubin")]
        _run_nvcc(source, scratch / "module.cu", own)
        cubin = Cubin.parse((scratch / "module.cubin").read_bytes())
        return Code(cubin, (scratch / "module.ptx").read_text(errors="replace"))


def compile_program(source: Path, binary_version: int, runtime: Path, scratch: Path) -> Path:
    """Build a CUDA file that has a main() in an empty directory, against this runtime library."""
    options = ["-O2", "-gencode", f"arch=compute_{binary_version},code=sm_{binary_version}"]
    # Files beside the source, such as an executable named `queue`, must not hide the system's headers.
    options += ["-Xcompiler", f"-iquote,{_FOLDER},-idirafter,{_FOLDER}"]
    options += ["-cudart", "none", "-L", str(runtime.parent), "-Xlinker", f"-l:{runtime.name}"]
    # In NVIDIA's wheels, nvcc looks for its own libraries in a folder that does not exist.
    options += ["-L", str(toolkit_headers().with_name("lib"))]
    copy = scratch / (source.name if _PLAIN_NAME.fullmatch(source.name) else "program.cu")
    _run_nvcc(source, copy, [*options, "-o", copy.stem + ".out"], inside_scratch=True)
    return copy.with_suffix(".out")


def _run_nvcc(source: Path, copy: Path, options: Sequence[str], inside_scratch: bool = False) -> None:
    """Compile a copy of the source. nvcc hands file names to a shell, so it is shown only plain ones."""
    if not source.is_file():
        raise InputError("no such CUDA file.", source)
    folder = copy.with_name(_FOLDER)
    folder.symlink_to(source.resolve().parent)
    copy.write_bytes(source.read_bytes())
    # Both passes must see the same kernel names, and in an anonymous namespace those depend on the path.
    same_names = ["-Xcudafe", f"--orig_src_path_name={copy.name}", "--frandom-seed=1"]
    seen_source, seen_folder = (copy.name, folder.name) if inside_scratch else (str(copy), str(folder))
    with subprocess.Popen(
        [find_tool("nvcc"), *same_names, *options, seen_source],
        cwd=copy.parent if inside_scratch else None,
        env=os.environ | {"TMPDIR": str(copy.parent)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as nvcc:
        try:
            output = nvcc.communicate()[0].decode(errors="replace")
        finally:
            # After an interrupt, the compilers that nvcc started must end with it.
            if nvcc.returncode is None:
                os.killpg(nvcc.pid, signal.SIGKILL)
    if nvcc.returncode:
        real_names = {seen_source: str(source), seen_folder: str(source.parent)}
        seen_names = re.compile("^(" + "|".join(map(re.escape, real_names)) + ")", re.MULTILINE)
        raise _compiler_error(seen_names.sub(lambda seen: real_names[seen[0]], output), source)


def disassemble(cubin: Cubin, kernel: str | None = None) -> dict[str, str]:
    """The listing of one kernel or of all, by mangled name."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin.image)
        file.flush()
        # cuobjdump leaves the work to nvdisasm.
        path = os.pathsep.join([str(find_tool("nvdisasm").parent), *os.get_exec_path()])
        only = ["-fun", kernel] if kernel else []
        listing = _output([find_tool("cuobjdump"), "-sass", *only, file.name], PATH=path)
    _, *parts = re.split(r"Function : (\S+)", listing)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def source_names(names: Sequence[str]) -> list[str]:
    """The names as the source spells them, with parameter types but without a kernel's `void`."""
    lines = _output([find_tool("c++filt")], "\n".join(names)).splitlines()
    return [line.removeprefix("void ") for line in lines]


def dynamic_imports(path: Path) -> tuple[list[str], list[str]]:
    """The libraries and the symbols that an executable or a shared library needs. A script needs none."""
    command: list[Path | str] = [find_tool("readelf"), "--wide", "--dynamic", "--dyn-syms", path.absolute()]
    listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    return re.findall(r"\(NEEDED\).*\[(.*)\]", listing), re.findall(r" UND (\w+)", listing)


def compiler_version() -> str:
    return _output([find_tool("nvcc"), "--version"]).partition(", V")[2].split()[0]


def _output(command: Sequence[Path | str], text: str = "", **environment: str) -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, env=os.environ | environment)
    if result.returncode:
        raise InputError(f"failed: {result.stderr.strip()[:300]}", command[0])
    return result.stdout


def _compiler_error(output: str, source: Path) -> InputError:
    if match := _COMPILER_ERROR.search(output):
        hint = CLOSED_LIBRARY_HINT if _CLOSED_HEADER.match(match[4]) else None
        return InputError(f"does not compile: {match[4]}", match[1], int(match[2] or match[3]), hint)
    if match := _UNDEFINED.search(output):
        if match[1] == "main":
            return InputError("has no main().", source, hint="Kernels alone are run by a Python driver.")
        return InputError(f"does not link: {match[1]} is not defined.", source, hint=_BUILD_IT_YOURSELF)
    return InputError(f"does not compile: {output.strip()[:500]}", source)
