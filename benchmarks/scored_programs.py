"""The programs of a split that have Accel-Sim's truth: the corpus on each generation, and the large suite."""

import argparse

from benchmarks.tables import ROOT
from gcl_sampler.corpus.suite.catalogue import SPLITS, read_cases
from gcl_sampler.pipeline.compose import composed_params
from gcl_sampler.pipeline.params import WorkloadEntry
from gcl_sampler.support.console import notice


def add_split_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", choices=SPLITS, default="validation", help="test is for one final score")


def scored_programs(split: str) -> dict[str, dict[str, WorkloadEntry]]:
    """Each program's traces, by generation."""
    params = composed_params()
    programs = {
        name: {entry.traces.parent.name: entry, **entry.elsewhere(params.evaluation.generations)}
        for name, entry in params.workloads.items()
        if entry.split == split
    }
    for case in read_cases(ROOT / "suite"):
        if case.split != split or case.config:
            continue
        if case.traces.is_dir() and case.truth.is_file():
            entry = WorkloadEntry(split=case.split, traces=case.traces, truth=case.truth)
            programs.setdefault(case.program, {})[case.generation] = entry
        else:
            notice(f"note: {case.name} is left out, because it lacks traces or truth. See `make suite`.")
    return programs
