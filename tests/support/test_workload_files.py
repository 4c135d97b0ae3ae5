from pathlib import Path

import pytest

from gcl_sampler.support.workload_files import truth_beside


@pytest.mark.parametrize("traces", ["lu", "lu.tar", "lu.tar.xz", "lu.tgz", "lu.TAR.GZ"])
def test_a_truth_is_found_beside_a_directory_or_an_archive(tmp_path, traces):
    (truth := tmp_path / "lu.truth.csv").touch()
    assert truth_beside(tmp_path / traces) == truth


def test_another_workloads_truth_is_not_taken(tmp_path):
    (tmp_path / "lu.truth.csv").touch()
    assert truth_beside(tmp_path / "lu.target") is None


def test_the_working_directory_has_its_truth_beside_it(tmp_path, monkeypatch):
    (truth := tmp_path / "lu.truth.csv").touch()
    (tmp_path / "lu").mkdir()
    monkeypatch.chdir(tmp_path / "lu")
    assert truth_beside(Path()) == truth.resolve()
