from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice, print_json, printable
from gcl_sampler.support.files import is_stream

Output = Annotated[Path, options.output_option("FILE", "The table to write: a .csv or a .npz file.")]
Neighbours = Annotated[
    int, typer.Option("--neighbours", metavar="N", min=1, help="How many nearest training kernels to name.")
]


def command(
    traces: options.Traces,
    output: Output = Path("embeddings.csv"),
    encoder: options.Encoder = None,
    gpu: options.Gpu = None,
    neighbours: Neighbours = defaults.NEIGHBOURS,
    skip_damaged: options.SkipDamaged = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Write each launch's embedding, predicted cycles, novelty and nearest training kernels."""
    from gcl_sampler.workflows.embed import embed

    found = embed(
        traces, output, encoder=encoder, gpu=gpu, neighbours=neighbours, skip_damaged=skip_damaged, jobs=jobs
    )
    far = int((found.novelty > 1).sum())
    if json:
        sizes = {
            "launch_count": len(found),
            "embedding_size": found.embedding.shape[1],
            "far_launch_count": far,
        }
        print_json({"output": str(output), "encoder_digest": found.encoder_digest, **sizes})
        return
    summary = f"Wrote {len(found):,} launches to {output}. Far from the training data: {far:,}."
    # The table itself may be going to standard output.
    (notice if is_stream(output) else print)(printable(summary))
