"""Stage: label generated kernels and the training and validation workloads with the built-in model."""

from collections.abc import Iterator

from gcl_sampler.gpu import gpu_for_binary_version, resolve_gpu
from gcl_sampler.gpu.presets import nearest_preset
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.support.console import notice
from gcl_sampler.teacher.labelling import label_all
from gcl_sampler.teacher.labels import Lesson
from gcl_sampler.teacher.lessons import LabelSettings, generated_lesson, traced_lesson
from gcl_sampler.traces import open_workload, read_header


def run(params: Params, outputs: Outputs) -> None:
    settings = params.section("label", LabelSettings)
    lessons = [
        *_traced_lessons(params, settings.designs_per_workload),
        *(generated_lesson(seed, settings.designs_per_kernel) for seed in range(settings.generated_kernels)),
    ]
    labelled = label_all(lessons, outputs.labels)
    launches = sum(labels.cycles.shape[1] for labels in labelled)
    simulations = sum(labels.cycles.size for labels in labelled)
    outputs.write_metrics("label", {"programs": len(labelled), "launches": launches, "labels": simulations})
    notice(f"Labelled {launches:,} launches of {len(labelled):,} programs, in {simulations:,} simulations.")


def _traced_lessons(params: Params, designs: int) -> Iterator[Lesson]:
    for name, entry in params.workloads.items():
        if entry.split == "test" or name in params.label.skipped_workloads:
            continue
        header = read_header(open_workload(entry.traces).launch(1))
        if header.one_sm:
            notice(f"note: {name} gets no labels, since its traces hold only one SM's blocks.")
            continue
        gpu = resolve_gpu(entry.gpu) if entry.gpu else gpu_for_binary_version(header.binary_version)
        yield traced_lesson(name, entry.split, entry.traces, nearest_preset(gpu).name, designs)
