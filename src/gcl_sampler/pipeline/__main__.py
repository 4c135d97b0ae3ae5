"""`python -m gcl_sampler.pipeline STEP`, from the project's root: what dvc.yaml and the Makefile run."""

import importlib
from argparse import ArgumentParser

from gcl_sampler.pipeline.failures import reported
from gcl_sampler.support.threads import limit_library_threads

# Each is a module here with `run(params, outputs, *arguments)`.
_STEPS = (
    *("check", "label", "graphs", "examples", "train", "export", "calibrate", "validate", "register"),
    *("sample", "simulate", "evaluate", "rivals", "release"),
)


def main() -> None:
    limit_library_threads()
    # These load NumPy, whose threads would start, and spin, before the limit was set.
    from gcl_sampler.pipeline.outputs import Outputs
    from gcl_sampler.pipeline.params import load_params

    parser = ArgumentParser(prog="python -m gcl_sampler.pipeline")
    steps = parser.add_subparsers(dest="step", required=True)
    parsers = {step: steps.add_parser(step) for step in (*_STEPS, "params", "table", "ui")}
    parsers["graphs"].add_argument("name", help="the workload")
    parsers["ui"].add_argument("--port", type=int, default=5000)
    arguments = vars(parser.parse_args())
    step = arguments.pop("step")
    with reported():
        if step == "params":
            from gcl_sampler.pipeline.compose import write_params

            write_params()
        elif step == "table":
            from gcl_sampler.pipeline.table import print_evaluation

            print_evaluation(Outputs())
        elif step == "ui":
            from gcl_sampler.registry.ui import serve_ui

            serve_ui(**arguments)
        else:
            importlib.import_module(f"gcl_sampler.pipeline.{step}").run(load_params(), Outputs(), **arguments)


if __name__ == "__main__":
    main()
