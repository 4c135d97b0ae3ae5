"""From one launch, or its profile, to a directory with a shortened trace and a CUDA proxy."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from gcl_sampler.gpu import Gpu, resolve_gpu
from gcl_sampler.proxy.cuda import DRIVER_NAME, SOURCE_NAME, synthesise, write_sources
from gcl_sampler.proxy.flow import read_flow
from gcl_sampler.proxy.profile import LaunchProfile
from gcl_sampler.proxy.profiling import profile_launch
from gcl_sampler.proxy.shortening import PRIMER_FILE, TRACE_FILE, Shortening, write_trace_directory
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
# A factor below this share of the one expected gets a note.
_NOTABLE_SHORTFALL = 0.85
_OUTPUTS = {
    *(SUMMARY_NAME, PROFILE_NAME, TRACE_DIRECTORY, SOURCE_NAME, DRIVER_NAME),
    *(f"{TRACE_DIRECTORY}/{name}" for name in (KERNEL_LIST, TRACE_FILE, PRIMER_FILE)),
}
_is_summary = document_with("format_version", "warp_instructions", "trace", "cuda")


@dataclass(frozen=True)
class ProxyForm:
    """The shortened trace or the CUDA kernel, whose `warp_instructions` are only predicted.

    Multiply its counters by `factor` to estimate the original's. For cycles, a trace's `cycles_factor` is
    better, because it allows for filling and draining the GPU.
    """

    path: Path
    factor: float
    warp_instructions: int
    cycles_factor: float | None = None

    def as_json(self) -> dict[str, object]:
        fields = asdict(self) | {"path": self.path.name}
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Proxy:
    """What `proxy` wrote. `trace` is None if it was given a profile. `driver` runs `cuda` on the emulator."""

    warp_instructions: int
    profile: Path
    trace: ProxyForm | None
    cuda: ProxyForm
    driver: Path
    notes: tuple[str, ...]

    def as_json(self) -> dict[str, object]:
        """The contents of proxy.json, whose paths are relative to its directory."""
        return {
            "format_version": SUMMARY_VERSION,
            "warp_instructions": self.warp_instructions,
            "trace": self.trace and self.trace.as_json(),
            "cuda": self.cuda.as_json(),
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
    """Write stand-ins for a launch that are `factor` times shorter, if its grid and loops allow.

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
            profile, trace, short = given, None, None
        else:
            flow = read_flow(given, target)
            profile = profile_launch(given, flow)
            short = write_trace_directory(given, flow, factor, directory / TRACE_DIRECTORY)
            trace = ProxyForm(
                output / TRACE_DIRECTORY, short.factor, short.warp_instructions, short.cycles_factor
            )
        profile.save(directory / PROFILE_NAME)
        synthesis = synthesise(profile, 1 if trace and trace.factor == 1 else factor)
        write_sources(synthesis, directory)
        cuda = ProxyForm(output / SOURCE_NAME, synthesis.scale, synthesis.warp_instructions)
        notes = _notes(short, cuda.factor, factor)
        if (directory / TRACE_DIRECTORY / PRIMER_FILE).exists():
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


def _notes(short: Shortening | None, cuda_factor: float, wanted: float) -> tuple[str, ...]:
    reached = short.factor if short else cuda_factor
    if short and short.has_handovers:
        return (
            "the launch is left alone, at its full length: its warps signal to each other (SYNCS, BAR.ARV).",
        )
    if reached == 1:
        return ("the launch is left alone, at its full length: it has no loop or grid long enough to cut.",)
    notes = []
    if reached < wanted:
        notes.append(f"the launch can be shortened only {reached:.1f} times, not {wanted:g}.")
    if cuda_factor < _NOTABLE_SHORTFALL * min(reached, wanted):
        notes.append(
            f"the CUDA proxy is only {cuda_factor:.1f} times shorter: its grid and loops allow no more."
        )
    if short and short.cycles_factor < _NOTABLE_SHORTFALL * short.factor:
        notes.append(
            f"the shortened trace takes only about {short.cycles:,.0f} cycles, so filling and draining "
            f"the GPU weigh too much and its IPC is too low. Multiply its cycles by {short.cycles_factor:g}."
        )
    return tuple(notes)
