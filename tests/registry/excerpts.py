"""Small workloads cut from the bundled corpus, each with Accel-Sim's truth beside it."""

from pathlib import Path

from gcl_sampler.traces import open_workload

DATA = Path(__file__).parents[2] / "data"


def write_excerpt(directory, program, launches):
    """The first launches of a program such as "turing/lu". Later ones alone would lack their warm caches."""
    directory.mkdir(parents=True)
    numbers = range(1, launches + 1)
    workload = open_workload(DATA / f"{program}.tar.xz")
    for number, text in workload.map(lambda launch: b"".join(launch.file.chunks()), numbers, jobs=1):
        (directory / f"kernel-{number}.traceg").write_bytes(text)
    (directory / "kernelslist.g").write_text("".join(f"kernel-{number}.traceg\n" for number in numbers))
    truth = (DATA / f"{program}.truth.csv").read_text().splitlines(keepends=True)
    directory.with_name(f"{directory.name}.truth.csv").write_text("".join(truth[: 1 + launches]))
    return directory
