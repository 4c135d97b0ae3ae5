"""Compare two tracings of one driver, such as a GPU's and the emulator's.

Diverged lanes may be grouped into warp instructions differently, and buffers lie elsewhere. What must agree
is how often each lane ran each instruction, and which byte of which buffer it accessed there.
"""

from typing import NamedTuple

import numpy as np

from gcl_sampler.emulator import EmulatedDevice
from gcl_sampler.emulator.driver import TraceDirectory
from gcl_sampler.gpu import PRESETS
from gcl_sampler.traces import read_header, read_records
from tests.tracing import toy
from tests.tracing.hardware_run import allocations_of

GLOBAL = ("LDG", "STG", "LDGSTS", "ATOMG", "RED")
SHARED = ("LDS", "STS", "LDSM")
WARP_INSTRUCTIONS_TOLERANCE = 0.02


class Tracing(NamedTuple):
    launches: list
    allocations: list


class Execution(NamedTuple):
    shape: tuple
    warp_instructions: int
    lanes: dict  # thread instructions, by PC and opcode
    accesses: np.ndarray  # sorted rows of block, warp, PC, buffer (-1 for shared memory) and offset


def emulated(driver, directory, binary_version):
    directory.mkdir()
    sink = TraceDirectory(directory)
    allocations = allocations_of(driver, EmulatedDevice(PRESETS["ampere"], sink, binary_version))
    sink.finish()
    return Tracing(toy.launches_of(directory), allocations)


def _accesses(records, allocations):
    starts, sizes = np.array(allocations).T
    order = np.argsort(starts)
    record = np.repeat(np.arange(len(records)), np.diff(records.address_offsets))
    warp = np.searchsorted(records.warp_offsets, record, "right") - 1
    pcs = np.array([each.pc for each in records.instructions])[records.instruction[record]]
    names = np.array([each.opcode.split(".")[0] for each in records.instructions])
    is_global, is_shared = (np.isin(names, kind)[records.instruction[record]] for kind in (GLOBAL, SHARED))
    addresses = records.addresses.astype(np.int64)
    buffers = order[np.searchsorted(starts[order], addresses, "right") - 1]
    offsets = addresses - starts[buffers]
    assert ((offsets >= 0) & (offsets < sizes[buffers]))[is_global].all(), "an address is in no buffer"
    places = np.where(is_global, [buffers, offsets], [np.full_like(buffers, -1), addresses % (1 << 24)])
    rows = np.column_stack([records.warp_block[warp], records.warp_index[warp], pcs, *places])
    return rows[is_global | is_shared]


def execution(launch, allocations):
    header, batches, lanes = read_header(launch), list(read_records(launch)), {}
    for records in batches:
        counts = np.bincount(records.instruction, np.bitwise_count(records.mask))
        for index in np.flatnonzero(counts):
            key = records.instructions[index][:2]
            lanes[key] = lanes.get(key, 0) + counts[index]
    # The tracer does not instrument these on a GPU.
    lanes = {key: count for key, count in lanes.items() if key[1] != "CALL.REL.NOINC"}
    rows = np.vstack([_accesses(records, allocations) for records in batches])
    shape = header.name, header.grid, header.block, header.shared_bytes, header.registers
    return Execution(shape, sum(map(len, batches)), lanes, rows[np.lexsort(rows.T)])


def differences(found, expected):
    if len(found.launches) != len(expected.launches):
        yield f"{len(found.launches)} launches instead of {len(expected.launches)}"
    for first, second in zip(found.launches, expected.launches, strict=False):
        ours, theirs = execution(first, found.allocations), execution(second, expected.allocations)
        place = f"launch {first.number} ({ours.shape[0]})"
        if ours.shape != theirs.shape:
            yield f"{place}: {ours.shape} instead of {theirs.shape}"
        elif unequal := ours.lanes.items() ^ theirs.lanes.items():
            pc, opcode = min(unequal)[0]
            yield f"{place}: other lanes ran {opcode} at PC 0x{pc:04x}"
        elif abs(ours.warp_instructions / theirs.warp_instructions - 1) > WARP_INSTRUCTIONS_TOLERANCE:
            yield f"{place}: {ours.warp_instructions} warp instructions instead of {theirs.warp_instructions}"
        elif not np.array_equal(ours.accesses, theirs.accesses):
            yield f"{place}: other addresses"
