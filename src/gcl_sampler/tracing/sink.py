"""Record emulated launches with the tracer's own session, as if they came from a GPU."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _tracer
from gcl_sampler.emulator import EmulatedLaunch
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Instruction
from gcl_sampler.tracing.settings import TracerSettings


class TracerSink:
    """A LaunchSink that writes the tracer's files. It creates nothing before the first launch."""

    def __init__(self, settings: TracerSettings, rank: int | None = None) -> None:
        """`rank` is that of the traced process, and defaults to this process's own."""
        self._rank = _tracer.rank() if rank is None else rank
        self._is_profiling = False
        self._settings = settings
        self._sites: dict[Instruction, int] = {}
        # Each kernel's sites, by the id of its instructions. Holding them keeps that id from being reused.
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
        needs_other_sms = settings.schedules or settings.scope.whole or settings.scope.hardware_sm
        may_get_footprint = header.block_count * header.block_warps <= _tracer.MOST_ACCESSES
        return 1 if needs_other_sms or may_get_footprint else settings.sm_count

    def copied(self, address: int, size: int) -> None:
        """Copies are not listed, on a GPU either."""

    def launched(self, launch: EmulatedLaunch) -> None:
        if not self._begin(launch.header):
            return
        try:
            for records, warp_length in launch.pieces():
                self._recorder.feed(self._site_table(records.instructions), warp_length, *records.columns)
        except BaseException:
            self._recorder.cancel()
            raise
        # The emulator has values for SM 0 only, and a second pass records none.
        has_values = not self._settings.schedules and not self._settings.scope.hardware_sm
        header = launch.header_with_values if has_values else launch.header
        lines = "".join(f"-{key} = {value}\n" for key, value in header.extra.items())
        self._recorder.end(launch.warp_instructions, launch.thread_instructions, lines)

    def close(self) -> None:
        """Mark the traces as complete."""
        if "_recorder" in vars(self):
            self._recorder.close()

    def _begin(self, header: Header) -> bool:
        """Announce a launch, and say whether it is to be recorded."""
        shape = header.name, header.grid, header.block, header.shared_bytes, header.registers
        bases = header.shared_base, header.local_base
        return self._recorder.begin(*shape, header.binary_version, header.stream, *bases)

    def _site_table(self, instructions: tuple[Instruction, ...]) -> NDArray[np.uint32]:
        if id(instructions) not in self._tables:
            for instruction in instructions:
                if instruction not in self._sites:
                    self._sites[instruction] = self._recorder.add_instruction(*instruction)
            table = np.array([self._sites[instruction] for instruction in instructions], np.uint32)
            self._tables[id(instructions)] = instructions, table
        return self._tables[id(instructions)][1]
