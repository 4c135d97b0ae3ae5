"""What the simulation tests run: small workloads, a config, and a stand-in for Accel-Sim."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.plans import Results
from tests.traces import synthetic

RECORDED = Path(__file__).with_name("recorded")
CONFIG = """\
-gpgpu_n_clusters 30
-gpgpu_n_mem 12
-gpgpu_n_sub_partition_per_mchannel 2
-gpgpu_cache:dl2 S:64:128:16,L:B:m:L:P,A:192:4,32:0,32
-gpgpu_shader_core_pipeline 1024:32
-gpgpu_dram_timing_opt nbk=16:CCD=4:RRD=12:RCD=24:RAS=55:RP=24:RC=78:CL=24:WL=8:CDLR=10:WR=24
-gpgpu_mem_addr_mapping dramid@8;00000000.00000000.00000000.00000000.0000RRRR.RRRRRRRR.RBBBCCCC.BCCSSSSS
-trace_opcode_latency_initiation_int 2,2
"""
KINDS = 3
ROUNDS = 8


def kernels(rounds=ROUNDS, **fields):
    """Three unlike kernels in turn, over the same memory."""
    return [
        synthetic.streaming(blocks=2, trips=2, name="short", **fields),
        synthetic.streaming(blocks=2, trips=6, work=("FFMA", "MUFU.RCP"), name="long", **fields),
        synthetic.streaming(blocks=4, trips=3, work=("IMAD",) * 5, name="wide", **fields),
    ] * rounds


def contract_kernel():
    """In opcodes that every simulator knows. It reads 2 blocks × 64 threads × 3 trips × 4 bytes."""
    return synthetic.streaming(blocks=2, threads=64, trips=3, binary_version=70)


def touching(lines, read=15, written=0, filled=None):
    lines = np.array(lines, np.uint64)
    bits = (
        np.full(len(lines), value, np.uint8)
        for value in (read, written, written if filled is None else filled)
    )
    return Footprint.from_lines(lines, *bits)


def rows(footprint):
    """Each line, with its read, written and filled sectors."""
    return list(zip(*(column.tolist() for column in (*footprint.lines(), footprint.filled())), strict=True))


def stand_in_cycles(trace):
    return 10 * trace.read_text().count("\n")


def cycles_of(path):
    results = Results.load(path)
    return dict(zip(results.launches.tolist(), results.counters["cycles"].tolist(), strict=True))


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@dataclass
class StandIn:
    home: Path

    def __post_init__(self):
        source = Path(__file__).with_name("stand_in.py").read_text()
        self.binary = write_script(self.home / "accel-sim.out", f"#!{sys.executable} -IS\n{source}")
        self.config = self.home / "gpgpusim.config"
        self.config.write_text(CONFIG)
        self.options = {"binary": self.binary, "configs": [self.config], "jobs": 1}
        self.arguments = ["--binary", self.binary, "--config", self.config, "--jobs", 1]
        self.behave()

    def behave(self, failures=None, cycles=None, status=0):
        (self.home / "behaviour.json").write_text(
            json.dumps({"failures": failures or {}, "cycles": cycles or {}, "status": status})
        )
        (self.home / "calls").write_text("")

    @property
    def simulated(self):
        """The launches that it was given since `behave`, in order."""
        return [launch for process in self.processes for launch in process]

    @property
    def processes(self):
        """The same launches, in a list for each time that it was started."""
        calls = (self.home / "calls").read_text().splitlines()
        return [list(map(int, re.findall(r"sample-(\d+)", call))) for call in calls]
