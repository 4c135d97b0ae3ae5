"""Record emulated launches with the tracer's own session, as if they came from a GPU."""

import lzma
from collections.abc import Iterable
from functools import cached_property, partial

from gcl_sampler._native import _tracer
from gcl_sampler.emulator import EmulatedLaunch
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Instruction, Records
from gcl_sampler.tracing.settings import Settings


class TracerSink:
    """A LaunchSink. It touches the disk only from the first launch on."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sites: dict[Instruction, int] = {}

    @cached_property
    def _recorder(self) -> _tracer.Recorder:
        rank = _tracer.rank()
        variables = self._settings.variables() | ({} if rank is None else {"RANK": str(rank)})
        try:
            return _tracer.Recorder(variables, partial(lzma.compress, preset=_tracer.XZ_PRESET))
        except RuntimeError as error:
            raise InputError(f"{error}.", self._settings.output) from error

    def block_stride(self, header: Header) -> int:
        settings = self._settings
        if not self._recorder.records_next_launch():
            return 0
        needs_other_sms = settings.schedules or settings.selection.whole or settings.selection.hardware_sm
        may_get_footprint = header.block_count * header.block_warps <= _tracer.MOST_ACCESSES
        return 1 if needs_other_sms or may_get_footprint else settings.sm_count

    def copied(self, address: int, size: int) -> None:
        """Copies are not listed, on a GPU either."""

    def launched(self, launch: EmulatedLaunch) -> None:
        # The emulator has values for SM 0 only, and a second pass records none.
        settings = self._settings
        has_values = not settings.schedules and not settings.selection.hardware_sm
        header = (
            launch.header_with_values
            if has_values and self._recorder.records_next_launch()
            else launch.header
        )
        self.record(header, launch.batches, launch.warp_instructions, launch.thread_instructions)

    def record(
        self, header: Header, batches: Iterable[Records], warp_instructions: int, thread_instructions: int
    ) -> None:
        """One launch, given at least the blocks that are wanted of it. The counts are the whole launch's."""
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
            "".join(f"-{key} = {value}\n" for key, value in header.extra.items()),
        )
        if not is_wanted:
            return
        for records in batches:
            self._recorder.feed(
                [self._site(instruction) for instruction in records.instructions],
                records.warp_block,
                records.warp_index,
                records.warp_offsets,
                records.instruction,
                records.mask,
                records.address_offsets,
                records.addresses,
            )
        self._recorder.end(warp_instructions, thread_instructions)

    def close(self) -> None:
        if "_recorder" in vars(self):
            self._recorder.close()

    def _site(self, instruction: Instruction) -> int:
        if instruction not in self._sites:
            self._sites[instruction] = self._recorder.add_instruction(*instruction)
        return self._sites[instruction]
