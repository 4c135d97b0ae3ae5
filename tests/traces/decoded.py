"""What the product read, and what it should have read, as plain values that can be compared."""

from gcl_sampler.traces import Launch, read_records

_ZERO_REGISTERS = ("R255", "UR63", "UR255")


def _number(register):
    if register in _ZERO_REGISTERS:
        return 255
    return 256 + int(register[2:]) if register.startswith("UR") else int(register[1:])


def expected_warps(kernel, immediates=True):
    def row(step):
        registers = (tuple(map(_number, step.destinations)), tuple(map(_number, step.sources)))
        instruction = (step.pc, step.opcode, *registers, step.width, step.immediate if immediates else 0)
        return instruction, step.mask, list(step.addresses or ())

    return {
        (block, warp): [row(step) for step in steps]
        for block, warps in enumerate(kernel.blocks)
        for warp, steps in enumerate(warps)
    }


def warps_of(batches):
    warps = {}
    for batch in batches:
        offsets = batch.address_offsets
        for place, key in enumerate(zip(batch.warp_block.tolist(), batch.warp_index.tolist(), strict=True)):
            assert key not in warps
            warps[key] = [
                (
                    tuple(batch.instructions[batch.instruction[record]]),
                    int(batch.mask[record]),
                    batch.addresses[offsets[record] : offsets[record + 1]].tolist(),
                )
                for record in range(batch.warp_offsets[place], batch.warp_offsets[place + 1])
            ]
    return warps


def read_warps(path):
    return warps_of(read_records(Launch.from_file(path)))
