from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.proxy import arrays, flow, shorten_sample
from gcl_sampler.traces import open_workload, read_launch, summarise
from tests.proxy import kernels
from tests.traces.synthetic import GLOBAL_BASE, streaming, write_kernel


def warps_of(made):
    """The header, and each warp's opcodes, masks and first addresses."""
    workload = open_workload(made.trace.path)
    header, batches = read_launch(workload.launch(len(workload)))
    warps = []
    for records in batches:
        firsts = np.append(records.addresses, np.uint64(0))[records.address_offsets[:-1]].tolist()
        opcodes = [records.instructions[number].opcode for number in records.instruction]
        rows = list(zip(opcodes, records.mask.tolist(), firsts, strict=True))
        warps += [
            rows[start:end]
            for start, end in zip(records.warp_offsets, records.warp_offsets[1:], strict=False)
        ]
    return header, warps


def counts_of(warp):
    return Counter(opcode for opcode, _, _ in warp)


@pytest.mark.parametrize("factor", [3, 10, 50])
def test_a_stream_keeps_its_first_iterations_and_carries_the_true_factor(proxy_of, factor):
    kernel = streaming(blocks=3, trips=400)
    made = proxy_of(kernel, factor=factor)
    header, warps = warps_of(made)
    true_factor = kernel.warp_instructions / sum(map(len, warps))
    assert factor <= true_factor < 1.25 * factor
    assert (
        made.trace.factor == float(header.extra["gcl proxy factor 1"]) == pytest.approx(true_factor, abs=1e-4)
    )
    assert (header.grid, header.block, header.registers) == (kernel.grid, kernel.block, kernel.registers)
    loads = [address for opcode, _, address in warps[0] if opcode == "LDG.E"]
    assert loads == [GLOBAL_BASE + 4 * 3 * 64 * trip for trip in range(len(loads))]
    assert all(warp[-1][:2] == ("EXIT", 0xFFFFFFFF) for warp in warps)


def test_the_outer_loop_is_cut_if_it_is_long_enough_and_keeps_its_barriers(proxy_of):
    for warp in warps_of(proxy_of(kernels.nested(outer=42, inner=5)))[1]:
        counts = counts_of(warp)
        assert (counts["LDG.E"], counts["BAR.SYNC"], counts["FFMA"]) == (4, 8, 20)


@pytest.mark.parametrize("kernel", [kernels.nested(outer=2, inner=200), kernels.calling(100)])
def test_loops_within_loops_share_the_factor(proxy_of, kernel):
    assert 10 <= proxy_of(kernel).trace.factor < 12


def test_a_loop_that_lanes_leave_keeps_its_mean_lanes_and_its_warps_lengths(proxy_of):
    _, (long, short) = warps_of(proxy_of(kernels.thinning_out(640)))
    lanes = [mask.bit_count() for opcode, mask, _ in long + short if opcode == "FFMA"]
    assert np.mean(lanes) == pytest.approx(16.5, rel=0.03)
    assert len(long) / len(short) == pytest.approx(2, rel=0.05)


def test_code_outside_loops_runs_in_a_tenth_of_a_long_grids_blocks(proxy_of, tmp_path):
    config = tmp_path / "gpgpusim.config"
    config.write_text(
        "-gpgpu_n_clusters 1\n-gpgpu_n_mem 1\n-gpgpu_cache:dl2 S:64:128:16\n-gpgpu_shader_cta 1\n"
    )
    _, warps = warps_of(proxy_of(streaming(blocks=200, threads=32, trips=64), gpu=config))
    assert sum(counts_of(warp)["S2R"] for warp in warps) == pytest.approx(20, abs=2)


def test_a_table_is_copied_into_l2_except_for_its_share_of_cold_misses(proxy_of):
    made = proxy_of(kernels.looking_up(trips=400, table_bytes=16 << 10))
    *copies, _ = (line.split(",") for line in (made.trace.path / "kernelslist.g").read_text().splitlines())
    ranges = [(int(start, 16), int(size)) for _, start, size in copies]
    assert sum(size for _, size in ranges) == pytest.approx(
        (16 << 10) * (1 - 1 / made.trace.factor), rel=0.01
    )
    # Accel-Sim keeps 32 bits of a copy's address, so the trace must use the same.
    table = (GLOBAL_BASE + 64 * kernels.MIB) % (1 << 32)
    look_ups = [address for opcode, _, address in warps_of(made)[1][0] if opcode == "LDG.E"][1::2]
    assert all(table <= address < table + (16 << 10) for address in [*look_ups, *dict(ranges)])


@pytest.mark.parametrize(
    ("kernel", "reason"), [(kernels.jumping_back(), "no loop"), (streaming(trips=1), "no loop")]
)
def test_a_launch_without_a_loop_stays_whole(proxy_of, kernel, reason):
    made = proxy_of(kernel)
    assert [opcode for warp in warps_of(made)[1] for opcode, _, _ in warp] == [
        step.opcode for step in kernel.steps
    ]
    assert (made.trace.factor, made.cuda.factor) == (1, 1)
    assert reason in made.notes[0]


def test_a_short_loop_is_cut_as_far_as_it_goes_and_the_user_is_told(proxy_of):
    made = proxy_of(streaming(trips=4))
    assert made.trace.factor == pytest.approx((3 + 4 * 4) / (3 + 2 * 4), abs=1e-4)
    assert "only 1.7 times" in made.notes[0]


def test_what_is_held_of_a_launch_is_bounded_without_changing_the_result(proxy_of, monkeypatch):
    kernel = streaming(blocks=30, trips=100)
    whole = proxy_of(kernel)
    monkeypatch.setattr(flow, "SAMPLE_RECORDS", 4000)
    monkeypatch.setattr(arrays, "SKETCH_SECTORS", 1000)
    assert proxy_of(kernel).trace.factor == whole.trace.factor
    held = flow.read_flow(open_workload(whole.profile.parent.with_name("traces")).launch(1))
    assert len(held.sample) <= 4000
    assert [array.touched_bytes for array in held.memory.arrays] == pytest.approx(
        [4 * 30 * 64 * 100] * 2, rel=0.05
    )


def test_a_stream_that_flushes_l2_starts_from_an_l2_as_dirty_as_it_leaves_it(tmp_path):
    trace = write_kernel(tmp_path, streaming(blocks=4, trips=512))
    small = replace(PRESETS["turing"], l2_bytes=128 << 10)
    lines, _, written = shorten_sample(trace, tmp_path / "short", small).contents.lines()
    # Half of its 1 MiB is written, and all but the last eighth of that is written back.
    assert (len(lines), np.mean(written > 0)) == (1024, pytest.approx(0.5 * 7 / 8, abs=0.01))
    assert lines.min() * 128 >= GLOBAL_BASE + (16 << 20) + (512 << 10)
    assert shorten_sample(trace, tmp_path / "short", PRESETS["turing"]).contents is None


@pytest.mark.parametrize(("trips", "factor"), [(100, 1), (250, 5), (2000, 10)])
def test_a_sample_is_shortened_only_while_its_warps_stay_long(tmp_path, trips, factor):
    trace = write_kernel(tmp_path, streaming(blocks=1, trips=trips))
    shortened = shorten_sample(trace, tmp_path / "short", PRESETS["turing"])
    assert (shortened.factor if shortened else 1) == pytest.approx(factor, rel=0.1)


def test_the_list_of_such_a_stream_starts_with_a_primer_and_the_user_is_told(proxy_of):
    made = proxy_of(streaming(blocks=4, trips=512), gpu=replace(PRESETS["turing"], l2_bytes=128 << 10))
    workload = open_workload(made.trace.path)
    primer, short = (summarise(workload.launch(number)) for number in (1, 2))
    assert (primer.footprint.line_count, short.warp_instructions) == (1024, made.trace.warp_instructions)
    assert "second launch" in made.notes[-1]
