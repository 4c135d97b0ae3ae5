"""Small traces and workloads in every form that Accel-Sim's tracers write.

This follows the formats' description and imports nothing from the product, so it can judge the reader.
"""

import gzip
import itertools
import lzma
import math
import random
import struct
from dataclasses import dataclass, replace

import zstandard

ALL_LANES = 0xFFFFFFFF
GLOBAL_BASE = 0x7F20_0000_0000
SHARED_BASE = 0x7F10_0100_0000
LOCAL_BASE = 0x7F10_0200_0000
BULK_OPCODES = ("UTMALDG", "UTMASTG", "UTMAPF", "UTMAREDG", "UBLKCP", "UBLKPF", "UBLKRED")
COMPRESSORS = {
    "": bytes,
    ".xz": lambda data: lzma.compress(data, preset=0),
    ".gz": lambda data: gzip.compress(data, mtime=0),
    ".zst": zstandard.compress,
}


@dataclass(frozen=True)
class Step:
    """One executed warp instruction. `addresses` has one for each active lane, or is None without memory."""

    pc: int
    opcode: str
    destinations: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    mask: int = ALL_LANES
    addresses: tuple[int, ...] | None = None
    immediate: int = 0

    @property
    def width(self):
        if self.addresses is None:
            return 0
        sizes = [part.removeprefix("U") for part in self.opcode.split(".")[1:]]
        return next((int(size) // 8 for size in sizes if size.isdigit()), 4)


@dataclass(frozen=True)
class Kernel:
    """One launch. `blocks[b][w]` lists the steps of warp w of block b, with x fastest."""

    blocks: list[list[list[Step]]]
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    name: str = "_Z6streamPfS_i"
    binary_version: int = 75
    stream: int = 0
    registers: int = 16
    shared_bytes: int = 0

    @property
    def steps(self):
        return [step for block in self.blocks for warp in block for step in warp]

    @property
    def warp_instructions(self):
        return len(self.steps)

    @property
    def thread_instructions(self):
        return sum(step.mask.bit_count() for step in self.steps)

    def coordinates(self, block):
        x, y, _ = self.grid
        return block % x, block // x % y, block // (x * y)


@dataclass(frozen=True)
class Form:
    """How a tracer writes. `recent` is the later tracer: clusters, two immediates, and `.tracez`."""

    version: str = "5"
    layout: str = "traceg"  # or "trace" (raw) or "tracez"
    recent: bool = False
    immediates: bool = True  # version 4 gained them without a change of number
    line_info: bool = False
    core_ids: bool = False
    short_addresses: bool = True
    compression: str = ""

    @property
    def has_immediates(self):
        return self.immediates and self.version in ("4", "5", "6")


GROUPED = Form()
RAW = Form(layout="trace")


def kernel_of(warp_steps, grid=(1, 1, 1), block=(32, 1, 1), **fields):
    """The launch in which `warp_steps(block, warp, lanes)` lists each warp's steps; `lanes` is its mask."""
    threads = math.prod(block)
    masks = [(1 << min(32, threads - first)) - 1 for first in range(0, threads, 32)]
    blocks = [
        [list(warp_steps(index, warp, lanes)) for warp, lanes in enumerate(masks)]
        for index in range(math.prod(grid))
    ]
    return Kernel(blocks, grid, block, **fields)


def streaming(blocks=2, threads=64, trips=2, work=("FFMA",), base=GLOBAL_BASE, first_register=2, **fields):
    """A loop that loads, runs the `work` opcodes and stores: 3 + trips × (3 + len(work)) steps a warp.

    It reads `base` onwards, 4 bytes a thread and trip, and writes as much 16 MiB further on.
    """
    index, pointer, value = (f"R{first_register + offset}" for offset in range(3))

    def warp_steps(block, warp, lanes):
        yield Step(0x00, "S2R", (index,), (), lanes)
        yield Step(0x10, "IMAD.WIDE", (pointer,), (index,), lanes, immediate=4)
        end = 0x30 + 0x10 * len(work)
        for trip in range(trips):
            first = base + 4 * ((trip * blocks + block) * threads + 32 * warp)
            loaded = tuple(range(first, first + 4 * lanes.bit_count(), 4))
            yield Step(0x20, "LDG.E", (value,), (pointer,), lanes, loaded)
            for place, opcode in enumerate(work):
                yield Step(0x30 + 0x10 * place, opcode, (value,), (value, index), lanes)
            yield Step(end, "STG.E", (), (pointer, value), lanes, tuple(a + (16 << 20) for a in loaded))
            yield Step(end + 0x10, "BRA", mask=lanes if trip + 1 < trips else 0, immediate=0x20)
        yield Step(end + 0x20, "EXIT", mask=lanes)

    return kernel_of(warp_steps, (blocks, 1, 1), (threads, 1, 1), **fields)


def varied(recent=False):
    """A 3-D launch with a partial warp and every awkward record; `recent` adds the later tracer's."""

    def warp_steps(block, warp, lanes):
        first = GLOBAL_BASE + 0x1000 * (2 * block + warp)
        run = tuple(first + 8 * lane for lane in range(lanes.bit_count()))
        yield Step(0x00, "MOV", ("R1",), (), lanes, immediate=-7)
        yield Step(0x10, "LDG.E.64", ("R2",), ("R1",), lanes, run, immediate=16)
        yield Step(0x20, "LDG.E", ("R4",), ("R1",), 0, ())
        yield Step(0x30, "LDG.E.U8", ("R4",), ("R2",), 0b10101, (first + 900, first + 3, first + 70), 12)
        yield Step(0x40, "STS.128", (), ("R255", "R4"), 0b100, (0x40,), immediate=5)
        yield Step(0x50, "ST.E", (), ("R2", "R4"), 0b110, (SHARED_BASE + 8, SHARED_BASE + 4))
        yield Step(0x60, "LDGSTS.E.BYPASS.128", (), ("R1", "R2"), 0b11, (first, first + 16))
        yield Step(0x70, "ARRIVES.LDGSTSBAR.64", mask=lanes)
        yield Step(0x80, "FROB.NEW", ("R5",), ("R1", "R2", "R3", "R4", "R5"), lanes)
        yield Step(0x90, "BAR.SYNC", (), ("R5",), lanes)
        if recent:
            yield Step(0xA0, "UIADD3", ("UR4",), ("UR5", "UR63"), lanes, immediate=1 << 40)
            yield Step(0xB0, "HGMMA.64x8x16.F32", ("R24",), ("UR4", "R24"), lanes)
            yield Step(0xC0, "UTMALDG.2D", mask=1, addresses=(first, first + 128, first + 32), immediate=3)
        yield Step(0xD0, "EXIT", mask=0b1)
        yield Step(0x10000, "EXIT", mask=lanes & ~0b1)

    return kernel_of(
        warp_steps, (2, 1, 2), (20, 2, 1), name="_Z6variedv", binary_version=90 if recent else 80
    )


def header_text(kernel, form=GROUPED, kernel_id=1):
    settings = {
        "kernel name": kernel.name,
        "kernel id": kernel_id,
        "grid dim": "({},{},{})".format(*kernel.grid),
        "block dim": "({},{},{})".format(*kernel.block),
        "shmem": kernel.shared_bytes,
        "nregs": kernel.registers,
        "binary version": kernel.binary_version,
        "cuda stream id": kernel.stream,
        "shmem base_addr": f"0x{SHARED_BASE:016x}",
        "local mem base_addr": f"0x{LOCAL_BASE:016x}",
        "nvbit version": "1.7",
    }
    if form.version:
        settings["accelsim tracer version"] = form.version
    if form.version in ("4", "5", "6"):
        settings["enable lineinfo"] = int(form.line_info)
    lines = "".join(f"-{key} = {value}\n" for key, value in settings.items())
    return f"{lines}\n#traces format = PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width\n\n"


def _address_fields(step, form):
    addresses = step.addresses
    deltas = [after - before for before, after in itertools.pairwise(addresses)]
    if step.opcode.startswith(BULK_OPCODES):
        copy = ["0x7f1001000400", 1, "0x3", 32 * len(addresses), 0]
        if form.short_addresses:
            return [*copy, 4, hex(addresses[0]), len(addresses), *deltas]
        return [*copy, 3, len(addresses), *map(hex, addresses)]
    if form.short_addresses:
        if not addresses:
            return [1, "0x0", 0]
        if len(set(deltas)) == 1 and "0" not in f"{step.mask:b}".rstrip("0"):
            return [1, hex(addresses[0]), deltas[0]]
        if form.version not in ("", "1.2"):
            return [2, hex(addresses[0]), *deltas]
    return [0, *(f"0x{address:016x}" for address in addresses)]


def _value_fields(step):
    if "BAR" not in step.opcode and "HGMMA" not in step.opcode:
        return ["NoVal"]
    fields = ["Val"]
    for place, _ in enumerate(step.destinations + step.sources):
        fields += [1, "0000002a"] if place % 2 else [32, *(f"{lane:08x}" for lane in range(32))]
    return fields


def record_text(step, form=GROUPED, prefix=()):
    fields = [*prefix, *[100 + step.pc // 16] * form.line_info, f"{step.pc:04x}", f"{step.mask:08x}"]
    fields += [len(step.destinations), *step.destinations, step.opcode, len(step.sources), *step.sources]
    fields += [1] * (form.recent and "GMMA" in step.opcode) + [step.width]
    if step.addresses is not None:
        fields += _address_fields(step, form)
    fields += [step.immediate] * form.has_immediates + [9] * form.recent
    if form.version == "6":
        fields += _value_fields(step)
    return "".join(f"{field} " for field in fields)


def _cluster(kernel, block):
    return (*kernel.coordinates(block), 0, 0, 0, 0)


def _core(block, warp, form):
    return (block % 30, 7 + warp) * form.core_ids


def _grouped_records(kernel, block, warp, form):
    place = (*kernel.coordinates(block), warp) if form.version in ("", "1.2") else ()
    return [record_text(step, form, place + _core(block, warp, form)) for step in kernel.blocks[block][warp]]


def _grouped_lines(kernel, form):
    for block, warps in enumerate(kernel.blocks):
        yield from ("#BEGIN_TB", "", "thread block = {},{},{}".format(*kernel.coordinates(block)))
        if form.recent:
            yield "cluster id = {},{},{}\ncluster cta = {},{},{}\ncluster rank = {}".format(
                *_cluster(kernel, block)
            )
        for warp, steps in enumerate(warps):
            yield from ("", f"warp = {warp}", f"insts = {len(steps)}")
            yield from _grouped_records(kernel, block, warp, form)
        yield from ("", "#END_TB", "")


def _raw_lines(kernel, form):
    """Warps' records arrive interleaved, and an asynchronous copy's shared addresses come first."""
    queues = []
    for block, warps in enumerate(kernel.blocks):
        for warp, steps in enumerate(warps):
            cluster = _cluster(kernel, block) * form.recent
            prefix = (*kernel.coordinates(block), warp, *cluster, *_core(block, warp, form))
            lines = []
            for step in steps:
                if step.opcode.startswith("LDGSTS"):
                    shared = tuple(range(0, 16 * len(step.addresses), 16))
                    lines.append(record_text(replace(step, addresses=shared), form, prefix))
                lines.append(record_text(step, form, prefix))
            queues += [iter(lines)] * len(lines)
    random.Random(0).shuffle(queues)
    return map(next, queues)


def _tracez(kernel, form, kernel_id, chunk_records=4):
    dictionary = b"ffffffff 1 R2 LDG.E 1 R1 4 1 0x7f2000000000 4 0 0 NoVal \n"
    compressor = zstandard.ZstdCompressor(dict_data=zstandard.ZstdCompressionDict(dictionary))
    data = header_text(kernel, form, kernel_id).encode() + b"\0"
    data += struct.pack("<II", len(dictionary), chunk_records) + dictionary
    index = struct.pack("<I", len(kernel.blocks))
    for block, warps in enumerate(kernel.blocks):
        index += struct.pack("<11I", *kernel.coordinates(block), *_cluster(kernel, block), len(warps))
        for warp in range(len(warps)):
            records = _grouped_records(kernel, block, warp, form)
            chunks = [records[at : at + chunk_records] for at in range(0, len(records), chunk_records)]
            index += struct.pack(
                f"<IIQ{len(chunks)}I", len(records), len(chunks), len(data), *map(len, chunks)
            )
            data += struct.pack("<II", len(records), len(chunks))
            for chunk in chunks:
                frame = compressor.compress("\n".join(chunk).encode())
                data += struct.pack("<I", len(frame)) + frame
    return data + index + struct.pack("<Q", len(data))


def trace_text(kernel, form=GROUPED, kernel_id=1):
    lines = _raw_lines(kernel, form) if form.layout == "trace" else _grouped_lines(kernel, form)
    return header_text(kernel, form, kernel_id) + "".join(f"{line}\n" for line in lines)


def trace_bytes(kernel, form=GROUPED, kernel_id=1):
    if form.layout == "tracez":
        return COMPRESSORS[form.compression](_tracez(kernel, form, kernel_id))
    return COMPRESSORS[form.compression](trace_text(kernel, form, kernel_id).encode())


def write_kernel(directory, kernel, form=GROUPED, kernel_id=1, context=None):
    """Write one trace under the name that the tracer would give it, and return its path."""
    directory.mkdir(parents=True, exist_ok=True)
    stem = f"kernel-{kernel_id}-ctx_{context}" if context else f"kernel-{kernel_id}"
    path = directory / f"{stem}.{form.layout}{form.compression}"
    path.write_bytes(trace_bytes(kernel, form, kernel_id))
    return path


def write_workload(directory, kernels, form=GROUPED, ids=None, context=None, list_name=None):
    """Write the traces and their kernel list, which starts with a copy, and return the directory."""
    numbered = zip(ids or itertools.count(1), kernels, strict=False)
    names = [write_kernel(directory, kernel, form, kernel_id, context).name for kernel_id, kernel in numbered]
    raw_name = f"kernelslist_ctx_{context}" if context else "kernelslist"
    list_path = directory / (list_name or (raw_name if form.layout == "trace" else "kernelslist.g"))
    list_path.write_text("".join(f"{line}\n" for line in [f"MemcpyHtoD,0x{GLOBAL_BASE:016x},4096", *names]))
    return directory
