import re

import numpy as np
import pytest

from gcl_sampler.proxy import arrays, flow
from gcl_sampler.traces import open_workload, read_launch, summarise
from tests.proxy import kernels
from tests.traces.synthetic import streaming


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


@pytest.mark.parametrize("kernel", [kernels.nested(outer=2, inner=200), kernels.calling(100)])
def test_nested_loops_and_calls_reach_the_factor(proxy_of, kernel):
    assert 10 <= proxy_of(kernel).trace.factor < 14


@pytest.mark.parametrize("kernel", [kernels.jumping_back(), streaming(trips=1)])
def test_a_launch_without_a_loop_stays_whole(proxy_of, kernel):
    made = proxy_of(kernel)
    assert [opcode for warp in warps_of(made)[1] for opcode, _, _ in warp] == [
        step.opcode for step in kernel.steps
    ]
    assert (made.trace.factor, made.cuda.factor) == (1, 1)
    assert "no loop" in made.notes[0]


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


@pytest.mark.parametrize("factor", [3, 10, 50])
def test_a_loop_is_cut_and_the_trace_carries_the_true_factor(proxy_of, factor):
    kernel = streaming(blocks=3, trips=400)
    made = proxy_of(kernel, factor=factor)
    header, warps = warps_of(made)
    true_factor = kernel.warp_instructions / sum(map(len, warps))
    assert factor <= true_factor < 1.25 * factor
    assert (
        made.trace.factor == float(header.extra["gcl proxy factor 1"]) == pytest.approx(true_factor, abs=1e-4)
    )
    assert made.trace.cycles_factor == pytest.approx(true_factor, rel=0.15)
    assert (header.grid, header.block, header.registers) == (kernel.grid, kernel.block, kernel.registers)


def test_a_grid_of_many_waves_is_cut_in_the_trace_and_in_the_cuda_proxy(proxy_of, small_gpu):
    made = proxy_of(streaming(blocks=400, threads=32, trips=1), gpu=small_gpu)
    assert made.trace.factor >= 10 and warps_of(made)[0].block_count < 45
    assert made.cuda.factor == pytest.approx(400 / 38, abs=1e-3)
    assert "dim3(38, 1, 1)" in made.cuda.path.read_text()
    # Every load of the original misses, although its arrays would fit in L2.
    assert "warm_up" not in made.cuda.path.read_text()


def test_a_cut_grid_takes_its_trips_from_all_over_the_original(proxy_of, small_gpu):
    made = proxy_of(kernels.slower_and_slower(blocks=120), gpu=small_gpu)
    trips = list(map(int, re.findall(r"^ +\{(\d+)\},$", made.cuda.path.read_text(), re.MULTILINE)))
    assert np.mean(trips) * len(trips) * made.cuda.factor == pytest.approx(sum(range(1, 121)), rel=0.05)


def test_the_user_is_told_when_only_the_cuda_proxy_falls_short_of_the_factor(proxy_of, small_gpu):
    made = proxy_of(streaming(blocks=16, threads=32, trips=1), gpu=small_gpu, factor=4)
    assert made.trace.factor >= 4 and made.cuda.factor == 2
    assert "the CUDA proxy is only 2.0 times shorter" in made.notes[0]


def test_the_list_copies_what_l2_held_to_where_the_trace_looks_for_it(proxy_of):
    made = proxy_of(kernels.looking_up(trips=400, table_bytes=16 << 10))
    *copies, _ = (line.split(",") for line in (made.trace.path / "kernelslist.g").read_text().splitlines())
    ranges = [range(int(start, 16), int(start, 16) + int(size)) for _, start, size in copies]
    loads = [address for opcode, _, address in warps_of(made)[1][0] if opcode == "LDG.E"]
    # Every other load looks up the table, and the others stream.
    assert np.mean([any(address in each for each in ranges) for address in loads]) == pytest.approx(
        0.5, abs=0.1
    )


def test_the_list_of_a_stream_beyond_l2_starts_with_a_primer_and_the_user_is_told(proxy_of, small_gpu):
    made = proxy_of(streaming(blocks=2, trips=800), gpu=small_gpu)
    workload = open_workload(made.trace.path)
    primer, short = (summarise(workload.launch(number)) for number in (1, 2))
    assert primer.footprint.lines()[2].any() and short.warp_instructions == made.trace.warp_instructions
    assert "second launch" in made.notes[-1]


@pytest.fixture
def small_gpu(tmp_path):
    """One SM with room for two blocks, and 128 KiB of L2."""
    config = tmp_path / "gpgpusim.config"
    config.write_text(
        "-gpgpu_n_clusters 1\n-gpgpu_n_mem 1\n-gpgpu_shader_cta 2\n"
        "-gpgpu_cache:dl2 S:64:128:16,L:B:m:L:P,A:192:4,32:0,32\n"
    )
    return config
