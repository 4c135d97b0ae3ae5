"""A launch as a sink sees it. It executes while its records are read, so they need not all be kept."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _emulator as native
from gcl_sampler.traces.header import Header
from gcl_sampler.traces.records import Instruction, Records
from gcl_sampler.traces.values import ValueStatistics, with_values

PIECE_RECORDS = 1 << 12  # few enough to stay in the processor's cache
BATCH_RECORDS = 1 << 18

Columns = tuple[NDArray[Any], ...]


class Piece(NamedTuple):
    """Consecutive records. The first and the last warp may continue in the neighbouring pieces."""

    records: Records
    warp_length: NDArray[np.int64]  # each warp's records in all pieces together


class EmulatedLaunch:
    """A launch under way, whose records can be read once, as `pieces` or as `batches`.

    The counts and values cover the whole launch, whichever blocks are recorded. Asking for them before
    reading the records finishes the launch first, and its records then wait on disk.
    """

    def __init__(
        self,
        header: Header,
        instructions: tuple[Instruction, ...],
        execution: native.Launch,
        advance: Callable[[int, bool], Columns],
        cleanup: ExitStack,
    ) -> None:
        """`advance` calls the execution's `next_piece`, and turns its faults into messages."""
        self.header = header
        self._instructions = instructions
        self._execution = execution
        self._advance = advance
        self._cleanup = cleanup

    def pieces(self) -> Iterator[Piece]:
        """The records in small pieces, so that memory does not grow with the launch or a block."""
        if "batches" in vars(self):
            yield from (Piece(batch, np.diff(batch.warp_offsets)) for batch in self.batches)
        while not self._execution.finished:
            warp_length, *columns = self._advance(PIECE_RECORDS, False)
            if len(warp_length):
                yield Piece(Records(self._instructions, *columns), warp_length)

    @cached_property
    def batches(self) -> Iterator[Records]:
        """The records, in whole blocks."""
        last = self._advance(BATCH_RECORDS, True)[1:]
        if self._execution.finished:
            return self._as_records(iter([last]))
        spool, count = self._cleanup.enter_context(tempfile.TemporaryFile()), 0  # noqa: SIM115
        while not self._execution.finished:
            for column in last:
                np.save(spool, column)
            last, count = self._advance(BATCH_RECORDS, True)[1:], count + 1
        spool.seek(0)
        spooled = (tuple(np.load(spool) for _ in last) for _ in range(count))
        return self._as_records(chain(spooled, [last]))

    @property
    def warp_instructions(self) -> int:
        return self._finished().warp_instructions

    @property
    def thread_instructions(self) -> int:
        return self._finished().thread_instructions

    @cached_property
    def header_with_values(self) -> Header:
        """The header, with statistics of what each instruction wrote on the representative SM."""
        by_pc = self._finished().take_statistics()
        return with_values(self.header, {pc: ValueStatistics(*row) for pc, row in by_pc.items()})

    def _finished(self) -> native.Launch:
        if not self._execution.finished:
            _ = self.batches
        return self._execution

    def _as_records(self, batches: Iterator[Columns]) -> Iterator[Records]:
        return (Records(self._instructions, *columns) for columns in batches if len(columns[0]))


class LaunchSink(Protocol):
    """Receives what an emulated device does."""

    def block_stride(self, header: Header) -> int:
        """Blocks 0, stride, 2 stride... are recorded: 1 for all, the SM count for one SM, 0 for none."""

    def copied(self, address: int, size: int) -> None:
        """The driver copied this range to the device."""

    def launched(self, launch: EmulatedLaunch) -> None:
        """Take a launch. If the kernel faults, reading the launch raises that fault."""
