"""Turn the log of a run that someone made by hand into a results file."""

from collections.abc import Sequence
from pathlib import Path

from gcl_sampler.plans import Results
from gcl_sampler.plans.provenance import load_provenance
from gcl_sampler.simulation.accel_sim.results import results_from_log
from gcl_sampler.support.outputs import check_output, table_starting_with
from gcl_sampler.traces import open_workload

# Every log has these counters, while a table made elsewhere often has only the first two columns.
_is_results_table = table_starting_with("launch", "cycles", "thread_instructions")


def import_log(log: Path, output: Path, traces: Path | None = None, counters: Sequence[str] = ()) -> Results:
    """Write each launch's own counters to `output`. With `traces`, the log must be of a run of them."""
    check_output(output, _is_imported_log, [log, traces])
    if traces is None:
        results = results_from_log(log, counters)
    else:
        workload = open_workload(traces)
        # Each launch's results hold even if tracing did not finish, so that is only pointed out.
        workload.require_whole_program(skip_damaged=True)
        results = results_from_log(log, counters, len(workload), workload.calls)
    results.save(output)
    return results


def _is_imported_log(path: Path) -> bool:
    """Whether `import-log` wrote this file. Results of `simulate` differ only by having a record."""
    return _is_results_table(path) and load_provenance(path) is None
