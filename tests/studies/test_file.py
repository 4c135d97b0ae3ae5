"""The study file: what it may say, and how mistakes in it are reported."""

import pytest

from gcl_sampler.studies.design_settings import StudyDesigns
from gcl_sampler.studies.file import read_study_file
from gcl_sampler.support.errors import InputError
from tests.cli.program import refusal
from tests.simulation.workloads import CONFIG

GOOD = "workloads: {a: traces/two}\ndesigns:\n  stock: {gpu: turing}\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (GOOD + "simulater: builtin", 4, ["simulater", "The nearest is simulator."]),
        (GOOD + "  gto: {confgs: [half.config]}", 4, ["design gto", "The nearest is configs."]),
        (GOOD + "  gto: {configs: [haf.config]}", 4, ["does not exist", "The nearest is half.config."]),
        (GOOD + "  next: {gpu: amper}", 4, ["The nearest is ampere."]),
        (GOOD + "  next: {seed: 3}", 4, ["belongs at the top level"]),
        (GOOD + "  next: {-gpgpu_l1_latency: 36}", 4, ["in a config file"]),
        (GOOD + "  next:\n  gpu: ampere", 5, ["indent its keys"]),
        (GOOD + "  mine: {binary: }", 4, ["binary is empty"]),
        (GOOD + "  stock: {gpu: ampere}", 4, ["twice", "line 3"]),
        (GOOD + "  Stock: {gpu: ampere}", 4, ["same name", "line 3"]),
        (GOOD + "target_error: 1\ntarget-error: 2", 5, ["twice", "line 4"]),
        (GOOD + "target_error: 1,5", 4, ["'1,5'", "a number"]),
        (GOOD + "target_error: -1", 4, ["above 0"]),
        (GOOD + "seed: [1, 2]", 4, ["one value"]),
        (GOOD + "prime: perhaps", 4, ["true or false"]),
        (GOOD + "budget: 0.5", 4, ["no unit"]),
        (GOOD + "method: pca", 4, ["The nearest is pka."]),
        (GOOD + "counters: [a/b/c]", 4, ["not a ratio"]),
        (GOOD + "gpu: amper", 4, ["The nearest is ampere."]),
        (GOOD + "sweeps: {}", 4, ["under `designs`"]),
        (GOOD + "\tnext: ampere", 4, ["spaces, not tabs"]),
        (GOOD + "  next: {gpu: ampere\nseed: 1", 5, ["not valid YAML", "line 4"]),
        (GOOD + '  "two\\nlines": ampere', 4, ["one line"]),
        (GOOD + "  mine: {binary: half.config}", 4, ["not an executable"]),
        (GOOD.replace("traces/two", "traces/too"), 1, ["The nearest is two."]),
        (GOOD.replace("traces/two", "{profile: half.config}"), 1, ["no `traces`"]),
        (GOOD.replace("workloads", "workload"), 1, ["The nearest is workloads."]),
        ("workloads: traces/two\ndesigns:\n", 2, ["has no designs"]),
        ("- traces/two\n", 1, ["must be a mapping"]),
    ],
)
def test_a_mistake_gets_its_line_and_nothing_is_written(write, home, text, line, words):
    message = refusal("study", write(text), "-o", home / "out")
    assert f"study.yaml:{line}: " in message
    assert [word for word in words if word not in message] == []
    assert not (home / "out").exists()


def test_values_that_yaml_would_retype_stay_as_written(write):
    study = read_study_file(
        write("""
        workloads: {1.10: traces/two, 010: traces/three}
        designs: {no: turing, on: ampere, 1e3: ada}
        budget: 1:30:00
        seed: 010
        Target-Error: 2%
        prime: off
        """)
    )
    assert [one.name for one in (*study.workloads, *study.designs)] == ["1.10", "010", "no", "on", "1e3"]
    assert study.options == {"budget": "1:30:00", "seed": 10, "target_error": 2, "prime": False}


def test_a_file_saved_on_windows_reads_the_same_from_any_directory(write, home, monkeypatch):
    path = write("")
    path.write_bytes((GOOD + "  small: {config: half.config}\n").replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.chdir(home / "traces")
    study = read_study_file(path)
    assert study.workloads[0].options == {"traces": home / "traces/two"}
    assert study.designs[1].options == {"configs": (home / "half.config",)}


def test_anchors_merge_and_one_that_refers_to_itself_ends(write):
    text = """
    workloads: traces/two
    designs:
      stock: &stock {gpu: ampere, launch_latency: 7, <<: *stock}
      late: {<<: *stock, launch_latency: 9}
    """
    assert read_study_file(write(text)).designs[1].options == {"gpu": "ampere", "launch_latency": 9}


def test_a_design_that_names_no_gpu_changes_the_baselines_but_not_its_changes(write, home):
    (home / "gto.config").write_text("-gpgpu_scheduler gto\n")
    (home / "whole.config").write_text(CONFIG)
    text = """
    workloads: traces/two
    configs: gto.config
    designs:
      small: {gpu: ampere, configs: half.config}
      plain:
      own: whole.config
      ada:
    """
    settings = StudyDesigns(read_study_file(write(text))).settings
    assert {name: (one.gpu, [file.name for file in one.configs]) for name, one in settings.items()} == {
        "small": ("ampere", ["gto.config", "half.config"]),
        "plain": ("ampere", ["gto.config"]),
        "own": (None, ["whole.config", "gto.config"]),
        "ada": ("ada", ["gto.config"]),
    }


def test_a_file_past_the_limit_is_refused(write):
    with pytest.raises(InputError, match="limit"):
        read_study_file(write(GOOD + "#" * (2 << 20)))
