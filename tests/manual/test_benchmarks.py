"""The commands under the evaluation's tables still start."""

import sys

import pytest

from benchmarks.__main__ import main, summaries


@pytest.mark.parametrize("name", summaries())
def test_each_benchmark_loads_and_explains_itself(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmarks", name, "--help"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 0
    assert "usage:" in capsys.readouterr().out
