"""Small workloads cut from the bundled corpus, each with Accel-Sim's truth beside it."""

from pathlib import Path

from gcl_sampler.plans import Results
from gcl_sampler.traces import open_workload

DATA = Path(__file__).parents[2] / "data"


def write_excerpt(directory, program, parts):
    """Write the launches that `parts` gives for each name, of a program such as "turing/lu"."""
    wanted = sorted({number for numbers in parts.values() for number in numbers})
    workload = open_workload(DATA / f"{program}.tar.xz")
    texts = dict(workload.map(lambda launch: b"".join(launch.file.chunks()), wanted, jobs=1))
    cycles = Results.load(DATA / f"{program}.truth.csv").counters["cycles"]
    for name, numbers in parts.items():
        (directory / name).mkdir(parents=True)
        files = [f"kernel-{place}.traceg" for place in range(1, len(numbers) + 1)]
        for file, number in zip(files, numbers, strict=True):
            (directory / name / file).write_bytes(texts[number])
        (directory / name / "kernelslist.g").write_text("".join(f"{file}\n" for file in files))
        rows = [f"{place},{cycles[number - 1]:.0f}\n" for place, number in enumerate(numbers, 1)]
        (directory / f"{name}.truth.csv").write_text("launch,cycles\n" + "".join(rows))
    return [directory / name for name in parts]
