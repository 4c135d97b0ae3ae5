import json
import os

import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload, summarise
from gcl_sampler.workflows.proxy import proxy
from tests.proxy import kernels
from tests.traces.synthetic import RAW, streaming, write_workload


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    launches = [kernels.jumping_back(), streaming(trips=1000)]
    return write_workload(tmp_path_factory.mktemp("traces"), launches)


def test_the_command_writes_all_its_files_without_a_compiler(cli, traces, tmp_path):
    no_tools = os.environ | {"PATH": "", "CUDA_HOME": ""}
    finished = cli("proxy", traces, "--launch", 2, "-o", tmp_path / "out", "--json", env=no_tools)
    summary = json.loads(finished.stdout)
    assert summary == json.loads((tmp_path / "out/proxy.json").read_text())
    assert (summary["format_version"], summary["warp_instructions"], finished.stderr) == (1, 4 * 4003, "")
    kept = summarise(open_workload(tmp_path / "out" / summary["trace"]["path"]).launch(1)).warp_instructions
    assert kept * summary["trace"]["factor"] == pytest.approx(4 * 4003, abs=1)
    assert (
        f"FACTOR = {summary['cuda']['factor']};" in (tmp_path / "out" / summary["cuda"]["path"]).read_text()
    )


def test_the_user_is_told_of_a_launch_without_a_loop(cli, traces, tmp_path):
    assert "left alone" in cli("proxy", traces, "--launch", 1, "-o", tmp_path / "out").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "--launch"), ({"launch": 3}, "no launch 3"), ({"launch": 2, "factor": float("nan")}, "factor")],
)
def test_a_bad_choice_is_refused(traces, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        proxy(traces, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_earlier_proxy_is_replaced_but_no_other_files_are(traces, tmp_path):
    proxy(traces, tmp_path / "out", launch=1)
    assert proxy(traces, tmp_path / "out", launch=2).trace.factor > 10
    with pytest.raises(InputError, match="holds the input"):
        proxy(tmp_path / "out/trace", tmp_path / "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        proxy(traces, tmp_path / "out", launch=2)
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_a_raw_trace_gives_the_same_proxy_as_a_grouped_one(proxy_of, tmp_path):
    kernel = kernels.nested()
    raw = proxy(write_workload(tmp_path / "raw", [kernel], form=RAW), tmp_path / "out")
    assert raw.profile.read_text() == proxy_of(kernel).profile.read_text()


def test_a_real_trace_with_loops_is_shortened(shared, tmp_path):
    made = proxy(shared / "traces/formats/v5-sm90.tar.xz", tmp_path / "out", launch=1)
    assert (
        summarise(open_workload(made.trace.path).launch(1)).warp_instructions < 0.75 * made.warp_instructions
    )
