"""Take an encoder to new traces without retraining, and say how far they are from what it knows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.plans import LaunchTable, Plan, PlanDirectory
from gcl_sampler.plans.directory import DEPLOYMENT_FILE
from gcl_sampler.plans.plan import PLAN_FILE
from gcl_sampler.registry import TrackedRun, has_store, open_store, resolve_encoder
from gcl_sampler.sampling import Settings, make_plan
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.outputs import output_path
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import Workload, open_workload
from gcl_sampler.traces.summary import parse_opcode_counts
from gcl_sampler.traces.survey import open_survey
from gcl_sampler.workflows.analyse import GpuChoice, analyse
from gcl_sampler.workflows.carry import carry
from gcl_sampler.workflows.sample import check_plan_output, noting_unfinished, write_plan

RELEASED = "released"
DEPLOYMENT_VERSION = 1
_FOREIGN_SHARE = 0.1
_SUFFIXES = (".tar", ".tgz", ".txz")


@dataclass(frozen=True)
class Deployment:
    """One workload's. `unseen_opcodes` counts executed warp instructions, the commonest first."""

    name: str
    plan: str
    gpu: str
    carried_from: str | None
    launch_count: int
    sample_count: int
    extra_samples: int
    predicted_speedup: float
    unseen_share: float
    unseen_opcodes: dict[str, int]
    far_launches: list[int]
    format_version: int = DEPLOYMENT_VERSION


@dataclass(frozen=True)
class Deployments:
    encoder_digest: str
    run_id: str | None
    workloads: list[Deployment]


@one_library_thread()
def deploy(
    encoder: Path | str,
    traces: Sequence[Path | str],
    output: Path | str,
    *,
    carried: Path | str | None = None,
    gpu: GpuChoice = None,
    target_error: float = defaults.TARGET_ERROR_PERCENT,
    seed: int = defaults.SEED,
    skip_damaged: bool = False,
    jobs: int | None = None,
) -> Deployments:
    """Write OUTPUT/NAME for each workload: a fresh plan, or the `carried` one if the launches correspond."""
    Settings(seed, target_error)
    workloads = [open_workload(path) for path in traces]
    directories = [output_path(output) / name for name in _names(workloads)]
    for target in map(PlanDirectory, directories):
        target.check_deployment_output()
        for workload in workloads:
            check_plan_output(target, workload, [encoder])
    origin = None if carried is None else _Origin.load(Path(carried), directories)
    loaded = load_encoder(None if encoder == RELEASED else resolve_encoder(str(encoder)))
    parameters = {"encoder": encoder, "encoder_digest": loaded.digest, "carried_from": carried}
    deployments = []
    with _tracked({**parameters, "sampling": {"target_error_percent": target_error, "seed": seed}}) as run:
        for workload, directory in zip(workloads, directories, strict=True):
            table = analyse(workload, loaded, gpu, skip_damaged=skip_damaged, jobs=jobs)
            far = _far(workload, table, loaded, jobs)
            if origin:
                plan = usual = carry(origin.plan, origin.table, table, workload.path)
            else:
                plan, usual = (
                    make_plan(
                        table, workload.path, defaults.METHOD, Settings(seed, target_error, unfamiliar=rows)
                    )
                    for rows in (far, None)
                )
            unseen = _unseen(table, loaded)
            deployment = Deployment(
                name=directory.name,
                plan=str(directory),
                gpu=table.gpu.name,
                carried_from=None if carried is None else str(carried),
                launch_count=plan.launch_count,
                sample_count=len(plan.samples),
                extra_samples=len(plan.samples) - len(usual.samples),
                predicted_speedup=plan.predicted_speedup,
                unseen_share=sum(unseen.values()) / max(sum(table.opcodes.values()), 1),
                unseen_opcodes=unseen,
                far_launches=table.launches[np.flatnonzero(far)].tolist(),
            )
            write_plan(noting_unfinished(plan, workload), table, workload, directory, jobs)
            PlanDirectory(directory).save_deployment(asdict(deployment))
            if run:
                _log(run, deployment, table, directory)
            deployments.append(deployment)
    return Deployments(loaded.digest, run.id if run else None, deployments)


@dataclass(frozen=True)
class _Origin:
    plan: Plan
    table: LaunchTable

    @classmethod
    def load(cls, path: Path, outputs: Sequence[Path]) -> "_Origin":
        directory, plan = PlanDirectory.open(path)
        plan.require_traces("--carry")
        if directory.path.resolve() in [output.resolve() for output in outputs]:
            raise InputError(
                "would be replaced by its own copy.", directory.path, hint="Choose another --output."
            )
        return cls(plan, directory.table(plan))


def _names(workloads: Sequence[Workload]) -> list[str]:
    """Each workload's own name, after as many of its directories' as it takes to tell them all apart."""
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
    for suffix in _SUFFIXES:
        name = name.partition(suffix)[0] or name
    parts = [part for part in (*directories, name) if part != path.anchor]
    # A kernel list, and the tracer's `traces` directory, are named for the program above them.
    while len(parts) > 1 and parts[-1].lower().startswith(("kernelslist", "traces")):
        parts.pop()
    return tuple(parts) or ("traces",)


def _far(workload: Workload, table: LaunchTable, encoder: Encoder, jobs: int | None) -> NDArray[np.bool_]:
    """An embedding cannot show all that is new, so launches rich in unknown instructions count too."""

    @lru_cache(maxsize=1 << 14)
    def is_foreign(opcode_counts: str) -> bool:
        counts = parse_opcode_counts(opcode_counts)
        unknown = sum(count for opcode, count in counts.items() if not encoder.vocabulary.knows_base(opcode))
        return unknown > _FOREIGN_SHARE * sum(counts.values())

    with open_survey(workload, table.gpu.sm_count) as survey:
        survey.read(
            (number for number in table.launches.tolist() if survey.cached(number) is None), jobs=jobs
        )
        facts = map(survey.cached, table.launches.tolist())
        foreign = np.array([one is None or is_foreign(one.opcode_counts) for one in facts])
    return np.asarray(foreign | (encoder.novelty(table.embeddings) > 1)[table.behaviour], bool)


def _unseen(table: LaunchTable, encoder: Encoder) -> dict[str, int]:
    counts = Counter({opcode: table.opcodes[opcode] for opcode in encoder.unseen_opcodes(table.opcodes)})
    return dict(counts.most_common())


@contextmanager
def _tracked(parameters: dict[str, object]) -> Iterator[TrackedRun | None]:
    if not has_store():
        notice("note: there is no MLflow store here, so this deployment is not logged.")
        yield None
        return
    with open_store() as store, store.run("deploy") as run:
        run.log_parameters(parameters)
        yield run


def _log(run: TrackedRun, deployment: Deployment, table: LaunchTable, directory: Path) -> None:
    counts = {"unseen_opcodes": len(deployment.unseen_opcodes), "far_launches": len(deployment.far_launches)}
    figures = {name: value for name, value in vars(deployment).items() if name != "format_version"} | counts
    run.log_parameters(
        {"workloads": {deployment.name: {"gpu": table.gpu.name, "digest": table.traces_digest}}}
    )
    run.log_metrics({"workloads": {deployment.name: figures}})
    for name in (PLAN_FILE, DEPLOYMENT_FILE):
        run.attach(directory / name, deployment.name)
