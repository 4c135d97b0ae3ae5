import re

from tests.cli.program import refusal, run


def test_demo_ends_in_a_report_and_an_estimate_near_the_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GCL_SAMPLER_ACCEL_SIM", "a simulator that the demo must not need")
    printed = run("demo", "-j", 1).stdout
    assert "Open gcl-demo/report.html" in printed
    assert (tmp_path / "gcl-demo/report.html").is_file()
    assert abs(float(re.search(r"differs from that by (\S+)%", printed)[1])) < 3


def test_demo_leaves_a_users_file_alone(tmp_path):
    (tmp_path / "plan.json").write_text("my notes")
    assert "plan.json" in refusal("demo", "-o", tmp_path)
    assert (tmp_path / "plan.json").read_text() == "my notes"
