"""From a plan and its samples' results to the whole workload's figures."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from gcl_sampler import plans
from gcl_sampler.plans import Estimate, Plan, PlanDirectory
from gcl_sampler.plans.provenance import Provenance, load_provenance, read_record
from gcl_sampler.plans.ratios import estimate_ratios
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.workflows.measurements import Measurements, load_measurements


@dataclass(frozen=True)
class Estimates:
    """`speedup` is the estimated cycles over those simulated. `notes` are caveats on the figures.

    Results from elsewhere do not say what their primers took, and `counts_primers` is then False.
    """

    metrics: dict[str, Estimate]
    speedup: float
    notes: tuple[str, ...] = ()
    simulated_cycles: float = field(kw_only=True)
    counts_primers: bool = field(kw_only=True)
    provenance: Provenance | None = field(kw_only=True, repr=False, compare=False)
    plan: Plan = field(kw_only=True, repr=False, compare=False)  # with the samples that have results
    measurements: Measurements = field(kw_only=True, repr=False, compare=False)  # of those samples

    def __getitem__(self, metric: str) -> Estimate:
        return self.metrics[metric]

    def as_json(self) -> dict[str, object]:
        record = self.provenance
        document: dict[str, object] = {name: asdict(value) for name, value in self.metrics.items()}
        about = {
            "speedup": self.speedup,
            "speedup_counts_primers": self.counts_primers,
            "simulated_cycles": self.simulated_cycles if self.measurements.unit == CYCLES else None,
            "simulator": record and record.simulator,
            "gpu": record and record.gpu_name,
            "question": record and record.as_json(),
        }
        # A column of the user's own keeps its name.
        document |= {key: value for key, value in about.items() if key not in document}
        return document | {"notes": list(self.notes)} if self.notes else document


@one_library_thread()
def estimate(plan: Path | str, results: Path | str | None = None) -> Estimates:
    """Estimate from PLAN/results.csv, or from any results file, Accel-Sim log or hardware profile."""
    directory, loaded = PlanDirectory.open(plan)
    path = directory.results_path() if results is None else Path(results)
    if results is None and not path.exists():
        raise _no_results(directory)

    notes = []
    if record := load_provenance(path, loaded.traces_digest):
        notes = record.notes + _check_samples(record, loaded, path)
        loaded = record.covered(loaded)
    measurements = load_measurements(
        path, loaded.launch_count, lambda: directory.table(loaded), loaded.launches
    )
    notes += [*loaded.notes, *measurements.notes]
    errors, margins = (record.shrink_errors, record.margins) if record else ({}, {})
    metrics = plans.estimate(loaded, measurements.results, errors, margins=margins)
    metrics |= estimate_ratios(metrics, record.ratios if record else ())

    if record:
        simulated, counts_primers = record.simulated_cycles(loaded.launches), record.counts_primers
    else:
        primers = measurements.results.primer_cycles
        simulated = float(measurements.results.take(loaded.launches)[CYCLES].sum()) + (primers or 0)
        counts_primers = primers is not None
    speedup = metrics[CYCLES].estimate / simulated if simulated else 1.0
    if measurements.unit != CYCLES:
        metrics = {measurements.unit: metrics[CYCLES]}
        notes.append("The profile counts no cycles, so the estimate is of time.")
    return Estimates(
        metrics,
        speedup,
        tuple(notes),
        simulated_cycles=simulated,
        counts_primers=counts_primers,
        provenance=record,
        plan=loaded,
        measurements=measurements,
    )


def _no_results(directory: PlanDirectory) -> InputError:
    cause, hint = "does not exist.", "Run `gcl-sampler simulate` first, or give --results FILE."
    if (record := read_record(directory.results_path())) and not record.cycles:
        cause = f"does not exist: no sample worked in the last simulation ({record.setup})."
        hint = f"Its logs are under {directory.logs_path()}."
    if directory.earlier_path.is_dir():
        hint += f" Each directory in {directory.earlier_path} is a plan with earlier results."
    return InputError(cause, directory.results_path(), hint=hint)


def _check_samples(record: Provenance, plan: Plan, path: Path) -> list[str]:
    """Refuse another plan's results unless they have every sample of this one, and return any note."""
    if record.is_for(plan):
        return []
    if missing := set(plan.launches) - record.cycles.keys():
        cause = f"was simulated for another plan of these traces, and lacks launch {min(missing):,}."
        raise InputError(cause, path, hint="Give the plan that it belongs to, or simulate this one.")
    return [
        f"Note: {path.name} was simulated for another plan of these traces, but has every sample of this one."
    ]
