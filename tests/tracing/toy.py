"""What the stand-in programs' kernel (tracer/tests/toy_kernel.hpp) does, and helpers to read it back."""

import numpy as np

from gcl_sampler.gpu import Gpu
from gcl_sampler.plans.plan import Plan, Sample
from gcl_sampler.traces import Instruction, open_workload, read_records, summarise

SM_COUNT = 4
WARP_INSTRUCTIONS_PER_BLOCK = 16
CODE = (
    Instruction(0x00, "S2R", (0,)),
    Instruction(0x10, "LDG.E", (2,), (4,), 4),
    Instruction(0x20, "LDGSTS.E.128", (), (1, 6), 16),
    Instruction(0x30, "IADD3", (3,), (0, 255), 0, -5),
    Instruction(0x40, "STG.E", (), (4, 2), 4),
    Instruction(0x50, "EXIT"),
    Instruction(0x60, "EXIT"),
)


def base(name):
    return 0x7F10_0000_0000 + ((ord(name[0]) - ord("a")) << 20)


def sectors(footprint):
    lines, read, written = footprint.lines()
    return [
        {
            int(line) * 4 + sector
            for line, bits in zip(lines, kind, strict=True)
            for sector in range(4)
            if bits >> sector & 1
        }
        for kind in (read, written, footprint.filled())
    ]


def span(name, offset, size):
    return set(range((base(name) + offset) // 32, (base(name) + offset + size) // 32))


def expected_warps(name, blocks):
    warps = {}
    for block in blocks:
        for warp, present in enumerate([0xFFFF_FFFF, 0xFF]):
            threads = [40 * block + 32 * warp + lane for lane in range(present.bit_count())]
            warps[block, warp] = [
                (CODE[0], present, []),
                (CODE[1], present & 0x5555_5555, [base(name) + 4 * thread for thread in threads[::2]]),
                (CODE[2], present, [base(name) + 0x10000 + 16 * thread for thread in threads]),
                (CODE[3], 0xF, []),
                (CODE[3], present & ~0xF, []),
                (CODE[4], present, [base(name) + 0x20000 + 4 * thread for thread in threads]),
                (CODE[5], present & ~0x3, []),
                (CODE[6], 0x3, []),
            ]
    return warps


def warps_of(batches):
    """Each warp's (instruction, mask, addresses) in order."""
    warps = {}
    for records in batches:
        addresses = np.split(records.addresses, records.address_offsets[1:-1])
        rows = [
            (records.instructions[index], mask, lanes.tolist())
            for index, mask, lanes in zip(
                records.instruction.tolist(), records.mask.tolist(), addresses, strict=True
            )
        ]
        places = zip(records.warp_block.tolist(), records.warp_index.tolist(), strict=True)
        for index, place in enumerate(places):
            warps[place] = rows[records.warp_offsets[index] : records.warp_offsets[index + 1]]
    return warps


def read_warps(launch):
    return warps_of(read_records(launch))


def launches_of(path):
    workload = open_workload(path)
    return [workload.launch(number) for number in range(1, len(workload) + 1)]


def save_plan(traces, numbers, directory, l2_bytes=1 << 20):
    """A plan that samples exactly these launches."""
    summaries = [summarise(launch) for launch in launches_of(traces)]
    samples = [
        Sample(
            launch=number,
            weight=1,
            cluster=0,
            kernel_id=summaries[number - 1].header.kernel_id,
            digest=summaries[number - 1].digest,
            predicted_cycles=1,
        )
        for number in numbers
    ]
    plan = Plan(
        method="gcl",
        seed=0,
        target_error=1,
        gpu=Gpu("toy", SM_COUNT, l2_bytes, 1024, 16, 1 << 16),
        traces=traces,
        traces_digest="toy",
        encoder_digest="none",
        launch_count=len(summaries),
        predicted_speedup=1,
        samples=samples,
        clusters=[0] * len(summaries),
    )
    plan.save(directory)
    return plan
