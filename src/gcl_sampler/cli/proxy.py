from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice, print_json, print_table


def command(
    traces: Annotated[
        Path,
        typer.Argument(
            metavar="TRACES",
            help="A trace directory, a tar archive of one, or a kernel list. "
            "An earlier proxy's profile.json gives the CUDA kernel alone.",
        ),
    ],
    output: Annotated[Path, options.output_option("DIR", "A new or empty directory, or an earlier proxy's.")],
    launch: Annotated[
        int | None,
        typer.Option(
            "--launch", metavar="N", help="Which launch to imitate, counted from 1, if there are several."
        ),
    ] = None,
    factor: Annotated[
        float, typer.Option("--factor", metavar="TIMES", help="How many times fewer instructions to aim for.")
    ] = defaults.PROXY_FACTOR,
    gpu: options.Gpu = None,
    json: options.Json = False,
) -> None:
    """Make proxies, small stand-ins for one long launch: a shortened trace and a synthetic CUDA kernel."""
    from gcl_sampler.workflows.proxy import proxy

    made = proxy(traces, output, launch=launch, factor=factor, gpu=gpu)
    for note in made.notes:
        notice(f"note: {note}")
    if json:
        print_json(made.as_json())
        return
    rows = [["original", str(made.profile), f"{made.warp_instructions:,}", "", ""]]
    for name, form, about in (("shortened trace", made.trace, ""), ("CUDA proxy", made.cuda, "about ")):
        if form is not None:
            factors = f"{form.factor:g}", f"{form.cycles_factor or form.factor:g}"
            rows.append([name, str(form.path), f"{about}{form.warp_instructions:,}", *factors])
    print_table(
        ["", "written to", "warp instructions", "multiply counters by", "and cycles by"], rows, text_columns=2
    )
