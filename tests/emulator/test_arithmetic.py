"""What nvcc makes of C++ expressions must compute what Python and NumPy say they mean."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def results(device, kernel, x, y, count):
    out = device.allocate((count, *x.shape), x.dtype)
    device.launch(kernel, math.ceil(len(x) / 96), 96, device.to_device(x), device.to_device(y), out, len(x))
    return device.download(out)


def check(device, kernel, x, y, expected, compare=np.testing.assert_array_equal):
    found = results(device, kernel, x, y, len(expected))
    for number, row in enumerate(expected):
        compare(found[number], row, err_msg=f"result {number}")


def integer_pairs(bits):
    top = 1 << bits - 1
    rng = np.random.default_rng(bits)
    edges = [1, 2, -2, 7, 32, 255, top - 1, -top, 1 << bits // 2, -(1 << bits // 2), (1 << bits // 2) - 1]
    random = (rng.integers(-top, top, (300, 2)) >> rng.integers(bits - 2, size=(300, 2))).tolist()
    return [*itertools.product([0, -1, *edges], edges), *((a, b) for a, b in random if b)]


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def quotient(a, b):
    return int(Fraction(a, b))


def check_integers(device, kernel, bits, reference):
    pairs = integer_pairs(bits)
    rows = [
        [signed(int(r), bits) for r in reference(a, b, a % (1 << bits), b % (1 << bits))] for a, b in pairs
    ]
    check(device, kernel, *np.array(pairs, f"int{bits}").T, np.array(rows).T)


def test_32_bit_integers_compute_as_in_python(device):
    def reference(a, b, u, v):
        pool = (v << 32 | u).to_bytes(8, "little")
        yield from (quotient(a, b), a - b * quotient(a, b), u // v, u % v, quotient(a, 7), u % 10)
        yield from (a * b >> 32, u * v >> 32, min(a, b), max(u, v), abs(a))
        yield from (a >> v % 32, u >> v % 32, u << v % 32, (v << 32 | u) << (v >> 3) % 32 >> 32)
        yield from (u.bit_count(), 32 - u.bit_length(), (u & -u).bit_length(), int(f"{u:032b}"[::-1], 2))
        yield int.from_bytes([pool[3], pool[4], pool[1], pool[6]], "little")
        yield from (signed(a >> 3, 8) + signed(b, 16), (a & b) ^ (~a | 5))
        yield 3 + sum(signed(pool[i], 8) * signed(pool[4 + i], 8) for i in range(4))
        yield from (abs(a - b) + 1, signed(a, 24) * signed(b, 24), (u >> 5) % (1 << v % 16))
        yield (v << 32 | u) >> min(v % 64, 32)

    check_integers(device, "int32", 32, reference)


def test_64_bit_integers_compute_as_in_python(device):
    def reference(a, b, u, v):
        yield from (a + b, a - b, u - v - (u >> 1), -a, a * b, quotient(a, b), a - b * quotient(a, b))
        yield from (u // v, u % v, quotient(a, 1000), u * v >> 64, a * b >> 64, a >> v % 64, u >> v % 64)
        yield from (u << v % 64, min(a, b), max(u, v), abs(a), a == b, a <= b, u > v)
        yield from (u.bit_count(), 64 - u.bit_length(), a - b * 8, signed(a, 32) * signed(b, 32) - a)

    check_integers(device, "int64", 64, reference)


def real_pairs(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(1)
    edges = [0.0, 0.5, -1.5, 2.5, -3, limits.max, -limits.tiny, 5 * limits.smallest_subnormal, np.inf, np.nan]
    spread = np.ldexp(rng.normal(size=(200, 2)), rng.integers(limits.minexp - 9, limits.maxexp - 3, (200, 2)))
    return (
        np.vstack([list(itertools.product(edges, edges)), spread, rng.normal(0, 9, (200, 2))]).astype(dtype).T
    )


def exact_results(a, b):
    rounded = [np.floor(a), np.ceil(a), np.trunc(a), np.rint(a)]
    return [
        a + b,
        a * b,
        a / b,
        1 / a,
        np.sqrt(a),
        np.fmin(a, b),
        np.fmax(a, -b),
        *rounded,
        np.fmod(a, b),
        np.copysign(a, b),
        a < b,
    ]


def directed(operation, a, b, direction):
    """The nearest single that is not beyond the exact result in the other direction."""
    nearest = operation(a, b)
    if not (np.isfinite(a) and np.isfinite(b)):
        return nearest
    exact = operation(Fraction(float(a)), Fraction(float(b)))
    beyond = float(nearest) > exact if direction < 0 else float(nearest) < exact
    return np.nextafter(nearest, np.float32(direction * np.inf)) if beyond else nearest


def test_single_precision_is_rounded_as_ieee_754_says(device):
    a, b = real_pairs(np.float32)
    down = [directed(lambda x, y: x + y, x, y, -1) for x, y in zip(a, b, strict=True)]
    up = [directed(lambda x, y: x * y, x, y, 1) for x, y in zip(a, b, strict=True)]
    check(device, "exact32", a, b, [*exact_results(a, b), np.clip(np.nan_to_num(a), 0, 1), down, up])


def test_double_precision_is_rounded_as_ieee_754_says(device):
    a, b = real_pairs(np.float64)
    check(device, "exact64", a, b, exact_results(a, b))


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_the_maths_library_is_within_a_few_units_in_the_last_place(device, name, dtype):
    rng = np.random.default_rng(2)
    x, y = (10 ** rng.uniform(-3, 11, 200)).astype(dtype), rng.uniform(-3, 3, 200).astype(dtype)
    a, b = x.astype(np.longdouble), y.astype(np.longdouble)
    expected = [np.exp(b), np.log(a), np.sin(a), np.cos(a), np.tanh(b), a**b, np.arctan2(a, b), a**-0.5]
    expected += [np.cbrt(a), np.hypot(a, b), np.log2(a)]

    def compare(found, row, err_msg):
        np.testing.assert_allclose(found, row, rtol=4 * np.finfo(dtype).eps, err_msg=err_msg)

    check(device, f"library<{name}>", x, y, expected, compare)


def test_conversions_round_and_saturate(device):
    rng = np.random.default_rng(3)
    d = np.append(rng.normal(size=300) * 10 ** rng.uniform(-9, 11, 300), [0.5, -2.5, 65519, 65520, 2**-25])
    w = rng.integers(-(1 << 63), 1 << 63, len(d)) >> rng.integers(60, size=len(d))
    f = d.astype(np.float32)
    bits, wide, int32 = f.view(np.uint32), f.astype(np.float64), (-(2**31), 2**31 - 1)
    expected = [
        f,
        np.trunc(wide).clip(*int32),
        np.trunc(wide).clip(0, 2**32 - 1),
        np.floor(wide).clip(*int32),
    ]
    expected += [np.rint(f), np.trunc(d).clip(*int32), np.ceil(d), w.astype(np.float32)]
    expected += [
        w.view(np.uint64).astype(np.float64),
        w.astype(np.uint32).astype(np.float32),
        w.astype(np.int16),
    ]
    expected += [
        (w >> 8) % 256,
        f.astype(np.float16),
        ((bits + 0x7FFF + (bits >> 16) % 2) >> 16 << 16).view(np.float32),
    ]
    check(device, "convert", d, w, expected)


def test_half_precision_pairs_compute_as_in_numpy(device):
    rng = np.random.default_rng(4)
    x, y = (rng.normal(size=(2, 300, 2)) * 10 ** rng.uniform(-5, 3, (2, 300, 2))).astype(np.float16)
    a, b = x.astype(np.float64), y.astype(np.float64)
    (ax, ay), (bx, by) = a.T, b.T

    def pair(low, high):
        return np.stack([low, high], axis=1)

    expected = [a + b, a - b, a * b, a * b + a, np.maximum(a, b), a < b, abs(a), pair(ax * by, ay + 1.5)]
    expected += [np.where((ax > bx)[:, None], a, b), pair(ay * 3, bx), pair(ax / bx, np.sqrt(abs(ay)))]
    expected += [a * [2, -0.25] + b, pair(np.trunc(ax), np.floor(ay))]
    check(device, "halves", x, y, np.array(expected).astype(np.float16))
