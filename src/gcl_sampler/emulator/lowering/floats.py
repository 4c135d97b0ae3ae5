"""Single- and double-precision instructions, and conversions."""

from collections.abc import Callable
from functools import reduce

from gcl_sampler._native._emulator import Format, Op
from gcl_sampler.emulator.lowering import reals
from gcl_sampler.emulator.lowering.assembler import Value
from gcl_sampler.emulator.lowering.decoder import Decoder, Lowering
from gcl_sampler.emulator.lowering.integers import INTEGER_TYPES, LOGIC, pack_small_integers, set_predicates
from gcl_sampler.emulator.lowering.reals import BITS, COMPARISONS, double, narrow, source

_SCALES = {"D8": 1 / 8, "D4": 1 / 4, "D2": 1 / 2, "M2": 2, "M4": 4, "M8": 8}
# Correctly rounded, where hardware is off by a bit or two. Angles are in turns.
_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "COS": lambda x: x.apply(Op.FMA, double(1), double(0.25)).apply(Op.SIN),
    "EX2": lambda x: x.apply(Op.EXP2),
    "LG2": lambda x: x.apply(Op.LOG2),
    "RCP": lambda x: x.apply(Op.RECIPROCAL),
    "RSQ": lambda x: x.apply(Op.SQRT).apply(Op.RECIPROCAL),
    "SIN": lambda x: x.apply(Op.SIN),
    "SQRT": lambda x: x.apply(Op.SQRT),
    "TANH": lambda x: x.apply(Op.TANH),
}


def _precision(d: Decoder) -> Format:
    return Format.F64 if d.name.startswith("D") else Format.F32


def _format(d: Decoder, default: str | None = "F32") -> Format:
    return Format[d.option(Format.__members__, default)]


def _arithmetic(d: Decoder) -> None:
    form, rounding, flush, destination = _precision(d), reals.rounding_of(d), d.flag("FTZ"), d.destination()
    terms = [reals.source_bits(d, form) for _ in range(3 if "FMA" in d.name else 2)]
    terms = [reals.flushed(term, form) if flush else term for term in terms]
    if scale := d.option(_SCALES, ""):  # in doubles these products are exact, so the result is rounded once
        factors = [*(reals.widen(term, form) for term in terms), d.value(double(_SCALES[scale]))]
        product = reduce(lambda a, b: reals.arithmetic("MUL", [a, b], Format.F64, rounding), factors)
        result = narrow(product, form, rounding)
    else:
        result = reals.arithmetic(d.name, terms, form, rounding)
    if d.flag("SAT"):
        result = narrow(reals.saturated(reals.widen(result, form)), form)
    d.write(destination, reals.flushed(result, form) if flush else result, BITS[form])


def _operands(d: Decoder) -> tuple[Value, Value]:
    flush = d.flag("FTZ")
    return source(d, _precision(d), flush), source(d, _precision(d), flush)


def _compare(d: Decoder) -> None:
    outputs, (a, b), other = d.output_predicates(), _operands(d), d.predicate()
    how = d.option((*COMPARISONS, "MIN", "MAX"))
    if how in COMPARISONS:
        return set_predicates(d, outputs, reals.compare(a, how, b), other)
    combine = LOGIC[d.option(LOGIC)]
    results = reals.prefers_first(a, b, d.value(how == "MIN")), reals.is_nan(a) & reals.is_nan(b)
    for output, result in zip(outputs, results, strict=False):
        d.write(output, combine(result, other))
    return None


def _compare_to_register(d: Decoder) -> None:
    destination, (a, b) = d.destination(), _operands(d)
    result = LOGIC[d.option(LOGIC)](reals.compare(a, d.option(COMPARISONS), b), d.predicate())
    d.write(destination, result.choose(reals.SINGLE_ONE if d.flag("BF") else -1, 0))


def _extreme(d: Decoder) -> None:
    destination, (a, b) = d.destination(), _operands(d)
    d.write(destination, narrow(reals.extreme(a, b, d.predicate(), d.flag("NAN")), Format.F32))


def _select(d: Decoder) -> None:
    destination, a, b = d.destination(), reals.source_bits(d, Format.F32), reals.source_bits(d, Format.F32)
    result = d.predicate().choose(a, b)
    d.write(destination, reals.flushed(result, Format.F32) if d.flag("FTZ") else result)


def _check_division(d: Decoder) -> None:
    """Whether a quotient needs the slow path, because an exponent is near the end of its range."""
    output = d.operand("predicate")
    a, b = (reals.source_bits(d, Format.F32).field(23, 8) - 127 for _ in range(2))

    def outside(exponent: Value, low: int, high: int) -> Value:
        return exponent.less(low) | d.value(high).less(exponent)

    d.write(output, outside(a, -102, 127) | outside(b, -125, 124) | outside(a - b, -124, 126))


def _function(d: Decoder) -> None:
    name, destination = d.option((*_FUNCTIONS, "RCP64H", "RSQ64H")), d.destination()
    if name.endswith("64H"):  # from and to a double's upper word
        argument = reals.flushed(reals.source_bits(d, Format.F32) << 32, Format.F64)
        return d.write(destination, reals.flushed(_FUNCTIONS[name[:3]](argument), Format.F64) >> 32)
    form = Format.F16 if d.flag("F16") else Format.F32
    flush = form == Format.F32 and name != "TANH"
    return d.write(destination, narrow(_FUNCTIONS[name](source(d, form, flush)), form, flush=flush))


def _round(d: Decoder) -> None:
    form, destination = _format(d), d.destination()
    result = source(d, form, d.flag("FTZ")).apply(Op.ROUND, variant=reals.rounding_of(d))
    d.write(destination, narrow(result, form), BITS[form])


def _real_to_real(d: Decoder) -> None:
    target, origin, flush = _format(d, None), _format(d, None), d.flag("FTZ")
    destination, real = d.destination(), source(d, origin, flush and origin == Format.F32)
    d.write(
        destination, narrow(real, target, reals.rounding_of(d), flush and target == Format.F32), BITS[target]
    )


def _pack(d: Decoder) -> None:
    """Converts two numbers at once: two singles, or the two that one register holds."""
    target, origin = _format(d, "F16"), _format(d)
    layout = d.option(("PACK_AB", "PACK_AB_MERGE_C", "UNPACK_B", "UNPACK_B_MERGE_C"))
    rounding, destination = reals.rounding_of(d), d.destination()
    if layout.startswith("PACK"):
        pair = [source(d, origin) for _ in range(2)]
    else:
        both = d.part(2 * BITS[origin])
        pair = [reals.widen(both >> start, origin) for start in (BITS[origin], 0)]
    if d.flag("RELU"):
        pair = [reals.rectified(real) for real in pair]
    if d.flag("SATFINITE"):
        pair = [reals.within_range(real, target) for real in pair]
    high, low = (narrow(real, target, rounding) for real in pair)
    upper_half = d.part(16) << 16 if layout.endswith("MERGE_C") else 0
    d.write(destination, high << BITS[target] | low | upper_half)


def _pack_as_integers(d: Decoder) -> None:
    d.option(("F32",))
    d.option(("NTZ",))  # NaN to zero
    rounding, lowest = reals.rounding_of(d), 0 if d.flag("RELU") else -(1 << 31)

    def read() -> Value:
        rounded = source(d, Format.F32).apply(Op.ROUND, variant=rounding)
        return rounded.apply(Op.TO_SIGNED, mode=32).maximum(lowest)

    pack_small_integers(d, read)


def _integer_to_real(d: Decoder) -> None:
    form, rounding, destination = _format(d), reals.rounding_of(d), d.destination()
    bits, signed = INTEGER_TYPES[d.option(INTEGER_TYPES, "S32")]
    real = d.part(bits, signed).apply(
        Op.FROM_SIGNED if signed else Op.FROM_UNSIGNED, mode=form, variant=rounding
    )
    d.write(destination, narrow(real, form, rounding), BITS[form])


def _real_to_integer(d: Decoder) -> None:
    form, destination = _format(d), d.destination()
    bits, signed = INTEGER_TYPES[d.option(INTEGER_TYPES, "S32")]
    real = source(d, form, d.flag("FTZ")).apply(Op.ROUND, variant=reals.rounding_of(d))
    result = real.apply(Op.TO_SIGNED if signed else Op.TO_UNSIGNED, mode=bits)
    if not d.flag("NTZ"):  # NaN to zero
        result = reals.is_nan(real).choose(1 << bits - 1, result)
    d.write(destination, result, bits)


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("FADD", "FMUL", "FFMA", "DADD", "DMUL", "DFMA"), _arithmetic),
    "DSETP": _compare,
    "F2F": _real_to_real,
    "F2FP": _pack,
    "F2I": _real_to_integer,
    "F2IP": _pack_as_integers,
    "FCHK": _check_division,
    "FMNMX": _extreme,
    "FRND": _round,
    "FSEL": _select,
    "FSET": _compare_to_register,
    "FSETP": _compare,
    "I2F": _integer_to_real,
    "I2FP": _integer_to_real,
    "MUFU": _function,
    "UF2FP": _pack,
}
