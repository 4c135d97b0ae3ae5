"""With `--expected-skips FILE`, a skip fails unless a line of the file is part of its reason."""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--expected-skips", type=Path, metavar="FILE", help="fail on any other skip")


def _fail_if_unexpected(report, config):
    path = config.getoption("expected_skips")
    if path is None or not report.skipped or hasattr(report, "wasxfail"):
        return report
    reason = report.longrepr[2]
    expected = [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
    if not any(part in reason for part in expected):
        report.outcome, report.longrepr = "failed", f"{reason}\n{path} does not expect this skip."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_unexpected((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_unexpected((yield), collector.config)
