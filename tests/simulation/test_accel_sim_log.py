"""The log is a real run of the first four launches of the corpus's gaussian. Figures were read off it."""

import gzip
import json
import lzma
import re

import numpy as np
import pytest
import zstandard

from gcl_sampler.plans import Results
from gcl_sampler.simulation.accel_sim.log import read_log
from gcl_sampler.simulation.accel_sim.results import load_results, results_from_log
from gcl_sampler.support.errors import InputError
from tests.cli.program import refusal, run
from tests.simulation.workloads import RECORDED

LOG = RECORDED / "gaussian.log.xz"
TEXT = lzma.decompress(LOG.read_bytes()).decode()
EXIT_LINE = "GPGPU-Sim: *** exit detected ***"
EXPECTED = {
    "cycles": [1147, 640, 923, 916],
    "thread_instructions": [2194, 1576, 66803, 2185],
    "warp_instructions": [80, 144 - 80, 2612 - 144, 2692 - 2612],
    "l1_accesses": [49, 105 - 49, 1270 - 105, 1318 - 1270],
    "l1_misses": [49, 103 - 49, 538 - 103, 586 - 538],
    "l2_accesses": [49, 104 - 49, 910 - 104, 958 - 910],
    "l2_misses": [49, 55 - 49, 302 - 55, 0],
    "dram_reads": [48, 0, 295 - 48, 0],
    "dram_writes": [0, 0, 0, 0],
    "stall_scoreboard": [828, 1560 - 828, 24509 - 1560, 25106 - 24509],
}


def read(tmp_path, content, **options):
    (tmp_path / "run.log").write_bytes(content if isinstance(content, bytes) else content.encode())
    return results_from_log(tmp_path / "run.log", **options)


def columns(results, names=EXPECTED):
    return {name: results.counters[name].tolist() for name in names}


SAVED_FORMS = {
    "plain": TEXT,
    "gzip": gzip.compress(TEXT.encode()),
    "zstd": zstandard.compress(TEXT.encode()),
    "crlf": TEXT.replace("\n", "\r\n"),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "inside a job's output": f"Job 7 starts on node3\n\n{TEXT}\nJob 7 took 9 s\n",
    "a kernel named like a fault": TEXT.replace("find_pivot", "AssertionFailed"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_running_totals_become_each_launchs_own_counters(tmp_path, form):
    results = read(tmp_path, SAVED_FORMS[form])
    assert results.launches.tolist() == [1, 2, 3, 4]
    assert columns(results) == EXPECTED


def test_any_additive_counter_can_be_named(tmp_path):
    results = read(tmp_path, TEXT, counters=["gpgpu_n_load_insn"])
    assert results.counters["gpgpu_n_load_insn"].tolist() == [48, 142 - 48, 7051 - 142, 7098 - 7051]


@pytest.mark.parametrize("name", ["gpgpu_n_lod_insn", "gpu_ipc", "gpu_total_sim_rate", "n_act"])
def test_a_typo_a_rate_and_one_channels_counter_are_refused(tmp_path, name):
    with pytest.raises(InputError, match=f"no additive counter named {name}"):
        read(tmp_path, TEXT, counters=[name])


def test_a_32_bit_total_may_wrap(tmp_path):
    totals = iter([2**32 - 10, 5, 105, 205])
    wrapped = re.sub(r"(?<=gpgpu_n_tot_w_icount = )\d+", lambda _: str(next(totals)), TEXT)
    assert read(tmp_path, wrapped).counters["warp_instructions"].tolist()[1:] == [15, 100, 100]


def test_a_garbled_total_is_not_charged_to_the_next_launch(tmp_path):
    garbled = TEXT.replace("gpgpu_n_tot_w_icount = 144", "gpgpu_n_tot_w_icwarning: slow disk")
    np.testing.assert_equal(read(tmp_path, garbled).counters["warp_instructions"], [80, np.nan, np.nan, 80])


def test_occupancy_is_read_where_the_simulator_prints_it(tmp_path):
    assert "occupancy" not in read(tmp_path, TEXT).counters
    printed = TEXT.replace("gpu_occupancy = -nan%", "gpu_occupancy = 12.5000%")
    assert read(tmp_path, printed).counters["occupancy"].tolist() == [0.125] * 4


def test_a_launch_latency_is_pointed_out(tmp_path, capsys):
    read(tmp_path, f"-gpgpu_kernel_launch_latency  5000 # cycles\n{TEXT}")
    assert "includes 5,000 cycles of launch latency" in capsys.readouterr().err


LAST = "Processing kernel ./kernel-4.traceg\n"
BEFORE_LAST = TEXT[: TEXT.index(LAST)]
FAULTS = {
    "after 3 whole launches: the log ends before": TEXT[: TEXT.rindex("total dram reads")],
    "unsupported binary version: 90": f"{BEFORE_LAST}{LAST}unsupported binary version: 90\n",
    "maximum cycles": TEXT.replace(EXIT_LINE, f"** break due to reaching the maximum cycles **\n{EXIT_LINE}"),
    "kernel-4.traceg has no statistics": f"{BEFORE_LAST}{LAST}{EXIT_LINE}\n",
    "ran concurrently": TEXT.replace(LAST, f"{LAST}launching kernel name: other uid: 5\n"),
    "cannot be told apart": TEXT.replace("kernel_launch_uid = 3", "kernel_launch_uid = 3 4"),
    "belongs to no trace": TEXT[TEXT.index("kernel_name =") :],
    "a second run starts here": TEXT * 2,
    "simulated no launches": f"Accel-Sim [build]\n{EXIT_LINE}\n",
    "is not Accel-Sim's output": "launch,cycles\n1,2\n",
    "cannot read the log": LOG.read_bytes()[:-50],
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_run_that_went_wrong_gives_no_results(tmp_path, message):
    with pytest.raises(InputError, match=rf"run\.log.*{message}"):
        read(tmp_path, FAULTS[message])


def test_a_log_is_truth_only_for_a_workload_of_its_length():
    assert columns(load_results(LOG, 4)) == EXPECTED
    with pytest.raises(InputError, match="has 4 launches, but the workload has 5"):
        load_results(LOG, 5)


def test_import_log_writes_the_truth(cli, tmp_path):
    printed = json.loads(cli("import-log", LOG, "-o", tmp_path / "truth.csv", "--json").stdout)
    assert printed["cycles"] == 1147 + 640 + 923 + 916
    assert columns(Results.load(tmp_path / "truth.csv")) == EXPECTED


def test_import_log_does_not_write_over_the_log(cli, tmp_path):
    (tmp_path / "run.log").write_text(TEXT)
    cli("import-log", tmp_path / "run.log", "-o", tmp_path / "run.log", status=2)
    assert (tmp_path / "run.log").read_text() == TEXT


def test_import_log_replaces_its_own_output_and_nothing_else(tmp_path):
    for _ in range(2):
        run("import-log", LOG, "-o", tmp_path / "truth.csv")
    (tmp_path / "mine.csv").write_text("launch,cycles\n1,5\n")
    for output in (tmp_path / "mine.csv", tmp_path):
        assert "is not an earlier output" in refusal("import-log", LOG, "-o", output)
    assert (tmp_path / "mine.csv").read_text() == "launch,cycles\n1,5\n"
    assert "name is empty" in refusal("import-log", LOG, "-o", "")


def test_memory_latency_is_recovered_for_each_launch_from_the_running_mean(tmp_path):
    def block(number, mean, histogram):
        lines = [f"Processing kernel kernel-{number}.traceg", "kernel_name = k", "gpu_sim_cycle = 9"]
        return "\n".join([*lines, f"averagemflatency = {mean} ", f"mf_lat_table:{histogram}", ""])

    # 100 requests take 200.5 cycles each, and then 300 take 400.5.
    path = tmp_path / "log"
    text = block(1, 200, "0 \t100 \t0") + block(2, 350, "0 \t100 \t300")
    path.write_text(text + "GPGPU-Sim: *** exit detected ***\n")
    extras = [launch.outcome.extras for launch in read_log(path, extras=True).launches]
    assert [one["memory_latency"] / one["memory_requests"] for one in extras] == [200.5, 400.5]
