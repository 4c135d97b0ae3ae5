"""Pack a trace directory as one .tar.xz whose bytes depend on the traces alone."""

import hashlib
import lzma
import tarfile
from collections.abc import Iterator
from pathlib import Path

from gcl_sampler.support.files import atomic_write
from gcl_sampler.traces.kernel_list import KERNEL_LIST

# Launches repeat earlier ones at length, so a wide window and long matches matter more than a deep search.
_FILTER = {
    "id": lzma.FILTER_LZMA2,
    "dict_size": 1 << 25,
    "mode": lzma.MODE_FAST,
    "mf": lzma.MF_HC4,
    "nice_len": 273,
    "depth": 12,
    "pb": 0,
}


def trace_names(directory: Path) -> list[str]:
    return [line for line in (directory / KERNEL_LIST).read_text().splitlines() if line.startswith("kernel")]


def _tar(directory: Path) -> Iterator[bytes]:
    """The archive's bytes, without times or owners. The list comes first, so a reader never goes back."""
    for name in (KERNEL_LIST, *trace_names(directory)):
        data = (directory / name).read_bytes()
        member = tarfile.TarInfo(f"{directory.name}/{name}")
        member.size = len(data)
        yield member.tobuf(tarfile.USTAR_FORMAT)
        yield data
        yield bytes(-len(data) % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def tar_sha256(directory: Path) -> str:
    """The digest of the archive before compression, which does not depend on liblzma's version."""
    digest = hashlib.sha256()
    for chunk in _tar(directory):
        digest.update(chunk)
    return digest.hexdigest()


def pack(directory: Path, archive: Path) -> None:
    with atomic_write(archive, "wb") as file, lzma.LZMAFile(file, "w", filters=[_FILTER]) as compressed:
        compressed.writelines(_tar(directory))
