"""What cannot run gets one message that says what to do, and leaves the output directory free."""

import subprocess

import pytest


@pytest.fixture
def refusal(emulate, tmp_path):
    def run(*command, **options):
        output = emulate(*command, status=2, **options)
        assert output.err.count("error") == 1 and not list((tmp_path / "out").iterdir())
        return output

    return run


def test_a_static_runtime_is_told_how_to_rebuild_even_behind_a_script(refusal, nvcc):
    program = nvcc("static", "scale.cu", runtime="static")
    for command in ([program, 1], ["sh", "-c", '"$0" 1; exit', program]):
        message = refusal(*command).err
        assert f"{program}: has a static CUDA runtime" in message
        assert "nvcc -cudart shared -arch=sm_75" in message


def test_code_for_a_later_generation_is_told_how_to_rebuild(refusal, nvcc):
    message = refusal(nvcc("ada", "-arch=sm_89", "scale.cu"), 1).err
    assert "holds code for sm_89" in message and "-arch=sm_75" in message


def test_a_missing_call_is_named_and_earlier_output_is_kept(refusal, api):
    output = refusal(api, "missing_call")
    assert output.out == "before\n" and "calls cudaMallocArray" in output.err


@pytest.mark.parametrize(
    ("library", "function", "message"),
    [
        ("libcudart.so.12", "cudaFree", "was built with CUDA 12"),
        ("libcublas.so.13", "cublasCreate_v2", "uses libcublas.so.13, one of NVIDIA's closed libraries"),
        ("libcuda.so.1", "cuInit", "uses CUDA's driver API (cuInit)"),
    ],
)
def test_a_library_that_needs_a_gpu_is_named(refusal, cuda_tools, tmp_path, library, function, message):
    def build(source, *options):
        subprocess.run(
            ["gcc", "-xc", "-", "-xnone", *options], input=source.encode(), cwd=tmp_path, check=True
        )

    build(f"int {function}() {{ return 0; }}", "-shared", f"-Wl,-soname,{library}", "-o", library)
    build(f"int {function}(); int main() {{ return {function}(); }}", library, "-o", "program")
    assert message in refusal(tmp_path / "program").err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int main() {\n  missing();\n}\n", 'program.cu:2: does not compile: identifier "missing"'),
        ("int elsewhere();\nint main() { return elsewhere(); }\n", "elsewhere() is not defined"),
        ("__global__ void alone() {}\n", "has no main()"),
    ],
)
def test_a_source_that_does_not_build_is_explained(refusal, cuda_tools, tmp_path, source, message):
    (tmp_path / "program.cu").write_text(source)
    assert message in refusal(tmp_path / "program.cu").err


def test_what_is_no_program_is_refused(refusal, tmp_path):
    assert "no such program" in refusal(tmp_path / "absent").err
    (tmp_path / "notes.txt").touch()
    assert (
        "is not an executable program, a .cu file or a Python driver" in refusal(tmp_path / "notes.txt").err
    )


def test_a_driver_has_no_profiler(refusal):
    assert "cannot start a profiler" in refusal("driver.py", options=["--profiler-range"]).err


def test_an_output_without_a_name_or_with_files_is_refused(trace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "the output's name is empty" in trace("--emulate", "-o", "", "--", "true", status=2).err
    (tmp_path / "status.txt").write_text("mine")
    for output in (".", "status.txt"):
        assert "not an empty directory" in trace("--emulate", "-o", output, "--", "true", status=2).err
    assert (tmp_path / "status.txt").read_text() == "mine"
