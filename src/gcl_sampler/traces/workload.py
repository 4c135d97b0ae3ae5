"""A workload: the launches of one traced program, numbered from 1 by their place in the kernel list."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Dim3
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.parallel import Result, map_launches
from gcl_sampler.traces.reading import read_header
from gcl_sampler.traces.storage import TraceFile


class KernelCall(NamedTuple):
    """What a launch ran. It tells one program from another without a look at the instructions."""

    name: str
    grid: Dim3 | None = None
    block: Dim3 | None = None


@dataclass(frozen=True)
class Workload:
    """The traces of one program, in launch order.

    `unfinished` says why the program may have made more launches than these, if tracing was cut short.
    `reduced` marks a plan's kernel list, which holds samples and primers and is not a program. `remarks` are
    notes for the user. Only `require_whole_program` prints them, since a command may open a workload many
    times.
    """

    path: Path
    files: Sequence[TraceFile]
    unfinished: InputError | None = None
    reduced: bool = False
    remarks: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.files)

    def launch(self, number: int) -> Launch:
        if not 1 <= number <= len(self):
            raise InputError(f"has launches 1 to {len(self):,}, and no launch {number:,}.", self.path)
        return Launch(number, self.files[number - 1])

    def map(
        self,
        function: Callable[[Launch], Result],
        numbers: Iterable[int] | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """Yield the number and `function` of these launches, or of all, as `map_launches` does."""
        wanted = range(1, len(self) + 1) if numbers is None else numbers
        return map_launches(function, map(self.launch, wanted), jobs, executor)

    def calls(self, numbers: Iterable[int] | None = None) -> dict[int, KernelCall]:
        """What these launches, or all, ran. One whose header cannot be read is left out."""
        return {number: call for number, call in self.map(_call, numbers, jobs=1) if call}

    def require_whole_program(self, skip_damaged: bool = False) -> None:
        """Refuse launches whose total would not be the program's, or warn of them with `skip_damaged`."""
        if self.reduced:
            cause = "is a plan's reduced kernel list, which holds samples and primers and not the program."
            raise InputError(cause, self.path, hint="Give the traces that the plan was made from.")
        for remark in self.remarks:
            notice(remark)
        if self.unfinished is None:
            return
        recorded = f"the {len(self):,} launches that were recorded"
        if not skip_damaged:
            hint = f"Trace the program again, or use --skip-damaged to go on with {recorded}."
            raise InputError(self.unfinished.cause, self.unfinished.path, hint=hint)
        notice(f"warning: {self.unfinished.located_cause} Results cover only {recorded}.")


def _call(launch: Launch) -> KernelCall | None:
    try:
        header = read_header(launch)
    except InputError:
        return None
    return KernelCall(header.name, header.grid, header.block)
