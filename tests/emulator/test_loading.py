"""Kernels that come compiled, and variables that a driver sets."""

import mmap
import subprocess

import numpy as np
import pytest

from gcl_sampler.emulator import Buffer, EmulatedDevice
from gcl_sampler.gpu import PRESETS
from gcl_sampler.support.errors import InputError
from tests.emulator.conftest import Recorder

SOURCE = """
__constant__ float weights[4] = {1, 1, 1, 1};
namespace totals { __device__ int calls = 5; }
__global__ void weigh(float* x, float offset) {
  x[threadIdx.x] = x[threadIdx.x] * weights[threadIdx.x % 4] + offset;
  atomicAdd(&totals::calls, 1);
}
extern "C" __global__ void set(float* x, float value, int count, void*, void*) { x[count] = value; }
enum Mode { LOW, HIGH };
template <Mode MODE> __global__ void mark(int* x) { *x = MODE + 1; }
template __global__ void mark<LOW>(int*);
template __global__ void mark<HIGH>(int*);
"""


@pytest.fixture(scope="module")
def built(cuda_tools, tmp_path_factory):
    """The source for Turing, in each compiled form."""
    folder = tmp_path_factory.mktemp("built")
    (folder / "k.cu").write_text(SOURCE)
    subprocess.run([cuda_tools["nvcc"], "-fatbin", "-arch=sm_75", "--keep", "k.cu"], cwd=folder, check=True)
    next(folder.glob("*.cubin")).rename(folder / "k.cubin")
    return folder


def loaded(path, gpu="turing"):
    device = EmulatedDevice(PRESETS[gpu], Recorder())
    device.load(path)
    return device


@pytest.mark.parametrize(
    ("name", "gpu"), [("k.cubin", "turing"), ("k.fatbin", "turing"), ("k.fatbin", "ada"), ("k.ptx", "ampere")]
)
def test_a_compiled_kernel_sees_the_variables_that_the_driver_set(built, name, gpu):
    device = loaded(built / name, gpu)
    device.upload(device.variable("weights", np.float32), np.float32([2, 3, 5, 7]))
    x = device.to_device(np.arange(8, dtype=np.float32))
    device.launch("weigh", 1, 8, x, 1)
    np.testing.assert_array_equal(device.download(x), np.arange(8) * np.tile([2, 3, 5, 7], 2) + 1)
    assert device.download(device.variable("totals::calls", np.int32)) == [13]


def test_an_untyped_parameter_takes_the_type_of_its_argument(built):
    device = loaded(built / "k.cubin")
    x = device.allocate(4, np.float32)
    device.launch("set", 1, 1, x, 2.5, 3, 0, 0)
    assert device.download(x).tolist() == [0, 0, 0, 2.5]
    with pytest.raises(InputError, match="takes 5 arguments, not 3") as raised:
        device.launch("set", 1, 1, x, 2.5, 3)
    assert "Triton" in raised.value.hint


def test_a_kernel_is_named_by_a_template_argument_that_has_a_cast(built):
    device = loaded(built / "k.cubin")
    x = device.allocate((), np.int32)
    device.launch("mark<(Mode)1>", 1, 1, x)
    assert device.download(x) == 2


def test_a_kernel_works_on_mapped_host_memory_until_it_is_freed(built):
    device, host, address = loaded(built / "k.cubin"), mmap.mmap(-1, 16), 0x2000_0000_0000
    device.heap.map(address, host)
    x = Buffer(address, (4,), np.dtype(np.float32))
    device.launch("set", 1, 1, x, 2.5, 1, 0, 0)
    assert np.frombuffer(host, np.float32).tolist() == [0, 2.5, 0, 0]
    device.heap.free(address)
    with pytest.raises(InputError, match="outside every allocation"):
        device.launch("set", 1, 1, x, 2.5, 1, 0, 0)


def test_code_for_another_generation_says_how_to_rebuild(built):
    with pytest.raises(InputError, match="holds code for sm_75, which an sm_86 GPU cannot run") as raised:
        loaded(built / "k.cubin", "ampere")
    assert "-arch=sm_86" in raised.value.hint


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("k.cubin", lambda image: image[: len(image) // 2], "damaged or cut short"),
        ("k.cubin", lambda image: b"", "holds no GPU code"),
        ("k.fatbin", lambda image: image[:40], "damaged"),
        ("k.ptx", lambda image: image.replace(b"ret;", b"rot;"), r"k.ptx:\d+: does not assemble"),
    ],
)
def test_a_damaged_image_is_refused(built, tmp_path, name, spoil, message):
    (tmp_path / name).write_bytes(spoil((built / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        loaded(tmp_path / name)


def test_a_variable_that_does_not_exist_or_fit_is_refused(built):
    device = loaded(built / "k.cubin")
    with pytest.raises(InputError, match="no loaded variable is named weight"):
        device.variable("weight", np.float32)
    with pytest.raises(InputError, match="4 bytes, which is not a whole number of float64"):
        device.variable("totals::calls", np.float64)
