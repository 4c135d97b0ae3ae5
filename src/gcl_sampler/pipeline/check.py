"""Stage: stop the pipeline if conf/ has changed since params.yaml was composed from it.

The stage never writes params.yaml, because that would undo the overrides of `dvc exp run -S`.
"""

import os

from gcl_sampler.pipeline.compose import CONF, composed_params
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import PARAMS_FILE, Params
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, file_digest, text_digest
from gcl_sampler.support.outputs import head


def run(params: Params, outputs: Outputs) -> None:
    record = outputs.root / "conf.digest"
    digest = text_digest(*(f"{path} {file_digest(path)}" for path in sorted(CONF.rglob("*.yaml"))))
    # `dvc exp run` has just composed the parameters, and they stay valid until conf/ changes.
    may_override = "DVC_EXP_BASELINE_REV" in os.environ or head(record) == digest.encode()
    if not may_override and params.model_dump() != composed_params().model_dump():
        raise InputError(
            f"is not what {CONF}/ composes to.",
            PARAMS_FILE,
            hint="Run `make params`. To override a parameter, use `dvc exp run -S KEY=VALUE`.",
        )
    with atomic_write(record) as file:
        file.write(digest)
    # Later stages depend on this file. It never changes, so it only makes them wait for this stage.
    with atomic_write(outputs.root / "checked") as file:
        file.write("params.yaml follows conf/.\n")
