import json
from pathlib import Path

import pytest

from gcl_sampler.proxy.profile import LaunchProfile, LoopNest, steps_of
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.proxy import proxy
from tests.proxy import kernels
from tests.traces.synthetic import GLOBAL_BASE, streaming

STORED = Path(__file__).with_name("stored") / "profile-1.json"


def loops_in(body):
    return [region for region in body if isinstance(region, LoopNest)]


def accesses_of(profile):
    return [step.access for step, _ in steps_of(profile.body) if step.access]


@pytest.fixture
def profile_of(proxy_of):
    return lambda kernel: LaunchProfile.load(proxy_of(kernel).profile)


def test_a_nest_has_its_dimensions_trips_barriers_and_mix(profile_of):
    profile = profile_of(kernels.nested(outer=4, inner=50))
    assert (profile.grid, profile.block, profile.registers, profile.shared_bytes) == (
        (2, 1, 1),
        (64, 1, 1),
        24,
        1024,
    )
    (outer,) = loops_in(profile.body)
    (inner,) = loops_in(outer.body)
    assert (outer.frequency, outer.trips, inner.frequency, inner.trips) == (1, 4, 1, 50)
    assert profile.barriers == 4 * 4 * 2
    assert profile.instruction_mix["special"] == profile.instruction_mix["float"] == 4 * 4 * 50
    assert [[step.opcode for step in block.instructions] for block in inner.body] == [
        ["LDS", "FFMA", "MUFU", "IADD3", "ISETP", "BRA"]
    ]


def test_dependency_distances_reach_round_the_loop(profile_of):
    steps = {step.opcode: step for step, _ in steps_of(profile_of(kernels.nested()).body)}
    assert (steps["FFMA"].distances, steps["MUFU"].distances, steps["IADD3"].distances) == (
        (1, 5),
        (1,),
        (6,),
    )


def test_regular_accesses_have_their_strides_coalescing_and_bank_conflicts(profile_of):
    load, store, shared_load, _ = accesses_of(profile_of(kernels.nested(outer=4, inner=50)))
    assert (load.space, load.width, load.sectors, load.lines, load.reuse) == ("global", 4, 4, 1, 0)
    assert (load.pattern.strides, load.pattern.loop_strides) == ({"x": 4, "block_x": 1024}, (8192,))
    assert (store.space, store.bank_conflicts, shared_load.bank_conflicts) == ("shared", 1, 4)
    assert shared_load.reuse == pytest.approx(1 - 1 / (2 * 4 * 50))


def test_a_random_look_up_is_scatter_over_its_table(profile_of):
    profile = profile_of(kernels.looking_up(table_bytes=64 << 10))
    indices, table = accesses_of(profile)
    assert indices.pattern.scatter_bytes == 0
    assert table.pattern.scatter_bytes == pytest.approx(64 << 10, rel=0.1)
    assert table.sectors > 31
    assert profile.arrays[table.pattern.array].reuse == pytest.approx(4 * 200 * 32 / 2048, rel=0.01)


def test_a_generic_access_takes_the_space_of_its_address(profile_of):
    profile = profile_of(kernels.everything())
    generic = [step.access.space for step, _ in steps_of(profile.body) if step.opcode == "LD"]
    assert generic == ["global", "shared"]


def test_lanes_that_leave_a_loop_show_as_divergence_and_uneven_trips(profile_of):
    (loop,) = loops_in(profile_of(kernels.thinning_out(320)).body)
    assert (loop.fewest_trips, loop.most_trips, loop.warp_trips) == (160, 320, ((320, 160),))
    (block,) = loop.body
    assert block.instructions[0].lanes == 16.5
    assert block.branch.divergent == pytest.approx(2 * 31 / 480, rel=0.001)


def test_a_jump_back_from_code_out_of_line_is_no_loop(profile_of):
    assert not loops_in(profile_of(kernels.jumping_back()).body)


def test_a_called_function_belongs_to_its_callers_loop(profile_of):
    (outer,) = loops_in(profile_of(kernels.calling(100)).body)
    assert (outer.trips, [loop.trips for loop in loops_in(outer.body)]) == (100, [3])


def test_the_name_the_addresses_and_the_register_numbers_leave_no_mark(proxy_of):
    plain = proxy_of(streaming(trips=40))
    other = proxy_of(streaming(trips=40, name="other", base=GLOBAL_BASE + (0x1234 << 24), first_register=9))
    for path, twin in (
        (plain.profile, other.profile),
        (plain.cuda.path, other.cuda.path),
        (plain.driver, other.driver),
    ):
        assert path.read_text() == twin.read_text()


def test_a_stored_profile_of_version_1_still_gives_a_proxy(tmp_path):
    made = proxy(STORED, tmp_path / "proxy")
    # It is of a loop of 40 trips and 4 instructions, with 3 more outside, in 4 warps.
    assert made.warp_instructions == 4 * (3 + 40 * 4)
    assert made.trace is None
    assert "FACTOR = " in made.cuda.path.read_text()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda profile: profile.update(format_version=2), "format version 2"),
        (lambda profile: profile.update(arrays=[]), "needs a pattern"),
        (lambda profile: profile.update(grid=[0, 1, 1]), "grid.0"),
        (lambda profile: profile["body"][1].update(trips="40); system("), "trips"),
        (lambda profile: profile["body"][1].update(warp_trips=[[1, 2], [3], [1, 2]]), "2 warps"),
        (lambda profile: profile["body"][1].update(body=[]), "body"),
        (lambda profile: profile["body"][0]["instructions"][0].update(operation="load"), "have an access"),
    ],
)
def test_a_damaged_profile_is_refused_with_its_cause(tmp_path, damage, message):
    document = json.loads(STORED.read_text())
    damage(document)
    (tmp_path / "profile.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        proxy(tmp_path / "profile.json", tmp_path / "proxy")
    assert not (tmp_path / "proxy").exists()
