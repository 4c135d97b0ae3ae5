"""A plan: the launches to simulate, and their weights."""

import json
import math
import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gcl_sampler.gpu import Gpu
from gcl_sampler.plans.question import config_label
from gcl_sampler.support.documents import read_document, validated
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, text_digest
from gcl_sampler.traces.kernel_list import LEFT_OUT_CAUSE

PLAN_FILE = "plan.json"
# Version 2 adds plans from a profile, and version 3 the `outlook` and `shrink_error`. A plan takes the lowest
# version that holds it, so that earlier releases open as many as they can.
FIRST_PLAN_VERSION = 1
PROFILE_PLAN_VERSION = 2
PLAN_VERSION = 3
MAX_PLAN_BYTES = 1 << 30
NO_CLUSTER = -1

# The bounds keep every sum and square of an estimate finite.
_Amount = Annotated[float, Field(ge=0, le=1e30)]
_Positive = Annotated[float, Field(ge=1e-9, le=1e30)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Sample(_Record):
    """`weight` is the number of launches that the sample stands for, times any scaling for size.

    `spread` is the relative standard error expected of weight × cycles, or None for a method without
    intervals. `neighbour` is the most similar other sample. The two should miss their predicted cycles
    and counts alike, to within the relative `neighbour_gap`; where they do not, the interval widens.
    With `allows_fixed_cost`, from version 3, cycles that every sample takes alike do not widen it.
    """

    launch: Annotated[int, Field(ge=1)]
    weight: _Amount
    cluster: Annotated[int, Field(ge=0)]
    context: str | None = None
    kernel_id: int
    digest: str
    predicted_cycles: _Positive
    predicted_counts: dict[str, _Amount] = Field(default_factory=dict)
    spread: _Amount | None = None
    neighbour: int | None = None
    neighbour_gap: _Positive | None = None
    allows_fixed_cost: bool = False


class Skipped(_Record):
    launch: int
    cause: str


class Hardware(_Record):
    """A GPU as users choose it: config files on top of a preset, or on their own."""

    preset: Gpu | None
    configs: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return " + ".join([*([self.preset.name] if self.preset else []), *map(config_label, self.configs)])


class ProfileOrigin(_Record):
    """How a plan was made from a profile. `unit` is the metric that its predicted cycles really are."""

    tool: str
    unit: str
    gpu_chosen: bool  # if not, the plan's GPU only holds a place
    caveats: tuple[str, ...] = ()

    @property
    def notes(self) -> list[str]:
        return [
            f"The plan was made from a profile ({self.tool}), so it knows only the GPU that was measured. "
            "Launches that took equally long there may differ on another GPU; the interval allows for the "
            "usual amount of that, but not for a new bottleneck. "
            "Counters other than cycles have no interval.",
            *self.caveats,
        ]


class Outlook(_Record):
    """What the planner expects before anything is simulated. Cycles are predicted ones.

    `cycles` is the cost of the samples, with their primers and after any shortening, and `full_cycles` that
    of simulating every launch whole. `sampling_error` is the 95% half-width, in percent of the total cycles,
    that comes from leaving launches out. `budget_cycles` is the cap on the cost, if the plan was given one.
    """

    cycles: _Positive
    full_cycles: _Positive
    sampling_error: _Amount
    budget_cycles: _Amount | None = None


class Plan(_Record):
    """`clusters` gives each launch's cluster in order, and NO_CLUSTER for a skipped launch.

    `count_errors` holds, for counters that the traces predict, how far the weighted samples miss the
    predicted total. `predicted_speedup` comes from predicted cycles, not from a simulation. `hardware` says
    how to simulate `gpu` where config files made it. `unfinished` says why the traces end before the program.

    `shrink_error` is the 95% half-width, in percent of the total cycles, that shortening long samples may
    add. It is 0 where samples must stay whole, and None in plans that made no room for it. It and the
    sampling error add in quadrature. Weights always mean whole launches.

    A plan from a profile has `profile`, and its `traces` and `traces_digest` are the profile's. `lead_in` is
    how many launches before each sample the tracer's settings name too.
    """

    format_version: int = FIRST_PLAN_VERSION
    method: str
    seed: int
    target_error: float
    gpu: Gpu
    hardware: Hardware | None = None
    traces: Path
    traces_digest: str
    encoder_digest: str
    launch_count: int
    predicted_speedup: float
    samples: tuple[Sample, ...]
    count_errors: dict[str, _Amount] = Field(default_factory=dict)
    skipped: tuple[Skipped, ...] = ()
    unfinished: str | None = None
    profile: ProfileOrigin | None = None
    lead_in: Annotated[int, Field(ge=0)] = 0
    outlook: Outlook | None = None
    shrink_error: _Amount | None = None
    clusters: tuple[int, ...]

    @model_validator(mode="after")
    def _accounts_for_its_launches(self) -> Self:
        if len(self.clusters) != self.launch_count:
            raise ValueError(f"it has {self.launch_count} launches but clusters for {len(self.clusters)}")
        if not self.samples or len(set(self.launches)) < len(self.samples):
            raise ValueError("it needs at least one sample, and no launch twice")
        for sample in self.samples:
            if sample.launch > self.launch_count or self.clusters[sample.launch - 1] != sample.cluster:
                raise ValueError(f"sample {sample.launch} is not a launch of cluster {sample.cluster}")
        if bare := set(self.clusters) - {sample.cluster for sample in self.samples} - {NO_CLUSTER}:
            raise ValueError(f"cluster {min(bare)} has no sample")
        outside = {launch for launch, cluster in enumerate(self.clusters, 1) if cluster == NO_CLUSTER}
        if unexplained := outside ^ {one.launch for one in self.skipped}:
            raise ValueError(f"launch {min(unexplained)} must be either in a cluster or skipped")
        return self

    @property
    def launches(self) -> list[int]:
        """The launches to simulate."""
        return [sample.launch for sample in self.samples]

    @property
    def cluster_count(self) -> int:
        return max(self.clusters) + 1

    @property
    def takes_every_launch(self) -> bool:
        return len(self.samples) == self.launch_count - len(self.skipped)

    @property
    def expected_error(self) -> float | None:
        """The expected 95% half-width of the cycles in percent, from sampling and shortening together."""
        return math.hypot(self.outlook.sampling_error, self.shrink_error or 0) if self.outlook else None

    @property
    def sampling_target(self) -> float:
        """The part of the target error, in percent, that shortening leaves for sampling."""
        return math.sqrt(max(self.target_error**2 - (self.shrink_error or 0) ** 2, 0))

    @property
    def gpu_name(self) -> str:
        """The GPU's name for reports, with config files named without their directories."""
        if self.profile and not self.profile.gpu_chosen:
            return "the traced GPU"
        return self.hardware.label if self.hardware else config_label(self.gpu.name)

    @property
    def samples_digest(self) -> str:
        return text_digest(*(f"{sample.launch} {sample.weight!r}" for sample in self.samples))

    @property
    def notes(self) -> list[str]:
        """Caveats on every total that is estimated from the plan."""
        notes = self.profile.notes if self.profile else []
        if self.outlook and self.outlook.cycles > (self.outlook.budget_cycles or math.inf):
            share = self.outlook.cycles / self.outlook.full_cycles
            notes.append(f"The samples cost more than the budget: {100 * share:.3g}% of the full run.")
        if self.unfinished:
            notes.append(
                f"Tracing did not finish, so totals cover only the {self.launch_count:,} recorded launches."
            )
        unwanted = sum(one.cause.endswith(LEFT_OUT_CAUSE) for one in self.skipped)
        counts = {"damaged": len(self.skipped) - unwanted, "not traced (--skip-kernel)": unwanted}
        notes += [
            f"{count:,} of {self.launch_count:,} launches were {reason}, and are left out."
            for reason, count in counts.items()
            if count
        ]
        return notes

    def require_traces(self, purpose: str) -> None:
        """Refuse a plan from a profile. `purpose` completes "which … needs"."""
        if self.profile:
            raise InputError(f"is a profile, so its plan has no traces, which {purpose} needs.", self.traces)

    def with_samples_of(self, revised: "Plan") -> "Plan":
        """The plan with another choice of samples from the same table."""
        choice = ("samples", "clusters", "count_errors", "predicted_speedup", "outlook")
        return self.model_copy(update={name: getattr(revised, name) for name in choice})

    def save(self, directory: Path | str) -> None:
        directory = Path(directory)
        # pydantic's own JSON refuses a path that is not UTF-8.
        unused = {name for name in ("profile", "lead_in") if not getattr(self, name)}
        unused |= {name for name in ("outlook", "shrink_error") if getattr(self, name) is None}
        document = self.model_dump(exclude=unused) | {"traces": str(self.traces)}
        # A plan that moves together with its traces still finds them.
        document["traces_from_plan"] = os.path.relpath(self.traces.resolve(), directory.resolve())
        lines = []
        for key, value in document.items():
            if key in ("samples", "skipped") and value:
                lines.append(f' "{key}": [\n' + ",\n".join(f"  {json.dumps(row)}" for row in value) + "\n ]")
            else:
                lines.append(f' "{key}": {json.dumps(value)}')
        with atomic_write(directory / PLAN_FILE) as file:
            file.write("{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def load(cls, path: Path | str) -> "Plan":
        """Read a plan's directory, or its plan.json."""
        path = Path(path)
        path = path if path.is_file() else path / PLAN_FILE
        if not path.exists():
            raise InputError(
                "does not exist.", path, hint="`gcl-sampler sample TRACES -o PLAN` makes a plan."
            )
        document = read_document(path, "a plan", PLAN_VERSION, MAX_PLAN_BYTES)
        plan = validated(cls, document, "a valid plan", path)
        moved = path.parent.resolve() / str(document.get("traces_from_plan", plan.traces))
        if not plan.traces.exists() and moved.exists():
            return plan.model_copy(update={"traces": moved.resolve()})
        return plan
