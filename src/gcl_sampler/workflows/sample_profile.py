"""From a hardware profile, without any traces, to a plan."""

from pathlib import Path

from gcl_sampler.gpu import PRESETS, Gpu, resolve_gpu
from gcl_sampler.plans import Plan, PlanDirectory
from gcl_sampler.plans.plan import ProfileOrigin
from gcl_sampler.profiles import read_profile
from gcl_sampler.profiles.planning import describe_profile
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.sampling.profiled import METHOD, plan_from_profile
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError

# A plan must name a GPU. Without --gpu this one holds the place until the samples' traces show theirs.
_PLACEHOLDER_GPU = PRESETS["ampere"]


def sample_profile(
    path: Path,
    directory: PlanDirectory | None,
    method: str,
    gpu: Gpu | Path | str | None,
    settings: SamplingSettings,
    lead_in: int,
) -> Plan:
    if directory:
        directory.check_plan_output([path], [path])
    if method.lower() not in (defaults.METHOD, METHOD):
        hint = "Leave out --method, or give the traces, with this file as --profile."
        raise InputError(f"is a profile, and the method {method} samples traces.", path, hint=hint)
    chosen = gpu if gpu is None or isinstance(gpu, Gpu) else resolve_gpu(gpu)
    profile = read_profile(path, allow_results=True)
    launches = describe_profile(profile, chosen or _PLACEHOLDER_GPU)
    origin = ProfileOrigin(
        tool=profile.tool, unit=launches.unit, gpu_chosen=chosen is not None, caveats=tuple(launches.caveats)
    )
    plan = plan_from_profile(launches.table, launches.labels, launches.guessed, path, origin, settings)
    plan = plan.model_copy(update={"lead_in": lead_in})
    if directory:
        directory.save_plan(plan, launches.table)
    return plan
