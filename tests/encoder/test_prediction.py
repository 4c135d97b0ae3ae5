import dataclasses
from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.encoder import load_encoder
from gcl_sampler.encoder.bounds import Bounds
from gcl_sampler.encoder.demands import demands_of
from gcl_sampler.encoder.prediction import spread
from gcl_sampler.encoder.ratios import ratios_of
from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.parameters import parameters_of
from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from tests.graphs.programs import write_workload

ROOT = Path(__file__).parents[2]
VERSION_1 = Path(__file__).with_name("stored") / "encoder-1.onnx"
TURING = PRESETS["turing"]
LAUNCHES = [("horner", 4), ("horner", 4), ("horner", 40), ("hash", 4, 96), ("horner", 4)]


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    return open_workload(write_workload(tmp_path_factory.mktemp("traces"), LAUNCHES, blocks=90))


@pytest.fixture(scope="module")
def table(workload):
    return analyse(workload, cache=False)


def test_the_spread_is_weighted_by_true_cycles_and_ignores_a_common_factor():
    # The errors are 0 and log 2, with weights 3 and 1.
    assert spread(np.array([30.0, 20]), np.array([3.0, 1])) == pytest.approx(np.log(2) * np.sqrt(3) / 4)


def test_the_released_encoder_follows_accel_sim_on_a_program_that_it_was_not_trained_on():
    table = analyse(open_workload(ROOT / "data/turing/cg.tar.xz"), jobs=1)
    true = Results.load(ROOT / "data/turing/cg.truth.csv").counters["cycles"]
    assert spread(table.prediction.cycles, true) < 0.08
    assert table.prediction.cycles.sum() == pytest.approx(true.sum(), rel=0.1)


def test_bounds_are_the_work_over_the_rate(table):
    bounds = {name: cycles[0] for name, cycles in table.bounds().items()}
    # Each of an SM's three warps has a scheduler to itself. It runs 4 trips, with 4 float instructions each.
    assert (bounds["issue"], bounds["float"]) == pytest.approx((35, 4 * 4 * 2), rel=0.01)
    # All warps read the same 16 sectors, which each SM fetches once, and every warp writes them.
    assert bounds["link"] == pytest.approx(16 + 3 * 16, rel=0.001)
    assert bounds["double"] == 0


def test_a_cold_launch_takes_longer_and_equal_launches_get_equal_predictions(table):
    cold, warm, longer, _, again = table.prediction.cycles
    assert warm == again < cold < longer


def test_a_launch_a_thousand_times_longer_shows_the_head_nothing_new(table):
    def scaled(factor):
        demands = demands_of(table.counts)[2:3]
        counted = "blocks instructions mix memory_cycles loaded written warp_misses busiest_line_writes"
        for name in f"{counted} l1_fills distinct_read distinct_written lines dram_reads".split():
            demands[name] *= factor
        return Bounds(demands, parameters_of(TURING))

    long, longer = scaled(1e6), scaled(1e9)
    assert longer.cycles == pytest.approx(1000 * long.cycles, rel=0.02)
    np.testing.assert_allclose(ratios_of(longer), ratios_of(long), atol=0.05)


def test_the_response_is_the_prediction_on_the_probe(table):
    probe = list(load_encoder().metadata.probes).index("more SMs")
    on_probe = table.cycles_on(dataclasses.replace(TURING, sm_count=60))
    np.testing.assert_allclose(
        table.prediction.response[:, probe], np.log(on_probe / table.prediction.cycles), atol=1e-5
    )
    assert (table.cycles_on(dataclasses.replace(TURING, sm_count=1)) > 2 * table.prediction.cycles).all()


def test_a_version_1_encoder_embeds_and_the_released_one_predicts(workload, table):
    mixed = analyse(workload, VERSION_1, cache=False)
    assert (mixed.embeddings.shape[1], mixed.encoder_digest) == (256, load_encoder(VERSION_1).digest)
    np.testing.assert_equal(mixed.prediction, table.prediction)


def test_the_prediction_survives_storing_and_skipping(workload, tmp_path):
    table = analyse(workload, VERSION_1, cache=False)
    table.without({3: "damaged"}).save(tmp_path)
    loaded, kept = LaunchTable.load(tmp_path), np.array([0, 1, 3, 4])
    np.testing.assert_equal(loaded.prediction, table.prediction.take(kept))
    np.testing.assert_allclose(
        loaded.cycles_on(PRESETS["ada"]), table.cycles_on(PRESETS["ada"])[kept], rtol=1e-5
    )


def test_a_table_whose_predictor_is_gone_still_agrees_with_itself_at_home(table):
    orphan = dataclasses.replace(table, predictor=None, predictor_digest="gone")
    np.testing.assert_allclose(orphan.cycles_on(TURING), table.prediction.cycles)


def test_lines_that_meet_in_one_slice_crowd_it_unless_the_gpu_hashes_them(tmp_path):
    spread_out, crowded = ("scale", 3, 128), ("scale", 3, 24 * 128)
    table = analyse(open_workload(write_workload(tmp_path, [spread_out, crowded], blocks=30)), cache=False)
    assert table.facts["counters"]["launch_skews"][:, -1].tolist() == [1000, 24_000]
    turing, hashed = (
        Bounds(demands_of(table.counts), parameters_of(TURING)._replace(l2_hashed=flag)).by_name["l2"]
        for flag in (0, 1)
    )
    assert (turing[1], hashed[0]) == pytest.approx((24 * hashed[1], hashed[1]))


def test_a_blocks_cycles_are_charged_to_what_it_waited_for(table):
    counters = table.facts["counters"]
    assert counters["block_waits"].sum(axis=1).tolist() == counters["block_cycles"].tolist()
    # Forty loads and the last store each wait for the L2, for 236 cycles less those spent issuing.
    assert counters["block_waits"][2, -1] / 90 == pytest.approx(41 * 236, rel=0.02)
