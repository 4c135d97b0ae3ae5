"""From a plan and its samples' results to the whole workload's figures."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from gcl_sampler import plans
from gcl_sampler.plans import Estimate, LaunchTable, Plan
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.provenance import load_provenance, results_path
from gcl_sampler.support.errors import InputError
from gcl_sampler.workflows.measurements import Measurements, load_measurements


@dataclass(frozen=True)
class Estimates:
    """`speedup` is the estimated cycles over those simulated. `notes` are caveats on the figures."""

    metrics: dict[str, Estimate]
    speedup: float
    notes: tuple[str, ...] = ()
    measurements: Measurements = field(kw_only=True, repr=False, compare=False)  # of the samples

    def __getitem__(self, metric: str) -> Estimate:
        return self.metrics[metric]

    def as_json(self) -> dict[str, object]:
        document: dict[str, object] = {name: asdict(value) for name, value in self.metrics.items()}
        return document | {"notes": list(self.notes)} if self.notes else document


def estimate(plan: Path | str, results: Path | str | None = None) -> Estimates:
    """Estimate from PLAN/results.csv, or from any results file, Accel-Sim log or hardware profile."""
    loaded = Plan.load(plan)
    directory = Path(plan).parent if Path(plan).is_file() else Path(plan)
    path = results_path(directory) if results is None else Path(results)
    if results is None and not path.exists():
        raise InputError(
            "does not exist.", path, hint="Run `gcl-sampler simulate` first, or give --results FILE."
        )

    notes, result_errors, shrunk_cycles = [], {}, {}
    if provenance := load_provenance(path):
        if provenance.traces_digest != loaded.traces_digest:
            raise InputError(
                "comes from other traces than the plan's.", path, hint="Run `gcl-sampler simulate` again."
            )
        loaded, notes = provenance.covered(loaded), provenance.notes
        result_errors, shrunk_cycles = provenance.shrink_errors, provenance.shrunk_cycles
    if loaded.skipped:
        notes.append(
            f"{len(loaded.skipped):,} of {loaded.launch_count:,} launches were damaged, and are left out."
        )

    measurements = load_measurements(
        path, loaded.launch_count, lambda: LaunchTable.load(directory), loaded.launches
    )
    metrics = plans.estimate(loaded, measurements.results, result_errors)
    cycles = zip(loaded.launches, measurements.results.take(loaded.launches)[CYCLES].tolist(), strict=True)
    simulated = sum(shrunk_cycles.get(launch, whole) for launch, whole in cycles)
    speedup = metrics[CYCLES].estimate / simulated if simulated else 1.0
    if measurements.unit != CYCLES:
        metrics = {measurements.unit: metrics[CYCLES]}
        notes.append("The profile counts no cycles, so the estimate is of time.")
    return Estimates(metrics, speedup, tuple(notes), measurements=measurements)
