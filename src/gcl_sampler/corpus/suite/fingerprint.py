"""What a workload's traces hold, whatever their compression, file names and layout as text."""

import numpy as np
import xxhash
from pydantic import BaseModel

from gcl_sampler.traces import Launch, Workload, read_launch


class Fingerprint(BaseModel, frozen=True):
    """The size of a program's traces, and a digest of all in them that a simulator's timing depends on."""

    launches: int
    warp_instructions: int
    digest: str


def fingerprint(workload: Workload) -> Fingerprint:
    """Read every launch, and combine their XXH3-128 digests in order."""
    by_number = dict(workload.map(_digest_launch, jobs=1))
    digests, counts = zip(*(by_number[number] for number in sorted(by_number)), strict=True)
    digest = xxhash.xxh3_128_hexdigest(b"".join(digests))
    return Fingerprint(launches=len(workload), warp_instructions=sum(counts), digest=digest)


def _digest_launch(launch: Launch) -> tuple[bytes, int]:
    header, batches = read_launch(launch)
    # Each column has a hash of its own, so that it does not matter where the reader ends a batch.
    hashes = [xxhash.xxh3_128() for _ in range(4)]
    count = 0
    for records in batches:
        # The reader's numbers for instructions are arbitrary, so each is replaced by a hash of what it is.
        # Immediates are left out: tracers differ in whether they list them.
        texts = (repr((i.pc, i.opcode, i.destinations, i.sources, i.width)) for i in records.instructions)
        codes = np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], np.uint64)
        columns = np.diff(records.warp_offsets), codes[records.instruction], records.mask, records.addresses
        for column_hash, column in zip(hashes, columns, strict=True):
            column_hash.update(np.ascontiguousarray(column, "<u8").data)
        count += len(records)
    shape = header.grid, header.block, header.shared_bytes, header.registers, header.binary_version
    return xxhash.xxh3_128_digest(repr((shape, [one.hexdigest() for one in hashes])).encode()), count
