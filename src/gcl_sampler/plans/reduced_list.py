"""PLAN/kernelslist.g and PLAN/kernels/: the samples and primers, for people who run Accel-Sim by hand."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write
from gcl_sampler.support.outputs import head
from gcl_sampler.traces.kernel_list import KERNEL_LIST, MAX_LIST_BYTES, is_list_name
from gcl_sampler.traces.reduced_list import REDUCED_DIRECTORY, is_reduced_list, parse_name

# Copies survive any move of the plan. Beyond this size, samples that need no repair are linked instead, by
# relative paths, which survive a move together with the traces.
MAX_COPIED_BYTES = 64 << 20


def obstacle(directory: Path) -> Path | None:
    """What is in the way of a reduced list. A list of the user's must be neither replaced nor shadowed."""
    lists = (path for path in directory.glob("*") if is_list_name(path.name))
    traces = directory / REDUCED_DIRECTORY
    taken = traces if os.path.lexists(traces) and not traces.is_dir() else None
    return next((path for path in lists if not _is_ours(path)), taken)


def check_inputs(directory: Path, inputs: Iterable[Path]) -> None:
    """Refuse to make a plan from the very files that the plan would replace."""
    own = set(_staged((directory / REDUCED_DIRECTORY).resolve()))
    if _is_ours(directory / KERNEL_LIST):
        own.add(directory.resolve() / KERNEL_LIST)
    names = {path.name for path in own}
    for path in inputs:
        if path.name in names and path.parent.resolve() / path.name in own:
            raise InputError("is also an input, and would be replaced.", path, hint="Choose another output.")


def remove_reduced_list(directory: Path) -> None:
    if _is_ours(directory / KERNEL_LIST):
        (directory / KERNEL_LIST).unlink()
    for path in _staged(directory / REDUCED_DIRECTORY):
        path.unlink()


def install_reduced_list(directory: Path, entries: Sequence[Path | str]) -> None:
    """List these files and commands in order, and take the files or links out of their scratch directory."""
    staged = [entry for entry in entries if isinstance(entry, Path)]
    (traces := directory / REDUCED_DIRECTORY).mkdir(exist_ok=True)
    copying = sum(path.stat().st_size for path in staged if path.is_symlink()) <= MAX_COPIED_BYTES
    for path in staged:
        if not path.is_symlink():
            shutil.move(path, traces / path.name)
        elif copying:
            shutil.copyfile(path, traces / path.name)
        else:
            (traces / path.name).symlink_to(os.path.relpath(path.resolve(), traces.resolve()))
    with atomic_write(directory / KERNEL_LIST) as file:
        file.writelines(
            f"{REDUCED_DIRECTORY}/{one.name}\n" if isinstance(one, Path) else f"{one}\n" for one in entries
        )


def _is_ours(kernel_list: Path) -> bool:
    if kernel_list.name != KERNEL_LIST or not kernel_list.is_file():
        return False
    size = min(kernel_list.stat().st_size, MAX_LIST_BYTES)
    return is_reduced_list(head(kernel_list, size).decode(errors="replace"))


def _staged(traces: Path) -> list[Path]:
    return [path for path in traces.glob("kernel-*") if parse_name(path.name)]
