"""Floating-point values on the lane machine, which computes with every format as a double."""

import struct

from gcl_sampler._native._emulator import Format, Op, Rounding
from gcl_sampler.emulator.lowering.assembler import Term, Value
from gcl_sampler.emulator.lowering.decoder import Decoder, Unsupported
from gcl_sampler.emulator.sass import Operand

SINGLE_ONE = 0x3F80_0000
BITS = {Format.F16: 16, Format.BF16: 16, Format.F32: 32, Format.F64: 64, Format.E4M3: 8, Format.E5M2: 8}
# Bits 0 to 3 accept less, equal, greater and unordered.
COMPARISONS = {
    name: accepted
    for accepted, name in enumerate(
        ("F", "LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU", "EQU", "LEU", "GTU", "NEU", "GEU", "T")
    )
}

_EXPONENT_FIELDS = {Format.F16: 0x7C00, Format.BF16: 0x7F80, Format.F32: 0x7F80_0000, Format.F64: 0x7FF << 52}
_LARGEST = {Format.F16: 65504.0, Format.BF16: 255 * 2.0**120, Format.E4M3: 448.0, Format.E5M2: 57344.0}
_ROUNDINGS = {
    **dict.fromkeys(("RN", "ROUND"), Rounding.NEAREST),
    **dict.fromkeys(("RM", "FLOOR"), Rounding.DOWN),
    **dict.fromkeys(("RP", "CEIL"), Rounding.UP),
    **dict.fromkeys(("RZ", "TRUNC"), Rounding.ZERO),
}


def double(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def rounding_of(d: Decoder) -> Rounding:
    return _ROUNDINGS[d.option(_ROUNDINGS, "RN")]


def flushed(bits: Value, form: Format) -> Value:
    """Subnormal numbers become zeros of the same sign."""
    return bits.apply(Op.FLUSH, _EXPONENT_FIELDS[form], 1 << BITS[form] - 1)


def widen(bits: Value, form: Format, flush: bool = False) -> Value:
    bits = flushed(bits, form) if flush else bits
    return bits if form == Format.F64 else bits.apply(Op.WIDEN, mode=form)


def narrow(real: Value, form: Format, rounding: Rounding = Rounding.NEAREST, flush: bool = False) -> Value:
    bits = real if form == Format.F64 else real.apply(Op.NARROW, mode=form, variant=rounding)
    return flushed(bits, form) if flush else bits


def signed_as(operand: Operand, bits: Value, form: Format) -> Value:
    """The bits with the operand's `|x|` and `-x` applied."""
    sign = 1 << BITS[form] - 1
    return (bits & ~sign if operand.absolute else bits) ^ (sign if operand.prefix == "-" else 0)


def source_bits(d: Decoder, form: Format) -> Value:
    operand = d.operand()
    if operand.suffix not in (("", "H0", "H1", "H0_H0", "H1_H1") if BITS[form] == 16 else ("",)):
        raise Unsupported(f"the operand modifier .{operand.suffix} is unknown")
    bits = d.bits(Operand(operand.kind, operand.name), max(32, BITS[form]))
    return signed_as(operand, bits >> 16 * operand.suffix.startswith("H1"), form)


def source(d: Decoder, form: Format, flush: bool = False) -> Value:
    return widen(source_bits(d, form), form, flush)


def compare(a: Value, how: str, b: Term) -> Value:
    return a.apply(Op.COMPARE, b, mode=COMPARISONS[how])


def is_nan(real: Value) -> Value:
    return compare(real, "NAN", real)


def saturated(real: Value) -> Value:
    return compare(real, "GT", 0).choose(compare(real, "LT", double(1)).choose(real, double(1)), 0)


def rectified(real: Value) -> Value:
    return compare(real, "GTU", 0).choose(real, 0)


def within_range(real: Value, form: Format) -> Value:
    """A number beyond the format's finite ones becomes the nearest of them. A NaN stays."""
    largest, sign = double(_LARGEST[form]), 1 << 63
    return compare(real & ~sign, "GT", largest).choose(real & sign | largest, real)


def prefers_first(a: Value, b: Value, smaller: Value) -> Value:
    """Whether a minimum (or maximum) is `a`: a number beats a NaN, and -0 is below +0."""
    ordered = compare(a, "EQ", b).choose(a.less(b), compare(a, "LT", b)).equals(smaller)
    return is_nan(a).choose(0, is_nan(b) | ordered)


def extreme(a: Value, b: Value, smaller: Value, keeps_nan: bool) -> Value:
    result = prefers_first(a, b, smaller).choose(a, b)
    return compare(a, "NAN", b).choose(double(float("nan")), result) if keeps_nan else result


def arithmetic(name: str, terms: list[Value], form: Format, rounding: Rounding) -> Value:
    """A sum, a product or both, with one rounding. Terms and result are the bits of singles or of doubles."""
    a, *rest = terms
    op, one = (Op.FMA_SINGLE, SINGLE_ONE) if form == Format.F32 else (Op.FMA, double(1))
    # This zero leaves the sign of a zero product alone.
    neutral = 0 if rounding == Rounding.DOWN else 1 << BITS[form] - 1
    b, c = (one, rest[0]) if "ADD" in name else (rest[0], neutral) if "MUL" in name else rest
    return a.apply(op, b, c, variant=rounding)
