"""Record emulated launches with the tracer's own session, as if they came from a GPU."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _tracer
from gcl_sampler.emulator import EmulatedLaunch
from gcl_sampler.emulator.launch import Piece
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Instruction, Records
from gcl_sampler.tracing.settings import TracerSettings


class TracerSink:
    """A LaunchSink. It touches the disk only from the first launch on."""

    def __init__(self, settings: TracerSettings, rank: int | None = None) -> None:
        """`rank` is the traced process's, if that is not this process."""
        self._rank = _tracer.rank() if rank is None else rank
        self._is_profiling = False
        self._settings = settings
        self._sites: dict[Instruction, int] = {}
        # By the identity of a kernel's instructions, which are kept too so that it stays theirs.
        self._tables: dict[int, tuple[object, NDArray[np.uint32]]] = {}

    @cached_property
    def _recorder(self) -> _tracer.Recorder:
        rank = self._rank
        variables = self._settings.variables() | ({} if rank is None else {"RANK": str(rank)})
        try:
            return _tracer.Recorder(variables)
        except RuntimeError as error:
            raise InputError(f"{error}.", self._settings.output) from error

    def set_profiling(self, on: bool) -> None:
        """The program called cudaProfilerStart or cudaProfilerStop."""
        self._is_profiling = on

    def block_stride(self, header: Header) -> int:
        settings = self._settings
        self._recorder.set_profiling(self._is_profiling)
        if not self._recorder.records_next_launch() or self._recorder.leaves_out(header.name):
            return 0
        needs_other_sms = settings.schedules or settings.selection.whole or settings.selection.hardware_sm
        may_get_footprint = header.block_count * header.block_warps <= _tracer.MOST_ACCESSES
        return 1 if needs_other_sms or may_get_footprint else settings.sm_count

    def copied(self, address: int, size: int) -> None:
        """Copies are not listed, on a GPU either."""

    def launched(self, launch: EmulatedLaunch) -> None:
        if self._record_pieces(launch.header, launch.pieces()):
            # The emulator has values for SM 0 only, and a second pass records none.
            has_values = not self._settings.schedules and not self._settings.selection.hardware_sm
            header = launch.header_with_values if has_values else launch.header
            self._end(header, launch.warp_instructions, launch.thread_instructions)

    def record(
        self, header: Header, batches: Iterable[Records], warp_instructions: int, thread_instructions: int
    ) -> None:
        """One launch, given at least the blocks that are wanted of it. The counts are the whole launch's."""
        if self._record_pieces(header, (Piece(batch, np.diff(batch.warp_offsets)) for batch in batches)):
            self._end(header, warp_instructions, thread_instructions)

    def close(self) -> None:
        if "_recorder" in vars(self):
            self._recorder.close()

    def _record_pieces(self, header: Header, pieces: Iterable[Piece]) -> bool:
        """Says whether the launch is wanted, and so must be ended."""
        is_wanted = self._recorder.begin(
            header.name,
            header.grid,
            header.block,
            header.shared_bytes,
            header.registers,
            header.binary_version,
            header.stream,
            header.shared_base,
            header.local_base,
        )
        if not is_wanted:
            return False
        try:
            for records, warp_length in pieces:
                self._recorder.feed(self._site_table(records.instructions), warp_length, *records.columns)
        except BaseException:
            self._recorder.cancel()
            raise
        return True

    def _end(self, header: Header, warp_instructions: int, thread_instructions: int) -> None:
        lines = "".join(f"-{key} = {value}\n" for key, value in header.extra.items())
        self._recorder.end(warp_instructions, thread_instructions, lines)

    def _site_table(self, instructions: tuple[Instruction, ...]) -> NDArray[np.uint32]:
        if id(instructions) not in self._tables:
            for instruction in instructions:
                if instruction not in self._sites:
                    self._sites[instruction] = self._recorder.add_instruction(*instruction)
            table = np.array([self._sites[instruction] for instruction in instructions], np.uint32)
            self._tables[id(instructions)] = instructions, table
        return self._tables[id(instructions)][1]
