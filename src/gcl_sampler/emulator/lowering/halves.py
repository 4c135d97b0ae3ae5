"""Instructions on pairs of 16-bit numbers."""

from collections.abc import Iterable

from gcl_sampler._native._emulator import Format, Rounding
from gcl_sampler.emulator.lowering import reals
from gcl_sampler.emulator.lowering.assembler import Value
from gcl_sampler.emulator.lowering.decoder import Decoder, Lowering, Unsupported
from gcl_sampler.emulator.lowering.integers import LOGIC
from gcl_sampler.emulator.lowering.reals import COMPARISONS, narrow, widen
from gcl_sampler.emulator.sass import Operand

# Where the low and the high number of an operand come from.
_SWIZZLES = {"": (0, 16), "H1_H0": (0, 16), "H0_H0": (0, 0), "H1_H1": (16, 16), "H0_H1": (16, 0)}


def _sources(d: Decoder, count: int) -> tuple[Format, list[list[Value]]]:
    """The format, and the operands of the low half of the result and of the high half."""
    form, flush = Format.BF16 if d.flag("BF16_V2") else Format.F16, d.flag("FTZ")
    low, high = [], []
    for _ in range(count):
        operand = d.operand()
        if operand.kind == "real":  # printed as two numbers
            d.operand("real")
        bits, swizzle = d.bits(Operand(operand.kind, operand.name)), operand.suffix
        if swizzle == "F32":  # one single, for both
            bits, swizzle = narrow(widen(bits, Format.F32), form, Rounding.ZERO), "H0_H0"
        elif swizzle == "H0_NH1":  # the numbers change places, and the new low one is negated
            bits, swizzle = bits ^ 1 << 31, "H0_H1"
        if swizzle not in _SWIZZLES:
            raise Unsupported(f"the operand modifier .{swizzle} is unknown")
        pair = [
            widen(reals.signed_as(operand, bits >> start, form), form, flush) for start in _SWIZZLES[swizzle]
        ]
        low.append(pair[0])
        high.append(pair[1])
    return form, [low, high]


def packed(halves: Iterable[Value]) -> Value:
    low, high = halves
    return high << 16 | low


def _arithmetic(d: Decoder) -> None:
    d.flag("MMA")  # names the pipeline
    destination, flush = d.destination(), "FTZ" in d.sass.opcode
    form, operands = _sources(d, 3 if "FMA" in d.name else 2)
    results = [reals.arithmetic(d.name, terms, Format.F64, Rounding.NEAREST) for terms in operands]
    if d.flag("SAT"):
        results = [reals.saturated(result) for result in results]
    if d.flag("RELU"):
        results = [reals.rectified(result) for result in results]
    if d.flag("F32"):
        d.write(destination, narrow(results[0], Format.F32))
    else:
        d.write(destination, packed(narrow(result, form, flush=flush) for result in results))


def _extreme(d: Decoder) -> None:
    destination, (form, operands), smaller = d.destination(), _sources(d, 2), d.predicate()
    keeps_nan = d.flag("NAN")
    d.write(destination, packed(narrow(reals.extreme(a, b, smaller, keeps_nan), form) for a, b in operands))


def _comparisons(d: Decoder) -> tuple[Format, list[Value]]:
    (form, operands), other = _sources(d, 2), d.predicate()
    how, combine = d.option(COMPARISONS), LOGIC[d.option(LOGIC)]
    return form, [combine(reals.compare(a, how, b), other) for a, b in operands]


def _compare(d: Decoder) -> None:
    outputs = d.operand("predicate"), d.operand("predicate")
    for output, result in zip(outputs, _comparisons(d)[1], strict=True):
        d.write(output, result)


def _compare_to_register(d: Decoder) -> None:
    destination, (form, results) = d.destination(), _comparisons(d)
    true = narrow(d.value(reals.double(1)), form) if d.flag("BF") else 0xFFFF
    d.write(destination, packed(result.choose(true, 0) for result in results))


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("HADD2", "HMUL2", "HFMA2"), _arithmetic),
    "HMNMX2": _extreme,
    "HSET2": _compare_to_register,
    "HSETP2": _compare,
}
