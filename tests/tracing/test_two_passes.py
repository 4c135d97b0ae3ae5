"""From a first pass through `sample` and a second pass to an estimate."""

from pathlib import Path

import pytest

from gcl_sampler.emulator import emulate
from gcl_sampler.gpu import PRESETS
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.tracing import toy

DRIVER = Path(__file__).with_name("smooth.py")


def test_two_passes_give_each_sample_the_result_that_whole_traces_give_it(trace, cuda_tools, tmp_path):
    first, second, whole, plan = (tmp_path / name for name in ("first", "second", "whole", "plan"))
    trace("--emulate", "--one-sm", "-o", first, "--", DRIVER, 2, 30)
    samples = [each.launch for each in sample(first, plan, jobs=1).samples]
    assert len(samples) < 15
    with pytest.raises(InputError, match="trace --plan"):
        simulate(plan, simulator="builtin", jobs=1)
    trace("--emulate", "--plan", plan, "-o", second, "--", DRIVER, 2, 30)
    assert len(open_workload(second)) == len(samples)
    with pytest.raises(InputError, match="is a second pass"):
        sample(second)
    simulate(plan, simulator="builtin", traces=second, jobs=1)

    emulate(DRIVER, whole, PRESETS["turing"], ["2", "30"])
    sample(whole, tmp_path / "whole-plan", jobs=1)
    simulate(tmp_path / "whole-plan", simulator="builtin", jobs=1)
    cycles, expected = (estimate(each).metrics["cycles"].estimate for each in (plan, tmp_path / "whole-plan"))
    assert cycles == pytest.approx(expected, rel=0.015)


def test_ranks_are_clustered_together_and_each_traces_its_own_samples(trace, ring_program, tmp_path):
    launcher = ("sh", "-c", 'RANK=0 "$0" a:8 a:8 a:8 a:8 & RANK=1 "$0" a:8 a:8 a:8 b:40; wait', ring_program)
    trace("--gpu", "turing", "-o", tmp_path / "first", "--", *launcher)
    plan = sample(tmp_path / "first", tmp_path / "plan", jobs=1)
    assert plan.launch_count == 8
    assert plan.clusters[2] == plan.clusters[6]
    trace("--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", *launcher)
    for number in plan.launches:
        assert (tmp_path / f"second/rank-{int(number > 4)}/kernel-{number}.traceg.xz").exists()
    simulate(tmp_path / "plan", simulator="builtin", traces=tmp_path / "second", jobs=1)
    counted = estimate(tmp_path / "plan").metrics["thread_instructions"].estimate
    assert counted == pytest.approx((7 * 8 + 40) * (5 * 40 + 20 + 4), rel=0.02)


def test_launches_that_gave_the_sm_no_block_are_sampled_and_traced_whole(trace, ring_program, tmp_path):
    program = (ring_program, *["a:3"] * 6)
    trace("--sm", 0, "-o", tmp_path / "first", "--", *program)
    assert not any(map(toy.read_warps, toy.launches_of(tmp_path / "first")))
    plan = sample(tmp_path / "first", tmp_path / "plan", jobs=1)
    assert sum(each.weight for each in plan.samples) == pytest.approx(6, rel=0.05)
    trace("--plan", tmp_path / "plan", "-o", tmp_path / "second", "--", *program)
    assert toy.read_warps(toy.launches_of(tmp_path / "second")[0]) == toy.expected_warps("a", range(3))
