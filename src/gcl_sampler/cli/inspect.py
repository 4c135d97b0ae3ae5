from collections import Counter

from gcl_sampler.cli import options
from gcl_sampler.support.console import clipped, print_json, print_table

_SHOWN_KERNELS = 20
_NAME_WIDTH = 70


def command(
    traces: options.Traces,
    json: options.Json = False,
    skip_damaged: options.SkipDamaged = False,
    jobs: options.Jobs = None,
) -> None:
    """Check every trace of a workload, and list its kernels."""
    from gcl_sampler.workflows.inspect import inspect

    inspection = inspect(traces, skip_damaged=skip_damaged, jobs=jobs)
    if json:
        skipped = [{"launch": launch, "cause": cause} for launch, cause in inspection.skipped.items()]
        print_json({"launches": [launch._asdict() for launch in inspection.launches], "skipped": skipped})
        return

    from gcl_sampler.profiles.names import short_name

    launches = Counter(launch.name for launch in inspection.launches)
    instructions: Counter[str] = Counter()
    for launch in inspection.launches:
        instructions[launch.name] += launch.warp_instructions
    rows = [
        [clipped(short_name(name), _NAME_WIDTH), f"{launches[name]:,}", f"{count:,}"]
        for name, count in instructions.most_common(_SHOWN_KERNELS)
    ]
    if len(launches) > _SHOWN_KERNELS:
        rows.append([f"… and {len(launches) - _SHOWN_KERNELS:,} more kernels", "", ""])
    rows.append(["total", f"{launches.total():,}", f"{instructions.total():,}"])
    print_table(["kernel", "launches", "warp instructions"], rows)
