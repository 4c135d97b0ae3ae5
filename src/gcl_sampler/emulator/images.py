"""Find the code for one GPU generation in a compiled image: a cubin, a fatbin or PTX."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path

from gcl_sampler.emulator.cubin import Code, Cubin
from gcl_sampler.emulator.toolchain import find_tool
from gcl_sampler.support.errors import InputError

_ELF_MAGIC = b"\x7fELF"
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_CUDA_MACHINE = b"\xbe\x00"  # at byte 18 of an ELF file
_PTX_TARGET = re.compile(r"^\s*\.target\s+sm_(\d+)", re.MULTILINE)
_PTX_ERROR = re.compile(r"line (\d+); (?:error|fatal)\s*: (.*)")


def is_binary_image(content: bytes) -> bool:
    return content.startswith((_ELF_MAGIC, _FATBIN_MAGIC))


def select_code(image: bytes, binary_version: int, origin: Path) -> Code:
    """Choose as a GPU's driver does: the newest cubin that the GPU runs, or else the newest PTX."""
    cubins, texts = _contents(image, origin)
    ptx_by_version = {int(target[1]): text for text in texts if (target := _PTX_TARGET.search(text))}
    newest_ptx = max((version for version in ptx_by_version if version <= binary_version), default=0)
    ptx = ptx_by_version.get(newest_ptx, "")
    # A GPU runs cubins of its own major version, up to its own minor version.
    runnable = range(binary_version // 10 * 10, binary_version + 1)
    if fitting := [cubin for cubin in cubins if cubin.binary_version in runnable]:
        return Code(max(fitting, key=lambda cubin: cubin.binary_version), ptx)
    if ptx:
        return Code(_assemble(ptx, binary_version, origin), ptx)
    versions = sorted({*(cubin.binary_version for cubin in cubins), *ptx_by_version})
    if not versions:
        raise InputError("holds no GPU code: it is not a cubin, a fatbin or PTX.", origin)
    raise InputError(
        f"holds code for {', '.join(f'sm_{version}' for version in versions)}, "
        f"which an sm_{binary_version} GPU cannot run.",
        origin,
        hint=f"Rebuild it with -arch=sm_{binary_version}, or choose its generation with --gpu.",
    )


def _contents(image: bytes, origin: Path) -> tuple[list[Cubin], list[str]]:
    if image.startswith(_ELF_MAGIC):
        return ([_parse(image, origin)] if image[18:20] == _CUDA_MACHINE else []), []
    if not image.startswith(_FATBIN_MAGIC):
        return [], [image.decode("utf-8-sig", errors="replace").rstrip("\0")]
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        (scratch / "image.fatbin").write_bytes(image)
        for extraction in ("-xelf", "-xptx"):
            command = [str(find_tool("cuobjdump")), extraction, "all", "image.fatbin"]
            subprocess.run(command, cwd=scratch, capture_output=True)
        cubins = [_parse(path.read_bytes(), origin) for path in sorted(scratch.glob("*.cubin"))]
        texts = [path.read_text(errors="replace") for path in sorted(scratch.glob("*.ptx"))]
    if not cubins and not texts:
        raise InputError("is a fatbin that is damaged, or holds neither a cubin nor PTX.", origin)
    return cubins, texts


def _parse(image: bytes, origin: Path) -> Cubin:
    try:
        return Cubin.parse(image)
    except (struct.error, LookupError, ValueError, MemoryError, OverflowError):
        raise InputError("holds a cubin that is damaged or cut short.", origin) from None


def _assemble(ptx: str, binary_version: int, origin: Path) -> Cubin:
    nvcc = find_tool("nvcc")
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        (scratch / "module.ptx").write_text(ptx)
        command = [str(nvcc), "-cubin", f"-arch=sm_{binary_version}", "-o", "module.cubin", "module.ptx"]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
        if not result.returncode:
            return Cubin.parse((scratch / "module.cubin").read_bytes())
    if found := _PTX_ERROR.search(result.stderr):
        raise InputError(f"does not assemble: {found[2]}", origin, int(found[1]))
    raise InputError(f"does not assemble: {result.stderr.strip()[:500]}", origin)
