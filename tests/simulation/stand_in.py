"""A program that takes Accel-Sim's place, with Accel-Sim's ways of failing.

It reads `behaviour.json` beside itself, and appends each run's list to `calls`. Launch N takes `cycles[N]`,
or 10 cycles for each line of its trace, times 30 / the config's SM count, plus the launch latency.
A primer takes 13 cycles and the latency.
It aborts on the launches that the config lists under `-abort_on`, and knows no option that ends in `_typo`.
`-read_misses` sets the L2 read misses that it reports for each launch.
With `-release 2.0` it takes Hopper's code too, and stops where that release's source does.
With `-release 1.2.0` it lacks an option of that release's own Turing config.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

HOME = Path(sys.argv[0]).parent
PRIMER_CYCLES = 13
EXIT_LINE = "GPGPU-Sim: *** exit detected ***"


def fail(how):
    sys.stdout.flush()
    if how == "abort":
        print("accel-sim.out: shader.cc:1: Assertion `active.any()' failed.", file=sys.stderr, flush=True)
        os._exit(134)
    if how == "hang":
        (HOME / "hanging").write_text(str(os.getpid()))
        time.sleep(60)
    if how == "deadlock":
        print("GPGPU-Sim uArch: ERROR ** deadlock detected: last writeback core 0 @ gpu_sim_cycle 9")
    if how == "max-cycles":
        print("kernel_name = k\ngpu_sim_cycle = 9")
        print(f"GPGPU-Sim: ** break due to reaching the maximum cycles (or instructions) **\n{EXIT_LINE}")
    sys.exit(0)


def check_as_release_2(text):
    if any(int(barrier) >= 16 for barrier in re.findall(r" 0 BAR\S* 0 0 (\d+)", text)):
        print('Assertion `bar_id < 16 && "Named barrier id is 0~15"\' failed.', file=sys.stderr, flush=True)
        os._exit(134)
    if re.search(r" SYNCS(?!.* Val )", text):
        print("Error: SYNCS instruction SYNCS.EXCH.64 require register value tracing at PC: 0x10")
        sys.exit(1)


def main():
    behaviour = json.loads((HOME / "behaviour.json").read_text())
    kernel_list = Path(sys.argv[sys.argv.index("-trace") + 1])
    options = dict(re.findall(r"-(\S+) (\S+)", Path(sys.argv[sys.argv.index("-config") + 1]).read_text()))
    options |= dict(re.findall(r"-(gpgpu\S+) (\S+)", " ".join(sys.argv[5:])))
    names = [line for line in kernel_list.read_text().split() if line.startswith("kernel")]
    with (HOME / "calls").open("a") as calls:
        print(*names, file=calls)
    if unknown := next((option for option in options if option.endswith("_typo")), None):
        sys.exit(f"GPGPU-Sim ** ERROR: Unknown Option: '-{unknown}' ")
    if options.get("release") == "1.2.0" and "gpgpu_shmem_option" in options:
        sys.exit("GPGPU-Sim ** ERROR: Unknown Option: '-gpgpu_shmem_option' ")
    print("Accel-Sim [build stand-in]")
    print(f"-gpgpu_kernel_launch_latency {options.get('gpgpu_kernel_launch_latency', 0)}")
    for count, name in enumerate(names, 1):
        print(f"Processing kernel {kernel_list.parent}/{name}")
        text, launch = (kernel_list.parent / name).read_text(), re.search(r"\d+", name)[0]
        if options.get("release") == "2.0":
            check_as_release_2(text)
        elif (version := re.search(r"binary version = (\d+)", text)[1]) not in ("70", "75", "80", "86"):
            print(f"unsupported binary version: {version}")
            sys.exit(0)
        if "sample" in name and launch in behaviour["failures"]:
            fail(behaviour["failures"][launch])
        if "sample" in name and launch in options.get("abort_on", "").split(","):
            fail("abort")
        cycles = (
            behaviour["cycles"].get(launch, 10 * text.count("\n")) * 30 // int(options["gpgpu_n_clusters"])
        )
        cycles = PRIMER_CYCLES if "primer" in name else cycles
        kernel = re.search(r"kernel name = (.*)", text)[1]
        cycles += int(options.get("gpgpu_kernel_launch_latency", 0))
        print(f"kernel_name = {kernel}\ngpu_sim_cycle = {cycles}")
        if misses := options.get("read_misses"):
            print(f"L2_cache_stats_breakdown[GLOBAL_ACC_R][MISS] = {int(misses) * count}")
        print(f"gpu_sim_insn = 64\ngpu_stall_dramfull = {7 * count}")
    print(EXIT_LINE)
    sys.exit(behaviour["status"])


if __name__ == "__main__":
    main()
