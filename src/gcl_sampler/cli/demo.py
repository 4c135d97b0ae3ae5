from pathlib import Path

from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import print_estimates, print_simulation
from gcl_sampler.support.console import printable


def command(
    output: options.PlanOutput = Path("gcl-demo"),
    jobs: options.Jobs = None,
) -> None:
    """Sample and simulate a small packaged workload, and write its report."""
    from gcl_sampler.workflows.demo import demo

    shown = demo(output, jobs=jobs)
    print("The workload is a small transformer that generates text, traced for Turing by our emulator.")
    print(printable(f"To try other commands on it, give them {shown.traces}."), end="\n\n")
    print_simulation(shown.finished.simulation)
    print()
    print_estimates(shown.finished.estimates)
    error = shown.finished.estimates["cycles"].estimate / shown.true_cycles - 1
    print(
        f"\nSimulating every launch, Accel-Sim counts {shown.true_cycles:,.0f} cycles. "
        f"The estimate differs from that by {error:+.2%}."
    )
    print(printable(f"Open {shown.finished.report} in a browser."))
