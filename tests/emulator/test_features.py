"""The less common instructions and the driver's services, on every generation, against NumPy."""

from pathlib import Path

import numpy as np
import pytest

from gcl_sampler._native._emulator import FaultKind
from gcl_sampler.corpus.truth import TruthSimulator
from gcl_sampler.emulator import EmulatedDevice
from gcl_sampler.emulator.driver import TraceDirectory
from gcl_sampler.emulator.loader import KernelFault
from gcl_sampler.emulator.module import read_module
from gcl_sampler.gpu import PRESETS
from gcl_sampler.support.errors import InputError
from tests.emulator.conftest import Recorder
from tests.real_simulators import ACCEL_SIM, real_binary

SOURCE = Path(__file__).with_name("features.cu")
GENERATIONS = {75: "turing", 80: "ampere", 86: "ampere", 89: "ada"}
WORDS = 2048


class Machine:
    def __init__(self, version, cubin):
        self.version, self.cubin, self.gpu = version, cubin, PRESETS[GENERATIONS[version]]
        self.device = self.new_device(Recorder())

    def new_device(self, sink):
        device = EmulatedDevice(self.gpu, sink, self.version)
        device.load(self.cubin)
        return device

    def run(self, kernel, *arrays, blocks=1, **options):
        """The arrays lie 1024 words apart."""
        data = b"".join(np.asarray(array).tobytes().ljust(4096, b"\0") for array in arrays).ljust(
            4 * WORDS, b"\0"
        )
        out = self.device.allocate(WORDS, np.uint32)
        self.device.launch(
            kernel, blocks, 64, self.device.to_device(np.frombuffer(data, "u4")), out, **options
        )
        return self.device.download(out)


@pytest.fixture(scope="module", params=GENERATIONS)
def gpu(request, cuda_tools, tmp_path_factory):
    cubin = tmp_path_factory.mktemp("features") / "features.cubin"
    cubin.write_bytes(read_module(SOURCE, request.param).cubin.image)
    return Machine(request.param, cubin)


def words(limit, count=64):
    return np.random.default_rng(limit).integers(limit, size=count, dtype=np.uint32)


def from_bfloat16(bits):
    return (bits.view("u2").astype("u4") << 16).view("f4")


def test_atomics_add_halves_alone_and_in_pairs(gpu):
    x = words(4, 128)  # small enough for every sum to be exact
    out = gpu.run("half_atomics", x)
    pairs, alternate = x.reshape(2, 64).sum(1).tolist(), x[:64].reshape(32, 2).sum(0).tolist()
    assert out[:3].view("f2").tolist() == pairs + pairs + alternate
    assert from_bfloat16(out[3:5]).tolist() == pairs + alternate


@pytest.mark.parametrize(("kernel", "real"), [("generic_singles", "f4"), ("generic_doubles", "f8")])
def test_float_atomics_reach_global_and_shared_memory_through_generic_pointers(gpu, kernel, real):
    x = words(1000)
    expected = [x[x % 2 == 0].sum(), x[x % 2 == 1].sum() + 64_000, x.sum()]
    assert gpu.run(kernel, x).view(real)[:3].tolist() == expected


def test_warps_hand_data_over_at_barriers_named_by_registers(gpu):
    x = words(1000)
    expected = [x[32:], x[32:] + 1, x[32:] + 2, np.arange(32, 64)]
    np.testing.assert_array_equal(gpu.run("named_barriers", x)[:128].reshape(4, 32), expected)


def test_prefetches_and_sleeps_change_nothing_and_the_clock_advances(gpu):
    out = gpu.run("hints", words(1000), blocks=2)
    assert out[:69].tolist() == [*words(1000), 0, 1, gpu.gpu.sm_count, 0, 1]


def test_pairs_of_halves_multiply_as_complex_numbers_and_keep_a_nan(gpu):
    a, b = x = words(20, 256).astype("f2").reshape(2, 128)
    b[:2] = np.nan
    product, smaller = gpu.run("half_pairs", x)[:128].view("f2").reshape(2, 128)
    u, v = x.astype("f4").view("c8")
    np.testing.assert_array_equal(product, (u * v + u).view("f4"))
    np.testing.assert_array_equal(smaller, np.minimum(a, b))


def test_packed_integer_instructions(gpu):
    a, b, c = x = words(1 << 32, 192).reshape(3, 64)

    def parts(word, kind):
        return word.view(kind).reshape(64, -1).astype(np.int64)

    def joined(values):
        return values.astype("u1").copy().view("u4")[:, 0]

    (sa, sb), (ua, ub) = ((parts(a, kind), parts(b, kind)) for kind in ("i1", "u1"))
    ia, ib, wide_c = parts(a, "i4")[:, 0], parts(b, "i4")[:, 0], c.astype(np.int64)
    pool, start = np.hstack([ua, ub]), wide_c[:, None] % 4
    expected = [
        abs(ua - ub).sum(1),
        abs(sa - sb).sum(1),
        joined(abs(ua - ub)),
        joined(abs(sa - sb)),
        abs(parts(a, "u2") - parts(b, "u2")).sum(1),
        joined((sa + sb).clip(-128, 127)),
        joined(np.minimum(ua, ub)),
        (sa * sb).sum(1) + c,
        (parts(a, "i2") * sb[:, :2]).sum(1) + c,
        (parts(a, "u2") * ub[:, 2:]).sum(1) + c,
        joined(np.take_along_axis(pool, start + np.arange(4), 1)),
        joined(np.take_along_axis(pool, (start - np.arange(4)) % 8, 1)),
        (ia + ib).clip(-(2**31), 2**31 - 1),
        wide_c << 16 | (ia >> 23).clip(-128, 127) % 256 << 8 | (ib >> 23).clip(-128, 127) % 256,
        wide_c << 8 | (ia >> 26).clip(0, 15) << 4 | (ib >> 26).clip(0, 15),
        np.rint((ia >> 20) / 4).clip(0, 255),
    ]
    found = gpu.run("packed_integers", x)[:1024].reshape(64, 16).T
    np.testing.assert_array_equal(found, np.array(expected, np.int64) % 2**32)


@pytest.mark.parametrize(
    ("column", "fraction_bits", "lowest", "largest"), [(2, 3, -6, 448), (3, 2, -14, 57344)]
)
def test_eight_bit_floats_round_to_nearest_and_saturate(gpu, column, fraction_bits, lowest, largest):
    random = np.random.default_rng(0)
    x = (random.normal(size=128) * 2.0 ** random.integers(-18, 18, 128)).astype("f4")
    unit = 2.0 ** (np.maximum(np.floor(np.log2(abs(x))), lowest) - fraction_bits)
    found = gpu.run("quarter_floats", x)[column:256:4].copy().view("f2")
    np.testing.assert_array_equal(found, (np.rint(x / unit) * unit).clip(-largest, largest))


def test_printf_prints_as_c_does_in_the_order_of_the_threads(gpu, capsys):
    gpu.run("greet", blocks=2)
    assert capsys.readouterr().err.splitlines() == [
        f"{block}.{thread:02} {thread / 8:5.2f}|ok  |-1099511627776 0xff z   7%"
        for block in range(2)
        for thread in (0, 31, 62)
    ]


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        (1, FaultKind.ASSERT, r"`in\[T\] != 1` at .*\.cu:\d+ is false in thread 40"),
        (2, FaultKind.TRAP, "__trap"),
        (3, FaultKind.ILLEGAL_ADDRESS, "makes thread 40 access 0x3, outside every allocation"),
    ],
)
def test_an_assertion_a_trap_or_printing_a_wild_string_stops_the_kernel(gpu, value, kind, message):
    gpu.run("check")
    with pytest.raises(KernelFault, match=message) as raised:
        gpu.run("check", np.uint32([0] * 40 + [value]))
    assert raised.value.kind == kind


def test_a_kernel_allocates_its_own_memory(gpu):
    np.testing.assert_array_equal(gpu.run("own_heap", words(1000))[:64], words(1000) + 1)


@pytest.mark.parametrize(
    ("name", "shape", "limits", "store", "total", "first_version"),
    [
        ("s8", (16, 16, 16), (-128, 128), lambda x: x.astype("i1"), "i4", 75),
        ("u8", (32, 8, 16), (0, 256), lambda x: x.astype("u1"), "i4", 75),
        ("s4", (8, 8, 32), (-8, 8), lambda x: (x[:, ::2] % 16 + 16 * x[:, 1::2]).astype("u1"), "i4", 75),
        ("bf16", (16, 16, 16), (-99, 99), lambda x: x.astype("f4").view("u2")[:, 1::2], "f4", 80),
        ("tf32", (16, 16, 8), (-999, 999), lambda x: x.astype("f4"), "f4", 80),
        ("f64", (8, 8, 4), (-(10**7), 10**7), lambda x: x.astype("f8"), "f8", 80),
        ("e5m2", (16, 8, 32), (-8, 8), lambda x: x.astype("f2").view("u1")[:, 1::2], "f4", 89),
    ],
)
def test_tensor_cores_multiply(gpu, name, shape, limits, store, total, first_version):
    (rows, columns, depth), random = shape, np.random.default_rng(0)
    a, b = (random.integers(*limits, (count, depth)) for count in (rows, columns))
    if gpu.version < first_version:
        with pytest.raises(InputError, match="no loaded kernel"):
            gpu.run(f"product_{name}")
        return
    found = gpu.run(f"product_{name}", store(a), store(b)).view(total)[: rows * columns]
    np.testing.assert_array_equal(found.reshape(rows, columns), a @ b.T + 5)


def test_tensor_cores_count_differing_bits(gpu):
    a, b = words(1 << 32).reshape(2, 8, 4)
    expected = np.bitwise_count(a[:, None] ^ b).sum(2)
    np.testing.assert_array_equal(gpu.run("product_bits", a, b)[:64].reshape(8, 8), expected)


@pytest.mark.parametrize("gpu", [80, 86, 89], indirect=True)
def test_a_partial_copy_fills_the_rest_with_zeros(gpu):
    x = words(1 << 32, 256).view("u1").reshape(64, 16)
    expected = np.where(np.arange(16) < np.arange(64)[:, None] % 17, x, 0)
    np.testing.assert_array_equal(gpu.run("partial_copies", x)[:256].view("u1").reshape(64, 16), expected)


def test_a_barrier_in_shared_memory_awaits_threads_and_copies(gpu):
    x = words(1000, 192)
    np.testing.assert_array_equal(gpu.run("split_barrier", x)[:64], x.reshape(3, 64).sum(0)[::-1])


def test_groups_smaller_than_a_warp_reduce_and_vote(gpu):
    x = words(1000)
    odd, out = x % 2, gpu.run("tiles", x)[:192].reshape(3, 64)
    np.testing.assert_array_equal(out[0], x.reshape(8, 8).sum(1).repeat(8))
    np.testing.assert_array_equal(out[1], (odd.reshape(8, 8) << np.arange(8)).sum(1).repeat(8))
    np.testing.assert_array_equal(out[2], (x * odd).reshape(2, 32).sum(1).repeat(32) * odd)


def test_the_blocks_of_a_cooperative_launch_wait_for_one_another(gpu):
    x = words(1000, 320)
    np.testing.assert_array_equal(
        gpu.run("whole_grid", x, blocks=5, cooperative=True)[:320], np.roll(x, -128)
    )
    with pytest.raises(KernelFault, match="__trap"):
        gpu.run("whole_grid", x, blocks=5)
    with pytest.raises(InputError, match="the GPU holds only"):
        gpu.run("whole_grid", x, blocks=5000, cooperative=True)


def test_pointers_to_functions_and_to_constant_data(gpu):
    x, lane = words(1000), np.arange(64)
    picked = np.where(x % 3, np.array([2, 3, 5, 7])[lane % 4], x[lane % 4])
    np.testing.assert_array_equal(gpu.run("pointers", x)[:64], np.where(x % 2, picked**2, 2 * picked))


@pytest.mark.parametrize("gpu", [75, 86], indirect=True)
def test_accel_sim_simulates_every_kernel(gpu, tmp_path):
    binary = real_binary(ACCEL_SIM)
    sink = TraceDirectory(tmp_path)
    device = gpu.new_device(sink)
    kernels = read_module(gpu.cubin, gpu.version).kernels
    zeros, out = (device.allocate(WORDS, np.uint32) for _ in range(2))
    for kernel in kernels:
        device.launch(kernel.name, 2, 64, zeros, out, cooperative=kernel.name == "whole_grid")
    sink.finish()
    (tmp_path / "quick.config").write_text("-gpgpu_kernel_launch_latency 0\n")
    simulator = TruthSimulator.open(Path(binary), gpu.gpu.name, tmp_path / "quick.config")
    simulator.simulate(tmp_path, tmp_path / "truth.csv")
    assert len((tmp_path / "truth.csv").read_text().splitlines()) == 1 + len(kernels)
