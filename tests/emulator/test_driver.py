"""Drivers as users write them."""

import json
import re
import shlex
from pathlib import Path

import pytest

from gcl_sampler.emulator import emulate
from gcl_sampler.gpu import PRESETS
from gcl_sampler.support.errors import InputError

MANUAL = Path(__file__).parents[2] / "docs/how-to/trace-without-a-gpu.md"


def test_the_manuals_example_runs_as_printed(cli, cuda_tools, tmp_path):
    blocks = dict(re.findall(r"```(\w+)[^\n]*\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    folder = tmp_path / "a $folder; with 'quotes'"
    folder.mkdir()
    (folder / "histogram.cu").write_text(blocks["cuda"])
    (folder / "histogram.py").write_text(blocks["python"])
    (command,) = (line for line in blocks["sh"].splitlines() if line.startswith("gcl-sampler trace"))
    cli(*shlex.split(command, comments=True)[1:], cwd=folder)
    launches = json.loads(cli("inspect", "traces", "--json", cwd=folder).stdout)["launches"]
    assert [launch["grid"][0] for launch in launches] == [4, 4, 4, 16, 16, 16, 64, 64, 64]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def main(device):\n    assert 1 == 2, 'wrong'\n", r"driver.py:2: .*AssertionError: wrong"),
        ("def main(device):\n    device.launch('k', 1, 1)\n", r"driver.py:2: no loaded kernel is named k"),
        ("def main(device):\n    device.load('absent.cu')\n", r"absent.cu: no such CUDA file"),
        ("\ndef main(device)\n", r"driver.py:2: .*SyntaxError"),
        ("def main(device):\n    raise SystemExit(3)\n", r"driver.py:2: the driver exited with 3"),
        ("def main(device, size):\n    pass\n", r"missing a required argument: 'size'"),
        ("main = 1\n", "defines no function main"),
        ("\ufeffdef main(device):\r\n    pass\r\n", "launched no kernel"),
    ],
    ids=range(8),
)
def test_a_faulty_driver_gets_its_line_and_leaves_no_traces(tmp_path, text, message):
    (tmp_path / "driver.py").write_text(text)
    with pytest.raises(InputError, match=message):
        emulate(tmp_path / "driver.py", tmp_path / "out", PRESETS["turing"])
    assert [path.name for path in tmp_path.iterdir()] == ["driver.py"]


def test_a_compiler_error_names_the_users_file_and_line(cuda_tools, tmp_path):
    (tmp_path / "bad.cu").write_text("__global__ void k() {\n  unknown = 1;\n}\n")
    (tmp_path / "driver.py").write_text("def main(device, source):\n    device.load(source)\n")
    with pytest.raises(InputError, match=r"bad.cu:2: does not compile: .*unknown"):
        emulate(tmp_path / "driver.py", tmp_path / "out", PRESETS["turing"], [str(tmp_path / "bad.cu")])


def test_a_missing_compiler_is_named_with_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "k.cu").touch()
    (tmp_path / "driver.py").write_text("def main(device, source):\n    device.load(source)\n")
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(InputError, match=r"nvcc is not installed.\nRun `pip install '.\[emulate\]'`"):
        emulate(tmp_path / "driver.py", tmp_path / "out", PRESETS["turing"], [str(tmp_path / "k.cu")])


def test_a_generation_that_cannot_be_emulated_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot emulate hopper.\nChoose one of: turing, ampere, ada"):
        emulate(tmp_path / "driver.py", tmp_path / "out", PRESETS["hopper"])
