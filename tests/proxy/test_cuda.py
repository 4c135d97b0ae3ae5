import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.emulator import emulate
from gcl_sampler.emulator.toolchain import toolkit_headers
from gcl_sampler.gpu import PRESETS
from gcl_sampler.proxy.profile import LaunchProfile, steps_of
from gcl_sampler.traces import open_workload, read_launch
from gcl_sampler.workflows.proxy import proxy
from tests.proxy import kernels
from tests.traces.synthetic import GLOBAL_BASE

ARCHITECTURES = (75, 80, 86, 89, 90)


def traced(made, gpu):
    """The compiled proxy's header, its executions by opcode, and its own profile."""
    traces = made.driver.parent.with_name("compiled")
    last = emulate(made.driver, traces, PRESETS[gpu])
    header, (records,) = read_launch(open_workload(traces).launch(last))
    counts = Counter()
    for instruction, count in zip(records.instructions, np.bincount(records.instruction), strict=False):
        counts[instruction.opcode.partition(".")[0]] += int(count)
    return header, counts, LaunchProfile.load(proxy(traces, traces.with_name("again"), launch=last).profile)


def test_the_source_comes_from_the_profile_alone(proxy_of, tmp_path):
    made = proxy_of(kernels.everything())
    assert proxy(made.profile, tmp_path / "again").cuda.path.read_text() == made.cuda.path.read_text()


def test_nothing_shared_holds_the_originals_name_or_addresses(proxy_of):
    made = proxy_of(kernels.everything())
    for path in (made.cuda.path, made.driver, made.profile):
        text = path.read_text().lower()
        assert not [
            mark for mark in ("secret", "0x", f"{GLOBAL_BASE:x}"[:6], str(GLOBAL_BASE)[:8]) if mark in text
        ]


def test_every_operation_compiles_and_links_without_warnings_for_sm_75_to_sm_90(proxy_of, cuda_tools):
    # With so small an L2, the source has both its warming kernels too.
    source = proxy_of(kernels.everything(), gpu=replace(PRESETS["ampere"], l2_bytes=128 << 10)).cuda.path
    assert source.read_text().count("__global__") == 3
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in ARCHITECTURES]
    command = [
        cuda_tools["nvcc"],
        *targets,
        "-Werror=all-warnings",
        "-Xcompiler=-Wall,-Wextra,-Werror",
        source.name,
    ]
    # The nvcc of NVIDIA's wheels does not find its own libraries.
    command += ["-L", toolkit_headers().with_name("lib")]
    finished = subprocess.run(command, cwd=source.parent, capture_output=True, text=True)
    assert (finished.returncode, finished.stdout + finished.stderr) == (0, "")


def test_every_operation_survives_the_compiler_with_the_originals_occupancy(proxy_of, cuda_tools):
    kernel = kernels.everything(trips=40)
    header, counts, _ = traced(proxy_of(kernel), "ampere")
    assert (header.grid, header.block, header.shared_bytes) == (
        kernel.grid,
        kernel.block,
        kernel.shared_bytes,
    )
    resident = PRESETS["ampere"].resident_blocks
    assert resident(48, header.registers, 8192) == resident(48, kernel.registers, 8192) == 6
    each_turn = {"LDG": 5, "STG": 1, "STS": 1, "LDL": 1, "STL": 1, "LDGSTS": 1, "ATOMS": 1, "ATOMG": 1}
    each_turn |= {"RED": 1, "HMMA": 2, "DFMA": 2, "SHFL": 1, "BAR": 1}
    assert {opcode: counts[opcode] / counts["BAR"] for opcode in each_turn} == each_turn
    assert counts["LDS"] >= 2 * counts["BAR"]  # the compiler adds idle ones around a copy
    assert counts["BAR"] <= 8 * 40 / 10


def test_a_nest_keeps_its_mix_and_bank_conflicts_in_a_tenth_of_the_instructions(proxy_of, cuda_tools):
    kernel = kernels.nested(outer=42, inner=50)
    made = proxy_of(kernel)
    _, counts, profile = traced(made, "turing")
    assert kernel.warp_instructions / counts.total() >= 10
    original = Counter(step.opcode.partition(".")[0] for step in kernel.steps)
    for opcode in ("LDG", "STS", "BAR", "LDS", "FFMA", "MUFU"):
        assert counts[opcode] * made.cuda.factor == pytest.approx(original[opcode], rel=0.02)
    assert counts.total() * made.cuda.factor == pytest.approx(kernel.warp_instructions, rel=0.1)
    accesses = {step.opcode: step.access for step, loops in steps_of(profile.body) if loops}
    assert (accesses["LDS"].bank_conflicts, accesses["LDG"].pattern.loop_strides) == (4, (8192,))


def test_a_look_up_stays_scattered_over_a_table_of_its_size(proxy_of, cuda_tools):
    _, _, profile = traced(proxy_of(kernels.looking_up(trips=400, table_bytes=16 << 10)), "turing")
    indices, table = (step.access for step, _ in steps_of(profile.body) if step.opcode == "LDG")
    assert (indices.sectors, table.sectors) == (4, pytest.approx(31, abs=0.5))
    assert profile.arrays[table.pattern.array].touched_bytes == pytest.approx(16 << 10, rel=0.1)
