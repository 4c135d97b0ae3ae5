"""Write a launch again with most of its loops' iterations left out."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES, Footprint
from gcl_sampler.proxy.cutting import MIN_FACTOR, Cut, choose_cut, kept_records
from gcl_sampler.proxy.flow import Flow, read_flow
from gcl_sampler.proxy.warming import Warming, steady_contents
from gcl_sampler.simulation.accel_sim.files import write_kernel_list
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.shrinking import Shortened
from gcl_sampler.support.defaults import PROXY_FACTOR
from gcl_sampler.traces import Launch, Records, read_records
from gcl_sampler.traces.excerpt import Fate, write_excerpt

SHORTENING_VERSION = 2
# The key ends in the version of its meaning.
FACTOR_KEY = "gcl proxy factor 1"
TRACE_NAME = "kernel-1.traceg"
PRIMER_NAME = "kernel-primer.traceg"
# In benchmarks/proxy_accuracy.py, the scaled-back cycles of 13 of the 14 kernels are within this.
MEASURED_ERROR = 0.16
# Filling and draining the GPU is not shortened, and looms large beside shorter warps than this.
MIN_WARP_LENGTH = 200
MIN_SAMPLE_FACTOR = 2.5

_COPY_ADDRESS_LIMIT = 1 << 32


@dataclass(frozen=True)
class Shortening:
    """`warm` must be in L2 when the shortened launch starts."""

    factor: float
    warp_instructions: int
    warm: Footprint


def has_handovers(flow: Flow) -> bool:
    """Whether some warps signal to others without waiting, as producers and consumers do.

    A simulator counts such signals and their phases, so leaving out iterations could deadlock it.
    """
    return any(each.opcode.startswith(("SYNCS", "BAR.ARV")) for each in flow.code.instructions)


def worthwhile_cut(flow: Flow, factor: float, least: float = MIN_FACTOR) -> Cut | None:
    """None for a launch whose loops cannot shorten it `least` times."""
    if not flow.loops or has_handovers(flow):
        return None
    cut = choose_cut(flow, factor)
    return cut if cut.factor >= least else None


def shorten_sample(trace: Path, directory: Path, gpu: Gpu) -> Shortened | None:
    """For `simulate --shrink`: shorten a sample as far as its warps stay long enough, or leave it alone."""
    launch = Launch.from_file(trace)
    flow = read_flow(launch, gpu)
    factor = min(PROXY_FACTOR, typical_warp_length(flow) / MIN_WARP_LENGTH)
    cut = worthwhile_cut(flow, factor, MIN_SAMPLE_FACTOR) if factor >= MIN_SAMPLE_FACTOR else None
    if cut is None:
        return None
    shortening = _write(launch, flow, cut, directory / TRACE_NAME, lowered=False)
    contents = steady_contents(flow.memory, gpu.l2_bytes)
    return Shortened(directory / TRACE_NAME, shortening.factor, MEASURED_ERROR, shortening.warm, contents)


def typical_warp_length(flow: Flow) -> float:
    """The length of the warp that the average instruction is in, so that idle warps do not count."""
    lengths = np.diff(flow.sample.warp_offsets).astype(float)
    return float(lengths @ lengths / max(1, lengths.sum()))


def write_trace_directory(launch: Launch, flow: Flow, cut: Cut | None, directory: Path) -> Shortening:
    """A directory that Accel-Sim runs as it is. Without `cut`, the launch stays whole.

    Copies in the list warm L2 at no cost, but Accel-Sim keeps only 32 bits of their addresses. So the trace
    of a launch that needs warming keeps only those too. Copies cannot make lines dirty, which takes a primer.
    """
    lowered = _can_be_lowered(flow)
    shortening = _write(launch, flow, cut, directory / TRACE_NAME, lowered)
    commands = [*(_copies(shortening.warm) if lowered else ()), TRACE_NAME]
    contents = steady_contents(flow.memory, flow.gpu.l2_bytes) if cut else None
    if contents and contents.line_count:
        write_primer(directory / PRIMER_NAME, contents, flow.header)
        commands.insert(0, PRIMER_NAME)
    write_kernel_list(directory, commands)
    return shortening


def _write(launch: Launch, flow: Flow, cut: Cut | None, path: Path, lowered: bool) -> Shortening:
    warming, kept_count, batch_count = Warming(flow.memory, flow.gpu.l2_bytes), 0, 0
    path.parent.mkdir(exist_ok=True)
    # The header holds the factor, which is known only at the end.
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for records in read_records(launch):
            kept = np.ones(len(records), bool) if cut is None else kept_records(flow, records, cut)
            if cut is not None:
                warming.add(_selected(records, kept))
            in_array = flow.memory.array_of[records.instruction] >= 0
            np.save(spool, (kept * np.where(in_array, Fate.LOWERED, Fate.KEPT)).astype(np.uint8))
            kept_count, batch_count = kept_count + int(kept.sum()), batch_count + 1
        factor = round(flow.warp_instructions / max(1, kept_count), 4)
        warm = warming.excess(factor)

        spool.seek(0)
        most = Fate.LOWERED if lowered and warm.line_count else Fate.KEPT
        fates = (np.minimum(np.load(spool), most.value) for _ in range(batch_count))
        write_excerpt(path, launch, fates, {FACTOR_KEY: str(factor)})
    return Shortening(factor, kept_count, warm)


def _selected(records: Records, kept: NDArray[np.bool_]) -> Records:
    counts = np.diff(records.address_offsets)
    return replace(
        records,
        warp_offsets=np.concatenate([[0], np.cumsum(kept)])[records.warp_offsets],
        instruction=records.instruction[kept],
        mask=records.mask[kept],
        address_offsets=np.concatenate([[0], np.cumsum(counts[kept])]),
        addresses=records.addresses[np.repeat(kept, counts)],
    )


def _can_be_lowered(flow: Flow) -> bool:
    """Whether the arrays stay apart when only their low address bits are kept."""
    spans = sorted(
        (array.start % _COPY_ADDRESS_LIMIT, array.end - array.start) for array in flow.memory.arrays
    )
    ends = [*spans, (_COPY_ADDRESS_LIMIT, 0)]
    return all(start + size <= following for (start, size), (following, _) in pairwise(ends))


def _copies(warm: Footprint) -> Iterator[str]:
    lines, read, _ = warm.lines()
    within = np.arange(LINE_BYTES // SECTOR_BYTES)
    addresses = lines.astype(np.int64)[:, None] * LINE_BYTES + within * SECTOR_BYTES
    sectors = addresses[read[:, None] >> within & 1 == 1] % _COPY_ADDRESS_LIMIT
    starts = np.flatnonzero(np.diff(sectors, prepend=-LINE_BYTES) != SECTOR_BYTES)
    for start, count in zip(
        sectors[starts].tolist(), np.diff(starts, append=len(sectors)).tolist(), strict=True
    ):
        yield f"MemcpyHtoD,0x{start:016x},{count * SECTOR_BYTES}"
