"""The emulator stops, and says where, instead of guessing."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.emulator import Buffer, machine
from gcl_sampler.emulator.lowering import AddressLayout, lower
from gcl_sampler.emulator.sass import parse_listing
from gcl_sampler.support.errors import InputError


def test_an_unknown_instruction_is_named_with_the_pc_that_nvdisasm_gives_it(device, cuda_tools, tmp_path):
    source, cubin = Path(__file__).with_name("kernels") / "cooperation.cu", tmp_path / "module.cubin"
    cubin.write_bytes(
        next(kernel.cubin.image for kernel in device._loaded.values() if kernel.origin == source)
    )
    listing = subprocess.check_output([cuda_tools["nvdisasm"], "-c", cubin], text=True)
    ((pc, opcode),) = re.findall(r"/\*(\w{4})\*/\s+(TLD\S*)", listing)

    with pytest.raises(InputError) as raised:
        device.launch("sample_texture", 1, 32, 0, device.allocate(32, np.float32))
    assert re.search(rf"sample_texture.*PC 0x{pc}: `{opcode} .*the opcode is unknown", str(raised.value))
    assert raised.value.path == source


def test_an_instruction_matters_only_if_a_lane_reaches_it(device):
    out = device.allocate(32, np.uint32)
    device.launch("read_counter", 1, 32, out, 0)
    with pytest.raises(InputError, match="SR_PM0 has no value off a real GPU"):
        device.launch("read_counter", 1, 32, out, 1)


@pytest.mark.parametrize(
    "text",
    [
        "FADD.NEW R0, R1, R2",
        "FADD R0, R1, R2, R3",
        "FADD R0, R1",
        "FADD R0, R1.NEW, R2",
        "MOV R0, c[0x7][0x0]",
    ],
)
def test_a_known_opcode_with_an_unknown_modifier_or_operand_is_not_executed(text):
    lines = ("FADD R0, R1, R2", text)
    listing = "".join(f"/*{16 * i:04x}*/ {line} ; /* 0x{0:016x} */\n" for i, line in enumerate(lines))
    assert list(lower(parse_listing(listing), AddressLayout(1 << 40, 1 << 41, {}, {})).unsupported) == [1]


def test_an_access_beyond_an_allocation_names_the_block_and_the_thread(device):
    x, y = device.allocate(64, np.float32), device.allocate(40, np.float32)
    message = rf"block 1, PC .*`STG.* makes thread 8 access 0x{y.address + 160:x}, outside every allocation"
    with pytest.raises(InputError, match=message):
        device.launch("scale", 2, 32, x, y, 2, 64)


def test_a_load_a_little_outside_an_array_can_be_forgiven(device, monkeypatch, capsys):
    x, y = device.to_device(np.ones(8, np.float32)), device.allocate(16, np.float32)
    with pytest.raises(InputError, match="outside every allocation"):
        device.launch("shift", 1, 16, x, y, 4)
    monkeypatch.setattr(device, "forgives_stray_loads", True)
    device.launch("shift", 1, 16, x, y, 4)
    assert device.download(y).tolist() == [1] * 4 + [0] * 12
    assert "warning: shift loads from outside its arrays" in capsys.readouterr().err
    for threads, distance in ((16, 1 << 28), (17, 0)):  # a far load, and a store
        with pytest.raises(InputError, match="outside every allocation"):
            device.launch("shift", 1, threads, x, y, distance)


def test_a_misaligned_access_stops_as_on_a_gpu(device):
    x = device.allocate(64, np.float32)
    with pytest.raises(InputError, match="misaligned"):
        device.launch("scale", 1, 32, Buffer(x.address + 2, (32,), x.dtype), x, 2, 32)


def test_a_kernel_that_never_ends_is_stopped(device):
    with pytest.raises(InputError, match="is in an endless loop"):
        device.launch("wait_for_ever", 1, 32, device.allocate((), np.int32))


def test_a_block_that_passes_the_limit_is_stopped(device, monkeypatch):
    monkeypatch.setenv(machine.BLOCK_LIMIT_VARIABLE, "10000")
    with pytest.raises(InputError, match="still running after the limit of 10000"):
        device.launch("wait_for_ever", 1, 32, device.allocate((), np.int32))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d, x: d.launch("scael", 1, 32), "no loaded kernel is named scael"),
        (lambda d, x: d.launch("library", 1, 32), "several kernels are named library"),
        (lambda d, x: d.launch("scale", 1, 32, x, x), "takes 4 arguments, not 2"),
        (lambda d, x: d.launch("scale", 1, 32, x, x, 2, 1.5), "argument 4 of scale is 1.5"),
        (lambda d, x: d.launch("scale", 1, 32, x, x, 2, 1 << 32), "not a 4-byte integer"),
        (lambda d, x: d.launch("scale", 1, 32, np.ones(8), x, 2, 8), "argument 1 of scale"),
        (lambda d, x: d.launch("scale", 0, 32, x, x, 2, 8), "outside CUDA's limits"),
        (lambda d, x: d.launch("scale", 1, (64, 64), x, x, 2, 8), "more than 1024 threads"),
        (lambda d, x: d.launch("scale", 1 << 30, 32, x, x, 2, 8), "more warps than the emulator's limit"),
        (lambda d, x: d.launch("scale", 1, 32, x, x, 2, 8, shared_bytes=1 << 20), "and an SM has"),
        (lambda d, x: d.upload(x, np.ones(8)), r"cannot upload float64\[8\] into float32\[8\]"),
        (lambda d, x: d.allocate(1 << 40, np.int8), "limit of 16 GiB"),
        (lambda d, x: x[::2], "must be contiguous"),
    ],
    ids=lambda value: "" if callable(value) else value,
)
def test_a_call_that_cannot_work_is_refused(device, call, message):
    with pytest.raises(InputError, match=message):
        call(device, device.allocate(8, np.float32))
