"""The program as a process: what it imports, and how it ends."""

import os
import resource
import subprocess
import sys

import pytest

from gcl_sampler import __version__
from gcl_sampler.cli.app import COMMANDS
from tests.cli.program import refusal, run
from tests.traces.synthetic import streaming, write_workload

TRAINING = {"torch", "torch_geometric", "pytorch_lightning", "mlflow", "hydra", "dvc", "dask"}
HEAVY = {*TRAINING, "numpy", "scipy", "sklearn", "onnxruntime", "pydantic", "plotly", "jinja2"}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return write_workload(tmp_path_factory.mktemp("traces"), [streaming(name="naïve"), streaming(trips=5)])


def imported(cli, *arguments):
    timings = cli(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in timings.splitlines()}


def test_help_imports_nothing_heavy(cli):
    modules = imported(cli, "--help")
    assert "typer" in modules
    assert not modules & HEAVY


def test_sample_imports_onnxruntime_and_nothing_that_trains(cli, traces, tmp_path):
    modules = imported(cli, "sample", traces, "-o", tmp_path)
    assert "onnxruntime" in modules
    assert not modules & TRAINING


@pytest.mark.parametrize("command", [name.replace("_", "-") for name in COMMANDS])
def test_every_command_has_help(command):
    assert run(command, "--help").stdout.startswith(f"Usage: gcl-sampler {command}")


def test_version_is_shown():
    assert run("--version").stdout == f"gcl-sampler {__version__}\n"


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--jobs", "0", "--jobs"),
        ("--seed", "-1", "--seed"),
        ("--method", "best", "no method 'best'"),
        ("--gpu", "h200x", "neither a GPU preset nor a file"),
        *(("--target-error", value, "target") for value in ("0", "-1", "nan", "inf")),
    ],
)
def test_unusable_option_is_refused(traces, tmp_path, option, value, cause):
    assert cause in refusal("sample", traces, "-o", tmp_path, option, value)


def test_bad_input_ends_the_process_with_status_2_and_one_message(cli, tmp_path):
    finished = cli("inspect", tmp_path / "nothing", status=2)
    assert (finished.stdout, finished.stderr) == ("", f"error: {tmp_path}/nothing: does not exist.\n")


@pytest.mark.parametrize(
    "module", ["typer", "gcl_sampler.cli.sample", "numpy._core.multiarray", "onnxruntime"]
)
def test_ctrl_c_while_the_program_loads_ends_it_quietly(traces, tmp_path, module):
    # A finder that sends the signal makes it arrive at the same place in every run.
    program = f"""
import runpy, signal, sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupter())
runpy.run_module("gcl_sampler", run_name="__main__")
"""
    finished = subprocess.run(
        [sys.executable, "-c", program, "sample", traces, "-o", tmp_path],
        capture_output=True,
        text=True,
    )
    assert (finished.returncode, finished.stderr.strip()) == (130, "")


def test_missing_argument_is_named_without_a_traceback(cli):
    assert "Missing argument 'TRACES'" in cli("inspect", status=2).stderr


def test_terminal_that_knows_only_ascii_gets_the_rest(cli, traces):
    assert "na?ve" in cli("inspect", traces, env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout


def _inspect(traces, stdout, **options):
    command = [sys.executable, "-m", "gcl_sampler", "inspect", str(traces)]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, **options)


def test_reader_that_leaves_early_is_no_error(traces):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    with os.fdopen(writing_end) as pipe:
        assert _inspect(traces, pipe).stderr == ""


def test_output_that_does_not_fit_on_the_disk_is_an_error(traces, tmp_path):
    limit = 1 << 20
    (tmp_path / "out").write_bytes(bytes(limit))
    with (tmp_path / "out").open("a") as out:
        finished = _inspect(
            traces, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        )
    assert (finished.returncode, finished.stderr) == (2, "error: File too large.\n")
