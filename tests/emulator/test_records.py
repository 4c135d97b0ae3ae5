"""What a launch leaves in its trace."""

import lzma

import numpy as np
import pytest
from scipy import stats

from gcl_sampler.emulator import launch, machine
from gcl_sampler.emulator.sass import parse_listing
from gcl_sampler.traces import Instruction
from gcl_sampler.traces.values import read_values
from gcl_sampler.tracing.settings import TracerSettings, TraceScope
from gcl_sampler.tracing.sink import TracerSink
from tests.tracing.toy import launches_of, read_warps, warps_of


def accesses(recorder, opcode):
    return {
        place: (mask, addresses)
        for place, rows in warps_of(recorder.batches).items()
        for instruction, mask, addresses in rows
        if instruction.opcode.startswith(opcode) and mask
    }


def scale(device, blocks, count):
    x, y = device.to_device(np.arange(count, dtype=np.float32)), device.allocate(count, np.float32)
    device.launch("scale", blocks, 48, x, y, 2, count)
    return y


def test_masks_and_addresses_are_those_of_the_threads_that_passed_the_test(device, recorder):
    y = scale(device, 2, 70)
    threads = {(0, 0): range(32), (0, 1): range(32, 48), (1, 0): range(48, 70)}
    assert accesses(recorder, "STG") == {
        place: ((1 << len(own)) - 1, [y.address + 4 * thread for thread in own])
        for place, own in threads.items()
    }


def test_every_lane_exits_exactly_once(device, recorder):
    device.launch(
        "branches", 1, 40, device.to_device(np.arange(1, 41, dtype=np.int32)), device.allocate(200, "i4")
    )
    for (_, warp), rows in warps_of(recorder.batches).items():
        exits = [mask for instruction, mask, _ in rows if instruction.opcode == "EXIT"]
        assert sum(exits) == np.bitwise_or.reduce(exits) == [0xFFFF_FFFF, 0xFF][warp]


def test_the_counts_cover_the_whole_launch_whichever_blocks_are_recorded(device, recorder):
    scale(device, 7, 300)
    masks = np.concatenate([records.mask for records in recorder.batches])
    recorder.stride = 3
    scale(device, 7, 300)
    assert {block for block, _ in warps_of(recorder.batches)} == {0, 3, 6}
    assert recorder.launch.warp_instructions == len(masks)
    assert recorder.launch.thread_instructions == np.bitwise_count(masks).sum()


def test_a_launch_too_long_for_memory_comes_back_whole_from_disk(device, recorder, monkeypatch):
    monkeypatch.setattr(launch, "BATCH_RECORDS", 1)
    y = scale(device, 5, 240)
    assert len(recorder.batches) == 5
    stored = [address for _, addresses in accesses(recorder, "STG").values() for address in addresses]
    assert stored == list(range(y.address, y.address + 960, 4))


def staggered(device, rounds):
    data, far = 1 << 40, 2 << 40
    for address in (data, far):
        device.heap.map(address, bytearray(1 << 18))
    device.launch("staggered", 2, 64, data, far, rounds)


def test_a_block_too_long_for_memory_comes_back_whole_from_disk(device, recorder, monkeypatch):
    staggered(device, 9)
    from_memory = warps_of(recorder.batches)
    monkeypatch.setattr(machine, "LOG_BYTES", 64)
    staggered(device, 9)
    assert warps_of(recorder.batches) == from_memory
    rows = from_memory[1, 1]
    assert [mask for instruction, mask, _ in rows if instruction.opcode.startswith("BAR")] == [
        0xFFFF_FFFF
    ] * 9
    scattered = [((2 if thread % 4 else 1) << 40) + 64 * thread**2 for thread in range(32, 64, 2)]
    assert scattered in [addresses for _, _, addresses in rows]


def test_a_launch_written_in_pieces_reads_back_as_its_records(device, recorder, monkeypatch, tmp_path):
    """It is long enough for its header to be put in front of text that is already compressed."""
    staggered(device, 700)
    sink = TracerSink(TracerSettings(tmp_path, 30, TraceScope(whole=True)))
    monkeypatch.setattr(launch, "PIECE_RECORDS", 1000)
    monkeypatch.setattr(device, "_sink", sink)
    staggered(device, 700)
    sink.close()
    (written,) = launches_of(tmp_path)
    assert len(lzma.decompress(written.path.read_bytes())) > 2 << 20
    assert read_warps(written) == warps_of(recorder.batches)
    assert not list(tmp_path.glob(".*"))


def test_value_statistics_describe_what_the_first_sm_loaded(device, recorder):
    x = np.random.default_rng(0).geometric(0.01, 60 * 32).astype(np.int32)
    device.launch("scale", 60, 32, device.to_device(x), device.allocate(len(x), np.float32), 2, len(x))
    sm_count = {75: 30, 86: 46}[device.binary_version]
    loaded = x.reshape(60, 32)[::sm_count].ravel()
    (load,) = (each for each in recorder.batches[0].instructions if each.opcode.startswith("LDG"))
    expected = [loaded.mean(), loaded.std(), stats.skew(loaded), *np.percentile(loaded, [0, 25, 50, 75, 100])]
    assert list(read_values(recorder.launch.header_with_values)[load.pc]) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("IMAD.WIDE R2, R0.reuse, R3, c[0x0][0x160]", ("IMAD.WIDE", (2,), (0, 3))),
        ("@!P0 LDG.E.64 R4, [R2.64+0x10]", ("LDG.E.64", (4,), (2,), 8)),
        ("STG.E.U8 [R2.64], RZ", ("STG.E.U8", (), (2, 255), 1)),
        ("LDS.S16 R1, [UR4]", ("LDS.S16", (1,), (255,), 4)),
        ("ISETP.GE.AND P0, PT, R0, 0x20, PT", ("ISETP.GE.AND", (), (0,), 0, 32)),
        ("SHFL.BFLY PT, R3, R2, 0x10, 0x1f", ("SHFL.BFLY", (), (3, 2), 0, 31)),
        ("MOV R5, 0xffffffff", ("MOV", (5,), (), 0, -1)),
        ("LDC R1, c[0x3][R0]", ("LDC", (1,), ())),
    ],
)
def test_operands_are_listed_as_accel_sims_tracer_lists_them(text, expected):
    (sass,) = parse_listing(f"/*00a0*/ {text} ; /* 0x{0:016x} */")
    assert sass.as_traced() == Instruction(0xA0, *expected)
