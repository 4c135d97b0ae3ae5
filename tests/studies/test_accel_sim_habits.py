"""Accel-Sim's tree of traces, its names for configs, and the table that its plots read."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gcl_sampler
from gcl_sampler.gpu import read_config
from gcl_sampler.studies.design_settings import StudyDesigns
from gcl_sampler.studies.file import read_study_file
from gcl_sampler.studies.suites import find_workloads
from gcl_sampler.support.errors import InputError
from tests.real_simulators import ACCEL_SIM, real_binary
from tests.simulation.workloads import CONFIG, write_script

DEFINITIONS = """
RTX2060:
    base_file: "$GPGPUSIM_ROOT/configs/tested-cfgs/SM75_RTX2060/gpgpusim.config"
SASS:
    extra_params: "#only a comment"
FEW:
    extra_params: "-gpgpu_n_clusters 10\\n-gpgpu_scheduler gto"
"""


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def tree(home, stand_in):
    root = home / "accel-sim"
    lay_out(
        root,
        {
            "util/job_launching/configs/define-standard-cfgs.yml": DEFINITIONS,
            "gpu-simulator/gpgpu-sim/configs/tested-cfgs/SM75_RTX2060/gpgpusim.config": CONFIG,
            "gpu-simulator/configs/tested-cfgs/SM75_RTX2060/trace.config": "-trace_enabled 1\n",
        },
    )
    shutil.copytree(stand_in.home, root / "gpu-simulator/bin/release")
    return root


def test_runs_in_hw_run_are_named_as_its_scripts_name_them(tmp_path, capsys):
    runs = ["device-0/11.0/bfs/graph", "device-0/11.0/lud/NO_ARGS", "device-1/11.0/lud/NO_ARGS"]
    lay_out(tmp_path / "hw_run/traces", {f"{run}/traces/kernelslist.g": "kernel-1.traceg" for run in runs})
    lay_out(tmp_path, {"inputs/x/traces/kernelslist.g": "kernel-1.traceg"})
    (tmp_path / "hw_run/traces" / runs[0] / "data").symlink_to(tmp_path / "inputs")
    (tmp_path / "hw_run/traces/device-0/11.0/nw/NO_ARGS/traces").mkdir(parents=True)
    assert list(find_workloads(tmp_path / "hw_run")) == ["bfs/graph", *(f"traces/{run}" for run in runs[1:])]
    assert "nw/NO_ARGS/traces has no traces" in capsys.readouterr().err
    assert list(find_workloads(tmp_path / "hw_run/traces/device-0")) == ["bfs/graph", "lud/NO_ARGS"]


def test_config_names_come_from_the_binarys_tree(write, tree):
    text = """
    binary: accel-sim/gpu-simulator/bin/release/accel-sim.out
    workloads: traces/two
    designs: [RTX2060-SASS, RTX2060-SASS-FEW]
    """
    stock, few = StudyDesigns(read_study_file(write(text))).settings.values()
    assert read_config(stock.configs)["trace_enabled"] == "1"
    changes = read_config(few.configs).items() - read_config(stock.configs).items()
    assert changes == {("gpgpu_n_clusters", "10"), ("gpgpu_scheduler", "gto")}
    with pytest.raises(InputError, match=r"study.yaml:3: .* defines no FEWW.*\nThe nearest is FEW"):
        StudyDesigns(read_study_file(write(text.replace("FEW", "FEWW"))))


def test_a_binary_outside_the_tree_takes_the_baselines_stock_configs(write, home, tree, stand_in):
    write_script(home / "sim/patched.out", stand_in.binary.read_text().replace("* 30 //", "* 15 //"))
    text = """
    binary: accel-sim/gpu-simulator/bin/release/accel-sim.out
    workloads: traces/two
    designs:
      stock: {gpu: turing}
      mine: {gpu: turing, binary: sim/patched.out}
    """
    result = gcl_sampler.study(write(text), home / "out", jobs=1)
    assert result["two", "mine"].metrics["cycles"].ratio == pytest.approx(0.5)


@pytest.fixture
def tables(write, home):
    text = "workloads: traces\ndesigns: {RTX2060-SASS: , half: half.config}"
    return gcl_sampler.study(write(text), home / "out", jobs=1), home / "out"


def test_the_table_has_the_layout_of_get_stats(tables):
    result, out = tables
    cycles = [round(pair.metrics["cycles"].estimate) for pair in result.pairs]
    opening = ["-" * 100 + ",,", r"gpu_tot_sim_cycle\s*=\s*(.*),,"]
    assert (out / "stats.csv").read_text().splitlines()[:6] == [
        *(*opening, "CFG,three--final_kernel,two--final_kernel"),
        *(f"RTX2060-SASS,{cycles[0]},{cycles[2]}", f"half,{cycles[1]},{cycles[3]}", ""),
    ]
    assert (out / "stats.apps-as-rows.csv").read_text().splitlines()[:4] == [
        *(*opening, "APPS,RTX2060-SASS,half", f"three--final_kernel,{cycles[0]},{cycles[1]}")
    ]


@pytest.fixture(scope="session")
def accel_sim_scripts():
    binary = real_binary(ACCEL_SIM).resolve()
    found = [root / "util" for root in binary.parents if (root / "util/plotting").is_dir()]
    return found[0] if found else pytest.skip("GCL_SAMPLER_ACCEL_SIM is not in its source tree")


def test_accel_sims_own_plotting_script_draws_the_table(accel_sim_scripts, tables, home):
    result, out = tables
    # The script writes beside itself, so it runs from a copy.
    for script in map(Path, ("plotting/plot-get-stats.py", "job_launching/common.py")):
        (home / script.parent).mkdir()
        shutil.copy(accel_sim_scripts / script, home / script)
    command = [sys.executable, home / "plotting/plot-get-stats.py", "-c", out / "stats.csv"]
    printed = subprocess.run(command, capture_output=True, text=True, env=os.environ)
    assert printed.returncode == 0, printed.stderr
    assert printed.stdout.count("plotting: ") == len(result.metrics)
    page = (home / "plotting/htmls/gpu_tot_sim_cycle_s_s__.html").read_text()
    assert '"name":"RTX2060-SASS"' in page and "THREE--FINAL_KERNEL" in page
