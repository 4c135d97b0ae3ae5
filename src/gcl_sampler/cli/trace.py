import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.support.console import notice, print_json
from gcl_sampler.support.errors import InputError

DEFAULT_EMULATED_GPU = "turing"


def command(
    program: Annotated[
        list[str],
        typer.Argument(
            metavar="-- PROGRAM [ARGUMENT]...",
            help="The command to trace. With --emulate it may also be a .cu file or a Python driver.",
        ),
    ],
    output: Annotated[Path, options.output_option("DIR", "A new or empty directory.")],
    plan: Annotated[
        Path | None,
        typer.Option("--plan", metavar="PLAN", help="Second pass: record this plan's samples, whole."),
    ] = None,
    emulate: Annotated[
        bool, typer.Option("--emulate", help="Run the kernels on the CPU, so that no GPU is needed.")
    ] = False,
    gpu: Annotated[
        str | None,
        typer.Option(
            "--gpu",
            metavar="PRESET|CONFIG",
            help="The GPU that you will simulate. Default: the plan's, else this machine's, "
            f"or {DEFAULT_EMULATED_GPU} with --emulate.",
        ),
    ] = None,
    whole: Annotated[
        bool | None,
        typer.Option(
            "--whole/--one-sm",
            help="How much of each launch to record. Default: one SM's share, or all with --emulate.",
            show_default=False,
        ),
    ] = None,
    sm: Annotated[
        int | None,
        typer.Option(
            "--sm",
            min=0,
            metavar="ID",
            help="Record the blocks that run on this SM, instead of every Nth block for N SMs.",
        ),
    ] = None,
    launches: Annotated[
        str | None, typer.Option("--launches", metavar="FIRST-LAST", help="Record only these launches.")
    ] = None,
    profiler_range: Annotated[
        bool,
        typer.Option("--profiler-range", help="Record only between cudaProfilerStart and cudaProfilerStop."),
    ] = False,
    skip_kernel: Annotated[
        list[str] | None,
        typer.Option(
            "--skip-kernel",
            metavar="REGEX",
            help="Run but do not trace the kernels whose mangled or demangled name contains a match. "
            "No estimate includes them. Repeat for more.",
        ),
    ] = None,
    instrument_all: Annotated[
        bool,
        typer.Option(
            "--instrument-all",
            help="On a GPU, also record CALL.REL.NOINC and WARPSYNC.COLLECTIVE regions, which may crash.",
        ),
    ] = False,
    json: options.Json = False,
) -> None:
    """Record a CUDA program's traces, on a GPU or on the emulator.

    On a GPU this takes two passes. The first records one SM's share of every launch, for `sample`. The
    second, with --plan, records only the samples, for `simulate`.
    """
    from gcl_sampler.gpu import resolve_gpu
    from gcl_sampler.plans.plan import Plan
    from gcl_sampler.tracing.emulated import Emulation, generation_of
    from gcl_sampler.tracing.hardware import GpuTracer, find_hardware
    from gcl_sampler.tracing.settings import TraceScope, parse_range
    from gcl_sampler.workflows.trace import first_pass, second_pass

    if plan and (whole is not None or sm is not None or launches is not None or profiler_range):
        raise InputError(
            "--plan decides what is recorded: drop --whole, --one-sm, --sm, --launches and --profiler-range."
        )
    if plan and skip_kernel:
        raise InputError("--plan leaves out the same kernels as the first pass did: drop --skip-kernel.")
    if whole and sm is not None:
        raise InputError("--sm records one SM and --whole records all: give one of them.")
    target = resolve_gpu(gpu) if gpu else None

    def hardware() -> GpuTracer:
        return replace(find_hardware(program[0]), instruments_all=instrument_all)

    if plan:
        loaded = Plan.load(plan)
        machine = Emulation(target or generation_of(loaded)) if emulate else hardware()
        traced = second_pass(program, output, machine, loaded, target.l2_bytes if target else None, not json)
        next_step = ["simulate", plan, "--traces", output, "--simulator", "accel-sim"]
    else:
        if whole is None:
            whole = emulate and sm is None
        first, last = parse_range("1-" if launches is None else launches)
        scope = TraceScope(whole, sm, first, last, profiler_range, tuple(dict.fromkeys(skip_kernel or ())))
        machine = Emulation(target or resolve_gpu(DEFAULT_EMULATED_GPU)) if emulate else hardware()
        traced = first_pass(program, output, machine, scope, target.sm_count if target else None, not json)
        next_step = ["sample", output, "-o", "PLAN", *(["--gpu", gpu] if gpu else [])]

    if json:
        print_json({"output": str(output), "launches": traced.launches, "bytes": traced.bytes})
    else:
        notice(f"Traced {traced.launches:,} launches into {output} ({traced.bytes / 1e6:,.2f} MB).")
        notice(f"Next: {shlex.join(['gcl-sampler', *map(str, next_step)])}")
