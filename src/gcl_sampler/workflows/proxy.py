"""From one launch, or its profile, to a directory with its miniatures."""

import json
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.gpu import Gpu, resolve_gpu
from gcl_sampler.proxy.cuda import DRIVER_NAME, SOURCE_NAME, synthesise, write_sources
from gcl_sampler.proxy.flow import read_flow
from gcl_sampler.proxy.profile import LaunchProfile, LoopNest
from gcl_sampler.proxy.profiling import profile_launch
from gcl_sampler.proxy.shortening import (
    MIN_WARP_LENGTH,
    PRIMER_NAME,
    TRACE_NAME,
    has_handovers,
    worthwhile_cut,
    write_trace_directory,
)
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_directory
from gcl_sampler.support.outputs import document_with, output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import Launch, open_workload
from gcl_sampler.traces.kernel_list import KERNEL_LIST

SUMMARY_VERSION = 1
SUMMARY_NAME = "proxy.json"
PROFILE_NAME = "profile.json"
TRACE_DIRECTORY = "trace"
MAX_FACTOR = 1e6
_OUTPUTS = {
    *(SUMMARY_NAME, PROFILE_NAME, TRACE_DIRECTORY, SOURCE_NAME, DRIVER_NAME),
    *(f"{TRACE_DIRECTORY}/{name}" for name in (KERNEL_LIST, TRACE_NAME, PRIMER_NAME)),
}
_is_summary = document_with("format_version", "warp_instructions", "trace", "cuda")


@dataclass(frozen=True)
class Miniature:
    """`factor` × its cycles or counters estimates the original's. The CUDA proxy's length is predicted."""

    path: Path
    factor: float
    warp_instructions: int


@dataclass(frozen=True)
class Proxy:
    """`trace` is None for a proxy made from a profile. `driver` runs `cuda` on the emulator."""

    warp_instructions: int
    profile: Path
    trace: Miniature | None
    cuda: Miniature
    driver: Path
    notes: tuple[str, ...]

    def as_json(self) -> dict[str, object]:
        """Paths are relative to the directory."""
        forms = {
            name: form
            and {"path": form.path.name, "factor": form.factor, "warp_instructions": form.warp_instructions}
            for name, form in (("trace", self.trace), ("cuda", self.cuda))
        }
        return {
            "format_version": SUMMARY_VERSION,
            "warp_instructions": self.warp_instructions,
            **forms,
            "notes": list(self.notes),
        }


@one_library_thread()
def proxy(
    traces: Path | str,
    output: Path | str,
    *,
    launch: int | None = None,
    factor: float = defaults.PROXY_FACTOR,
    gpu: Gpu | Path | str | None = None,
) -> Proxy:
    """Write miniatures of a launch, `factor` times shorter if its loops allow.

    `traces` may also be a profile.json, which gives the CUDA proxy alone.
    """
    source, output = Path(traces), output_path(output)
    if not 2 <= factor <= MAX_FACTOR:
        raise InputError(f"the factor is {factor:g}, outside the limits of 2 to {MAX_FACTOR:,.0f}.")
    from_profile = source.suffix.lower() == ".json" and not source.is_dir()
    if from_profile and (launch is not None or gpu is not None):
        raise InputError("is a profile, which already fixes the launch and the GPU.", source)
    given = LaunchProfile.load(source) if from_profile else _choose_launch(source, launch)
    target = gpu if gpu is None or isinstance(gpu, Gpu) else resolve_gpu(gpu)
    _check_output(output, source)

    with atomic_directory(output) as directory:
        if isinstance(given, LaunchProfile):
            profile, trace, signals = given, None, False
        else:
            flow = read_flow(given, target)
            profile, signals = profile_launch(given, flow), has_handovers(flow)
            short = write_trace_directory(
                given, flow, worthwhile_cut(flow, factor), directory / TRACE_DIRECTORY
            )
            trace = Miniature(output / TRACE_DIRECTORY, short.factor, short.warp_instructions)
        profile.save(directory / PROFILE_NAME)
        synthesis = synthesise(profile, 1 if trace and trace.factor == 1 else factor)
        write_sources(synthesis, directory)
        cuda = Miniature(output / SOURCE_NAME, synthesis.scale, synthesis.warp_instructions)
        notes = _notes(profile, trace or cuda, factor, signals)
        if (directory / TRACE_DIRECTORY / PRIMER_NAME).exists():
            notes += ("the shortened trace is its list's second launch; the first only fills L2.",)
        made = Proxy(
            profile.warp_instructions, output / PROFILE_NAME, trace, cuda, output / DRIVER_NAME, notes
        )
        (directory / SUMMARY_NAME).write_text(json.dumps(made.as_json(), indent=1) + "\n")
    return made


def _choose_launch(traces: Path, number: int | None) -> Launch:
    workload = open_workload(traces)
    if number is None and len(workload) > 1:
        hint = "Choose one with --launch N; `gcl-sampler inspect` lists them."
        raise InputError(f"has {len(workload):,} launches.", traces, hint=hint)
    return workload.launch(1 if number is None else number)


def _check_output(output: Path, source: Path) -> None:
    """The directory is replaced whole, so it must hold nothing but an earlier proxy."""
    if not output.exists():
        return
    hint = "Give a new or empty directory."
    if not output.is_dir():
        raise InputError("is a file, but a proxy is a directory.", output, hint=hint)
    if source.resolve().is_relative_to(output.resolve()):
        raise InputError("holds the input, which would be replaced.", output, hint=hint)
    names = {
        path.relative_to(output).as_posix()
        for pattern in ("*", f"{TRACE_DIRECTORY}/*")
        for path in output.glob(pattern)
    }
    if others := names - _OUTPUTS if _is_summary(output / SUMMARY_NAME) else names:
        raise InputError(
            f"holds other files than an earlier proxy's, such as {min(others)}.", output, hint=hint
        )


def _notes(profile: LaunchProfile, made: Miniature, wanted: float, signals: bool) -> tuple[str, ...]:
    if signals:
        return (
            "the launch is left alone, at its full length: its warps signal to each other (SYNCS, BAR.ARV).",
        )
    if made.factor == 1:
        looping = any(isinstance(region, LoopNest) for region in profile.body)
        reason = "its loops are too short to cut" if looping else "it has no loop to cut"
        return (f"the launch is left alone, at its full length: {reason}.",)
    notes = []
    if made.factor < wanted:
        notes.append(f"the launch's loops can shorten it only {made.factor:.1f} times, not {wanted:g}.")
    if (length := made.warp_instructions / profile.warps) < MIN_WARP_LENGTH:
        notes.append(
            f"a warp keeps only {length:,.0f} instructions, so filling and draining the GPU weigh too much, "
            "and the scaled-back cycles may be far too high."
        )
    return tuple(notes)
