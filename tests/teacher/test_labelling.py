from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.gpu.random_designs import evaluation_designs
from gcl_sampler.pipeline import label as stage
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import check_params, load_params
from gcl_sampler.simulation.builtin import run_workload
from gcl_sampler.support.errors import InputError
from gcl_sampler.teacher.kernels import generated_workload
from gcl_sampler.teacher.labelling import label, label_all
from gcl_sampler.teacher.labels import Labels, read_labels
from gcl_sampler.teacher.lessons import generated_lesson, traced_lesson

SMALL_SEED = 7


def test_labels_are_what_the_model_gives_on_each_design_alone(tmp_path):
    label(generated_lesson(SMALL_SEED, 2), tmp_path)
    (stored,) = read_labels(tmp_path)
    for design, cycles in zip(stored.designs, stored.cycles, strict=True):
        assert cycles.tolist() == [
            row["cycles"] for _, row in run_workload(stored.workload(), design.machine)
        ]
    assert (stored.cycles[0] != stored.cycles[1]).all()


def test_labelling_again_repeats_only_what_changed_or_was_damaged(tmp_path):
    lesson = generated_lesson(SMALL_SEED, 1)
    first, path = label(lesson, tmp_path), tmp_path / f"{lesson.name}.npz"
    written = path.stat().st_ino
    label(lesson, tmp_path)
    assert path.stat().st_ino == written
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="is damaged"):
        Labels.load(path)
    assert np.array_equal(label(lesson, tmp_path).cycles, first.cycles)
    assert label(generated_lesson(SMALL_SEED, 2), tmp_path).cycles.shape == (2, 4)


def test_labels_of_a_dropped_program_go_and_foreign_files_stay(tmp_path):
    lesson = generated_lesson(SMALL_SEED, 1)
    label(replace(lesson, name="dropped"), tmp_path)
    np.savez(tmp_path / "mine.npz", numbers=[1])
    label_all([lesson], tmp_path, jobs=1)
    assert sorted(path.stem for path in tmp_path.iterdir()) == [lesson.name, "mine"]


def test_no_lesson_uses_an_evaluation_design(tmp_path):
    held_out = [design.changes for design in evaluation_designs("turing")]
    lesson = traced_lesson("evaluation", "train", tmp_path, "turing", 17)
    assert not any(design.changes in held_out for design in lesson.designs)


def test_the_stage_labels_generated_and_training_programs_but_no_test_program(tmp_path, pytestconfig):
    traces = tmp_path / "traces"
    traces.mkdir()
    (traces / "kernel-1.traceg").write_bytes(b"".join(generated_workload(SMALL_SEED).files[0].chunks()))
    (traces / "kernelslist.g").write_text("kernel-1.traceg\n")
    document = load_params(pytestconfig.rootpath / "params.yaml").model_dump() | {
        "workloads": {split: {"split": split, "traces": traces} for split in ("train", "test")},
        "label": {"generated_kernels": 1, "designs_per_kernel": 1, "designs_per_workload": 2},
    }
    outputs = Outputs(tmp_path / "outputs")
    stage.run(check_params(document, "params.yaml"), outputs)
    shapes = {labels.name: labels.cycles.shape for labels in read_labels(outputs.labels)}
    assert shapes == {"generated-000000": (1, 4), "train": (2, 1)}
    assert outputs.read_metrics("label") == {"programs": 2, "launches": 5, "labels": 6}
