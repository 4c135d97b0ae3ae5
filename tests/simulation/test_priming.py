"""What L2 is taken to hold, and that a primed sample runs as it did in the program."""

import json
import lzma
import subprocess

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.l2 import Footprint, L2Layout
from gcl_sampler.plans import Plan, Results
from gcl_sampler.simulation.accel_sim.adapter import CONFIG
from gcl_sampler.simulation.builtin import open_builtin, run_workload
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.priming import Touches, interleaved, states_before
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Launch, open_workload, summarise
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.real_simulators import ACCEL_SIM, real_binary
from tests.simulation.workloads import cycles_of, kernels, rows, stand_in_cycles, touching
from tests.traces import synthetic

# Even lines go to one set, and odd lines to the other.
TWO_SETS = L2Layout(slices=1, sets=2, ways=4, hashed_sets=False)


def as_listed(footprints):
    return (Touches(launch, one, one) for launch, one in enumerate(footprints, 1))


def state_after(*launches):
    (state,) = states_before(as_listed([*launches, touching([])]), {len(launches) + 1}, TWO_SETS)
    return rows(state.l2)


def test_the_first_launch_finds_nothing():
    assert state_after() == []


def test_a_full_set_loses_its_oldest_line_although_the_other_has_room():
    assert [row[0] for row in state_after(touching([1, 0, 2, 4, 6]), touching([0, 8]))] == [1, 4, 6, 0, 8]


def test_a_line_that_was_evicted_comes_back_clean():
    written = touching([0], read=0, written=0b0011, filled=0b0001)
    assert state_after(written) == [(0, 0b0001, 0b0011, 0b0001)]
    assert state_after(written, touching([2, 4, 6, 8]), touching([0], read=0b1000))[-1] == (0, 0b1000, 0, 0)


def test_lines_are_mixed_within_a_wave_of_blocks_and_written_after_they_are_read():
    mixed = rows(interleaved(touching(range(2048), read=1, written=2), waves=2, write_lag=1, seed=0))
    loaded = [line for line, read, _, _ in mixed if read]
    assert loaded[:1024] != sorted(loaded[:1024]) == list(range(1024))
    assert [line for line, _, written, _ in mixed if written] == loaded
    assert not any(written for _, _, written, _ in mixed[:1024])


@pytest.mark.parametrize(("earlier", "doubtful_sectors"), [(range(8), 0), (range(10), 8)])
def test_there_is_doubt_only_where_the_order_within_a_launch_decides_what_survives(earlier, doubtful_sectors):
    sample = touching([0, 1])
    program = [Touches(1, touching(earlier), touching(earlier[::-1])), Touches(2, sample, sample)]
    (state,) = states_before(program, {2}, TWO_SETS)
    assert state.doubt.read_misses == doubtful_sectors


def test_a_state_is_made_only_when_it_is_asked_for():
    footprints = as_listed(touching([line]) for line in range(100))
    assert next(states_before(footprints, {10, 90}, TWO_SETS))[0] == 10
    assert next(footprints)[0] == 11


@pytest.mark.parametrize("line_count", [0, 1, 9, 3000])
def test_the_primers_kernel_touches_exactly_the_sectors_asked_for(tmp_path, line_count):
    random = np.random.default_rng(line_count)
    lines = (synthetic.GLOBAL_BASE >> 7) + np.sort(random.choice(9999, line_count, replace=False))
    read, written, filled = random.integers([[1], [0], [0]], 16, (3, line_count)).astype(np.uint8)
    wanted = Footprint.from_lines(lines.astype(np.uint64), read, written & ~read, written & ~read & filled)
    write_primer(
        tmp_path / "primer.traceg",
        wanted,
        Header("k", 1, (1, 1, 1), (32, 1, 1), binary_version=75),
        PRESETS["turing"],
    )
    summary = summarise(Launch.from_file(tmp_path / "primer.traceg"))
    assert summary.simulable
    assert sorted(rows(summary.footprint)) == rows(wanted)


def test_primed_samples_take_the_cycles_that_they_took_in_the_program_and_cold_ones_do_not(
    plan, traces, fresh
):
    machine = open_builtin(PRESETS["turing"]).machine
    full = {number: counters["cycles"] for number, counters in run_workload(open_workload(traces), machine)}
    in_place = sum(one.weight * full[one.launch] for one in Plan.load(plan).samples)
    assert simulate(plan, jobs=1).baseline.cycles == pytest.approx(in_place, rel=0.01)
    assert simulate(plan, jobs=1, prime=False).baseline.cycles > 1.1 * in_place
    assert "not primed" in estimate(plan).notes[-1]


def run_by_hand(binary, config, kernel_list, log):
    with log.open("w") as output:
        command = [binary, "-trace", kernel_list, "-config", config]
        subprocess.run(command, stdout=output, cwd=log.parent, check=True)
    return log


def test_the_reduced_list_is_primed_by_copies_and_estimate_reads_its_log(plan, traces, stand_in, tmp_path):
    listed = (plan / "kernelslist.g").read_text().split()
    samples = [f"kernels/kernel-sample-{launch}.traceg" for launch in Plan.load(plan).launches]
    assert [name for name in listed if "sample" in name] == samples
    assert sum("primer" in name for name in listed) == 1
    copied = [line.split(",") for line in listed if line.startswith("MemcpyHtoD")]
    lines, read, _ = summarise(Launch.from_file(plan / samples[-1])).footprint.lines()
    for address in (lines[read != 0] * 128).tolist():
        assert any(0 <= address - int(start, 16) < int(size) for _, start, size in copied)
    log = run_by_hand(stand_in.binary, stand_in.config, plan / "kernelslist.g", tmp_path / "run.log")
    assert estimate(plan, log)["cycles"].estimate == sum(map(stand_in_cycles, traces.glob("kernel-*")))


def test_a_plan_written_among_the_traces_leaves_their_list_alone(tmp_path):
    traces = synthetic.write_workload(tmp_path, kernels(2))
    before = (traces / "kernelslist.g").read_text()
    sample(traces, traces, method="exact")
    assert (traces / "kernelslist.g").read_text() == before


def test_the_real_accel_sim_agrees_with_its_own_full_run(plan, traces, tmp_path):
    binary = real_binary(ACCEL_SIM)
    primed = simulate(plan, binary=binary, launch_latency=0, jobs=1).baseline.cycles
    config = next(plan.glob(f"logs/*/{CONFIG}"))
    for kernel_list in (traces / "kernelslist.g", plan / "kernelslist.g"):
        log = run_by_hand(binary, config, kernel_list, tmp_path / "run.log")
        assert primed == pytest.approx(estimate(plan, log)["cycles"].estimate, rel=0.02)


def write_second_pass(directory, plan, traces, history_bytes):
    """As the tracer leaves it, for a program that had read all its memory before each sample."""
    directory.mkdir()
    for launch in plan.launches:
        text = (traces / f"kernel-{launch}.traceg").read_bytes()
        (directory / f"kernel-{launch}.traceg.xz").write_bytes(lzma.compress(text, preset=0))
        run = np.array([synthetic.GLOBAL_BASE >> 7, 100, 15], "<u8").tobytes()
        (directory / f"kernel-{launch}.touched.xz").write_bytes(
            lzma.compress(b"gcl-touched 1 1\n" + run, preset=0)
        )
    manifest = {
        "traces_digest": plan.traces_digest,
        "history_bytes": history_bytes,
        "launches": plan.launches,
    }
    (directory / "second-pass.json").write_text(json.dumps({"format_version": 1, **manifest}))
    return directory


def test_a_second_pass_is_primed_from_its_recorded_history(plan, traces, fresh, tmp_path):
    second = write_second_pass(tmp_path / "second", Plan.load(plan), traces, 8 << 20)
    simulate(plan, traces=second, jobs=1)
    assert list(cycles_of(plan / "results.csv")) == Plan.load(plan).launches
    assert not Results.load(plan / "results.csv").counters["dram_reads"].any()
    with pytest.raises(InputError, match="recorded for a smaller L2 than this GPU's 24 MiB"):
        simulate(plan, traces=second, gpu="ada")
