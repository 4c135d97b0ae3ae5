"""Threads that diverge, meet and share memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TOTALS = np.dtype(
    [
        *((name, "i4") for name in ("sum", "low", "high", "bits", "wrapped", "locked")),
        *(("wide", "i8"), ("real", "f8"), ("shared_real", "f4"), ("shared_high", "i4")),
    ]
)


def run(device, kernel, x, rows):
    out = device.allocate((rows, len(x)), np.int32)
    device.launch(kernel, 1, len(x), device.to_device(x.astype(np.int32)), out)
    return device.download(out)


def test_shuffles_votes_and_counting_barriers_see_the_right_lanes(device):
    x = np.random.default_rng(1).permutation(64).reshape(2, 32)
    lane, bit = np.arange(32), 1 << np.arange(32)

    def per_warp(values):
        return np.repeat(values, 32)

    expected = [
        per_warp(x[:, 5]),
        x[:, lane // 8 * 8 + 3],
        x[:, np.where(lane % 16 < 3, lane, lane - 3)],
        x[:, np.where(lane < 30, lane + 2, lane)],
        x[:, lane ^ 9],
        per_warp(x % 2 @ bit),
        per_warp((x == 7).any(axis=1)),
        per_warp((x != 7).all(axis=1)),
        (x[:, :, None] % 4 == x[:, None] % 4) @ bit,
        *(np.full(64, result) for result in (32, 1, 0)),
        np.where(x % 2, [[warp[warp % 2 == 1][0]] for warp in x], -1),
    ]
    if device.binary_version >= 80:
        expected += [per_warp(x.sum(axis=1)), per_warp(x.max(axis=1))]
    found = run(device, "lanes", x.ravel(), len(expected))
    assert_array_equal(found, [row.ravel().astype(np.int32) for row in expected])


def test_atomics_lose_no_update(device):
    x = np.random.default_rng(2).integers(-999, 999, 3 * 80, dtype=np.int32)
    totals, tickets = device.allocate((), TOTALS), device.allocate(len(x), np.int32)
    device.launch("atomics", 3, 80, device.to_device(x), totals, tickets)
    total = int(x.sum())
    in_global = total, x.min(), x.max(), np.bitwise_xor.reduce(x), 0, 2 * len(x), total << 30, total / 2
    assert device.download(totals).item() == (*in_global, total, x.max())
    assert_array_equal(np.bincount(device.download(tickets)), [24] * 10)


def test_lanes_of_one_warp_take_turns_at_a_lock(device):
    counter = device.allocate((), np.int32)
    device.launch("spin_lock", 2, 40, device.allocate((), np.int32), counter)
    assert device.download(counter) == 80


def collatz(value):
    return 0 if value <= 1 else 1 + collatz(3 * value + 1 if value % 2 else value // 2)


def test_calls_switches_and_generic_pointers_follow_each_thread(device):
    x = np.random.default_rng(3).integers(1, 200, 64)
    expected = [
        [
            collatz(a),
            a * (a % 16),
            [3 * a, 6, x[0] + x[1]][a % 3],
            [2, 3, 5, 7, 11, 13, 17, 19][a % 8] + (a % 4) ** 2,
            [collatz(a + 1), x[1], 5, x[2] // a, 3, a * (a % 7), 0, -a][a % 8],
        ]
        for a in x.tolist()
    ]
    assert_array_equal(run(device, "branches", x, 5).T, expected)


def test_threads_recurse_to_different_depths(device):
    assert_array_equal(run(device, "recursion", np.arange(40), 1)[0], [0, 1, 1, 2, 3, 5, 8, 13] * 5)


def test_narrow_loads_extend_and_narrow_stores_truncate(device):
    small, words = np.arange(-16, 16, dtype=np.int8) * 7, np.arange(-700, 580, 40, dtype=np.int16)
    out, low = device.allocate(32, np.int16), device.allocate(32, np.uint8)
    device.launch("narrow", 1, 32, device.to_device(small), device.to_device(words), out, low)
    assert_array_equal(device.download(out), np.trunc(small * words.astype(int) / 3))
    assert_array_equal(device.download(low), words % 256)


def test_threads_know_their_place_in_three_dimensions(device):
    out = device.allocate((24, 105), np.int32)
    device.launch("coordinates", (2, 3, 4), (7, 5, 3), out)
    assert_array_equal(device.download(out), np.add.outer(1000 * np.arange(24), np.arange(105)))


@pytest.mark.parametrize(
    ("kernel", "dtype", "transposed"),
    [
        ("product<nvcuda::wmma::row_major, float>", np.float32, False),
        ("product<nvcuda::wmma::col_major, __half>", np.float16, True),
    ],
)
def test_tensor_cores_multiply_matrices(device, kernel, dtype, transposed):
    a, b, c = np.random.default_rng(4).integers(-8, 8, (3, 16, 16)).astype(np.float16)
    result = device.to_device(c.astype(dtype))
    device.launch(kernel, 1, 32, device.to_device(a), device.to_device(b), result)
    a[15] = 0
    assert_array_equal(device.download(result), (a.T if transposed else a) @ b + c)
