"""Copies and a primer must leave a sample the hits and the write-backs that it had in the program."""

from collections import OrderedDict, defaultdict

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.l2 import Footprint, L2Layout, L2Sets
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.simulation.accel_sim.copies import MODULUS, AddressShift, copy_commands
from gcl_sampler.simulation.accel_sim.recipe import lines_to_store, recipe_with_copies, recipe_without_copies
from gcl_sampler.simulation.stakes import Stakes
from gcl_sampler.traces import Header, Instruction, Launch, Records, read_launch, write_trace
from tests.simulation.workloads import rows, touching

SMALL = L2Layout(slices=1, sets=8, ways=8, hashed_sets=False)
TURING = machine_for_gpu(PRESETS["turing"]).l2_layout


class PlainL2:
    """Accel-Sim's rules, written out for SMALL. A line is two masks: its readable and dirty sectors."""

    def __init__(self):
        self.sets = defaultdict(OrderedDict)

    def run(self, footprint):
        """Each line's read hits, and the dirty sectors that it evicts."""
        seen = []
        for number, read, written, filled in rows(footprint):
            ways = self.sets[number % SMALL.sets]
            readable, dirty = ways.pop(number, (0, 0))
            evicted = ways.popitem(last=False)[1][1] if len(ways) == SMALL.ways else 0
            ways[number] = (readable | read | filled, dirty | written)
            seen.append((read & readable, evicted))
        return seen


def scattered(random, count, span):
    lines = random.choice(span, count, replace=False).astype(np.uint64)
    read, written, filled = random.integers([[1], [0], [0]], 16, (3, count)).astype(np.uint8)
    written *= random.random(count) < 0.4
    return Footprint.from_lines(lines, read & ~written, written, written & filled)


@pytest.mark.parametrize("by_copies", [True, False])
@pytest.mark.parametrize(("count", "span"), [(5, 40), (10, 100), (40, 100), (90, 100), (60, 2000)])
def test_a_sample_hits_and_writes_back_as_after_the_whole_program(count, span, by_copies):
    for seed in range(5):
        random = np.random.default_rng(seed)
        *earlier, sample = (scattered(random, count, span) for _ in range(8))
        stakes = Stakes.of(Footprint.joined(earlier), sample, SMALL)
        recipe = (
            recipe_with_copies(stakes, stakes.written_back) if by_copies else recipe_without_copies(stakes)
        )
        program, primed = PlainL2(), PlainL2()
        program.run(Footprint.joined(earlier))
        primed.run(Footprint.joined(recipe))
        assert primed.run(sample) == program.run(sample)


def test_a_sample_that_evicts_nothing_gets_only_copies_of_its_own_lines():
    stakes = Stakes.of(touching(range(20), written=15), touching(range(10, 30)), SMALL)
    before, primer, after = recipe_with_copies(stakes, stakes.written_back)
    assert list(copy_commands(before)) == [f"MemcpyHtoD,{10 * 128:#x},{10 * 128}"]
    assert primer.line_count == after.line_count == 0


def test_the_primer_keeps_to_its_cycles_and_a_stream_needs_few_commands():
    full = TURING.line_count
    stakes = Stakes.of(touching(range(full), read=0, written=15), touching(range(full, full + 6144)), TURING)
    assert lines_to_store(stakes, 10_000).sum() == 6144
    assert not lines_to_store(stakes, 500).any()
    recipe = recipe_with_copies(stakes, lines_to_store(stakes, 900))
    assert recipe.cycles(TURING) == pytest.approx(900, rel=0.02)
    assert len(list(copy_commands(recipe_with_copies(stakes, stakes.written_back).after))) < 100


@pytest.mark.parametrize("gpu", ["turing", "ampere", "volta"])
def test_lines_that_shared_a_set_still_do_after_they_are_moved(gpu):
    lines = np.uint64(0x7F3A_1000_0000 // 128) + np.random.default_rng(0).choice(1 << 18, 20_000).astype(
        np.uint64
    )
    moved, l2 = AddressShift.find(lines).lines(lines), L2Sets(machine_for_gpu(PRESETS[gpu]).l2_layout)
    assert moved.max() < (1 << 32) // 128
    assert len(set(zip(l2.sets_of(lines), l2.sets_of(moved), strict=True))) == len(set(l2.sets_of(lines)))


def test_arrays_that_would_fall_on_one_another_are_not_moved():
    array = np.arange(1 << 30, (1 << 30) + 100, dtype=np.uint64)
    assert AddressShift.find(np.concatenate([array, array + np.uint64(MODULUS // 128)])) is None


def test_only_global_addresses_are_moved(tmp_path):
    header = Header("k", 1, (1, 1, 1), (32, 1, 1), binary_version=75)
    addresses = np.array([0x7F00_1000_0040, header.shared_base + 8, header.local_base + 16, 0x80], np.uint64)
    zero = np.zeros(1, np.int64)
    records = Records(
        (Instruction(0, "LD.E", (4,), (2,), 4), Instruction(16, "EXIT")),
        *(zero, zero.astype(np.int32), np.array([0, 5]), np.array([0, 0, 0, 0, 1], np.uint32)),
        *(np.array([1, 1, 1, 1, 2**32 - 1], np.uint32), np.array([0, 1, 2, 3, 4, 4]), addresses),
    )
    write_trace(trace := tmp_path / "kernel-1.traceg", header, [records])
    AddressShift(0).write(trace, trace)
    (moved,) = read_launch(Launch.from_file(trace))[1]
    assert moved.addresses.tolist() == [0x7F00_1000_0040 % MODULUS, *addresses[1:].tolist()]
