"""Take an encoder to new traces without retraining, and say how far they are from what it knows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.plans import LaunchTable, Plan, PlanDirectory
from gcl_sampler.plans.directory import DEPLOYMENT_FILE
from gcl_sampler.plans.plan import PLAN_FILE
from gcl_sampler.registry import TrackedRun, has_store, open_tracking_store, resolve_encoder
from gcl_sampler.registry.runs import RunDataset, source_tags
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import OneOrMorePaths, path_list
from gcl_sampler.support.outputs import output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.support.workload_files import truth_beside, without_archive_suffix
from gcl_sampler.traces import Workload, open_workload
from gcl_sampler.workflows.analyse import GpuChoice, analyse
from gcl_sampler.workflows.carry import carry as carry_plan
from gcl_sampler.workflows.drift import Drift, measure_drift
from gcl_sampler.workflows.planning import plan_table
from gcl_sampler.workflows.prediction import MeasuredLaunches
from gcl_sampler.workflows.sample import check_plan_output, noting_unfinished, write_plan

DEPLOYMENT_VERSION = 2


@dataclass(frozen=True)
class Deployment:
    """One workload's plan, and how far the workload lies from the training data: deployment.json."""

    name: str
    """The workload's name, which is also that of its plan's directory."""
    plan: str
    """The plan's directory."""
    gpu: str
    """The GPU that the plan was made for."""
    carried_from: str | None
    """The plan whose launches and weights were kept, with `--carry`."""
    launch_count: int
    sample_count: int
    extra_samples: int
    """How many more samples the plan has because of its foreign launches."""
    predicted_speedup: float
    unseen_share: float
    """The share of the executed warp instructions whose operation training never saw."""
    unseen_opcodes: dict[str, int]
    """Those instructions, counted by opcode, with the commonest first."""
    far_launches: list[int]
    """The foreign launches: those with a novelty above 1, or with more than 2% new operations."""
    drift: Drift
    format_version: int = DEPLOYMENT_VERSION


@dataclass(frozen=True)
class Deployments:
    """What `deploy` made. `run_id` names its MLflow run, where there is a store."""

    encoder_digest: str
    run_id: str | None
    workloads: list[Deployment]


@one_library_thread()
def deploy(
    encoder: Path | str,
    traces: OneOrMorePaths,
    output: Path | str = "deployed",
    *,
    carry: Path | str | None = None,
    truth: OneOrMorePaths = (),
    gpu: GpuChoice = None,
    target_error: float = defaults.TARGET_ERROR_PERCENT,
    seed: int = defaults.SEED,
    skip_damaged: bool = False,
    jobs: int | None = None,
) -> Deployments:
    """Write a plan for each workload in `output`/NAME, and measure its drift from the training data.

    `encoder` is a `models:/` URI, an ONNX file or "released". With `carry`, each workload gets that plan's
    launches and weights, if the launches correspond. `truth` has results or a profile for each workload, to
    measure the prediction's error. By default it is NAME.truth.csv beside the traces, where that exists.
    """
    settings = SamplingSettings(seed, target_error)
    workloads = [open_workload(path) for path in path_list(traces)]
    directories = [output_path(output) / name for name in _names(workloads)]
    truths = _truths(path_list(truth), workloads)
    for target in map(PlanDirectory, directories):
        target.check_deployment_output()
        for workload in workloads:
            check_plan_output(target, workload, [encoder, *path_list(truth)])
    origin = None if carry is None else _CarriedPlan.load(Path(carry), directories)
    loaded = load_encoder(resolve_encoder(str(encoder)))
    parameters: dict[str, object] = {
        "encoder": encoder,
        "encoder_digest": loaded.digest,
        "carried_from": carry,
        "sampling": {"target_error_percent": target_error, "seed": seed},
    }
    deployments = []
    with _tracked([directory.name for directory in directories], parameters) as run:
        for workload, directory, own_truth in zip(workloads, directories, truths, strict=True):
            table = analyse(workload, loaded, gpu, skip_damaged=skip_damaged, jobs=jobs)
            measured = _measured(own_truth, table, required=bool(truth))
            drift, foreign = measure_drift(workload, table, loaded, measured)
            if origin:
                plan = usual = carry_plan(origin.plan, origin.table, table, workload.path)
            else:
                usual = plan_table(table, workload.path, defaults.METHOD, settings)
                wary = replace(settings, unfamiliar=foreign)
                plan = plan_table(table, workload.path, defaults.METHOD, wary) if foreign.any() else usual
            unseen = _unseen(table, loaded)
            deployment = Deployment(
                name=directory.name,
                plan=str(directory),
                gpu=table.gpu.name,
                carried_from=None if carry is None else str(carry),
                launch_count=plan.launch_count,
                sample_count=len(plan.samples),
                extra_samples=len(plan.samples) - len(usual.samples),
                predicted_speedup=plan.predicted_speedup,
                unseen_share=sum(unseen.values()) / max(sum(table.opcodes.values()), 1),
                unseen_opcodes=unseen,
                far_launches=table.launches[foreign].tolist(),
                drift=drift,
            )
            write_plan(noting_unfinished(plan, workload), table, workload, directory, jobs)
            PlanDirectory(directory).save_deployment(asdict(deployment))
            if run:
                _log(run, deployment, table, workload.path)
            deployments.append(deployment)
    return Deployments(loaded.digest, run.id if run else None, deployments)


def _truths(given: Sequence[Path], workloads: Sequence[Workload]) -> Sequence[Path | None]:
    if not given:
        return [truth_beside(workload.path) for workload in workloads]
    if len(given) != len(workloads):
        cause = f"the number of truth files is {len(given)}, and that of workloads is {len(workloads)}."
        raise InputError(cause, hint="Give --truth once for each workload, in the same order.")
    if missing := [path for path in given if not path.is_file()]:
        raise InputError("is not a file.", missing[0])
    return given


def _measured(truth: Path | None, table: LaunchTable, required: bool) -> MeasuredLaunches | None:
    """Load the truth. If it does not fit the traces and the user did not name it, only warn."""
    try:
        return None if truth is None else MeasuredLaunches.load(truth, table)
    except InputError as error:
        if required:
            raise
        notice(f"warning: the prediction's error is not measured. {error.located_cause}")
        return None


@dataclass(frozen=True)
class _CarriedPlan:
    """The plan that `carry` names, with its table of launches."""

    plan: Plan
    table: LaunchTable

    @classmethod
    def load(cls, path: Path, outputs: Sequence[Path]) -> "_CarriedPlan":
        directory, plan = PlanDirectory.open(path)
        plan.require_traces("--carry")
        if directory.path.resolve() in [output.resolve() for output in outputs]:
            raise InputError(
                "would be replaced by its own copy.", directory.path, hint="Choose another --output."
            )
        return cls(plan, directory.table(plan))


def _names(workloads: Sequence[Workload]) -> list[str]:
    """Name each workload after its traces, prefixed by as many parent directories as tell all apart."""
    paths = [workload.path.absolute() for workload in workloads]
    parts = [_name_parts(path) for path in paths]
    for depth in range(1, max(map(len, parts), default=0) + 1):
        names = ["-".join(own[-depth:]) for own in parts]
        if len(set(names)) == len(names):
            return names
    if not paths:
        raise InputError("there are no traces to deploy to.")
    repeated = Counter(parts).most_common(1)[0][0]
    raise InputError("is given twice, or has the name of another workload.", paths[parts.index(repeated)])


def _name_parts(path: Path) -> tuple[str, ...]:
    *directories, name = (
        (*path.parent.resolve().parts[1:], path.name) if path.is_file() else path.resolve().parts
    )
    parts = [part for part in (*directories, without_archive_suffix(name)) if part != path.anchor]
    # A kernel list, and the tracer's `traces` directory, are named for the program above them.
    while len(parts) > 1 and parts[-1].lower().startswith(("kernelslist", "traces")):
        parts.pop()
    return tuple(parts) or ("traces",)


def _unseen(table: LaunchTable, encoder: Encoder) -> dict[str, int]:
    counts = Counter({opcode: table.opcodes[opcode] for opcode in encoder.unseen_opcodes(table.opcodes)})
    return dict(counts.most_common())


@contextmanager
def _tracked(names: Sequence[str], parameters: dict[str, object]) -> Iterator[TrackedRun | None]:
    if not has_store():
        notice("note: there is no MLflow store here, so this deployment is not logged.")
        yield None
        return
    tags = source_tags("gcl-sampler deploy")
    with open_tracking_store() as store, store.run(f"deploy to {', '.join(names)}", tags=tags) as run:
        run.log_parameters(parameters)
        yield run


def _log(run: TrackedRun, deployment: Deployment, table: LaunchTable, traces: Path) -> None:
    drift = deployment.drift
    figures = {
        "predicted_speedup": deployment.predicted_speedup,
        "foreign_share": drift.foreign_share,
        "prediction_error_percent": drift.prediction_error_percent,
    }
    run.log_metrics({deployment.name: figures})
    run.log_datasets([RunDataset(deployment.name, table.traces_digest, str(traces), "deploy")])
    for name in (PLAN_FILE, DEPLOYMENT_FILE):
        run.attach(Path(deployment.plan) / name, deployment.name)
