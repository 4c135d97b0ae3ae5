"""Integer, bit and predicate instructions. Their uniform twins (UIADD3 and so on) behave the same."""

import operator
from collections.abc import Callable

from gcl_sampler._native._emulator import Op
from gcl_sampler.emulator.lowering.assembler import WORD, Value
from gcl_sampler.emulator.lowering.decoder import Decoder, Lowering, Unsupported
from gcl_sampler.emulator.sass import Operand

LOGIC: dict[str, Callable[[Value, Value], Value]] = {
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
}
INTEGER_TYPES = {
    f"{'S' if signed else 'U'}{bits}": (bits, signed) for bits in (8, 16, 32, 64) for signed in (True, False)
}

# Bits 0 to 2 accept less, equal and greater.
_COMPARISONS = {
    name: accepted for accepted, name in enumerate(("F", "LT", "EQ", "LE", "GT", "NE", "GE", "T"))
}
# PRMT's named patterns, as four sets of selectors of which the operand's two lowest bits pick one.
_PERMUTATIONS = {
    "F4E": 0x6543_5432_4321_3210,
    "B4E": 0x0123_7012_6701_5670,
    "RC8": 0x3333_2222_1111_0000,
    "ECL": 0x3333_3222_3211_3210,
    "ECR": 0x3210_2210_1110_0000,
    "RC16": 0x3232_1010_3232_1010,
}


def set_predicates(d: Decoder, outputs: list[Operand], result: Value, other: Value) -> None:
    """Write a SETP's outputs: the result and its opposite, each combined with the predicate `other`."""
    logic = d.option(LOGIC)
    is_neutral = logic == "AND" and other == d.value(1)
    for negated, output in enumerate(outputs):
        if not output.name.endswith("T"):
            d.write(output, result ^ negated if is_neutral else LOGIC[logic](result ^ negated, other))


def _move(d: Decoder) -> None:
    d.write(d.destination(), d.integer())


def _add(d: Decoder) -> None:
    destination, carries = d.destination(), d.output_predicates()
    total = d.integer() + d.integer() + d.integer()
    if d.flag("X"):
        total = total + d.predicate() + d.predicate()
    d.write(destination, total)
    for count, carry in enumerate(carries):
        d.write(carry, d.value(count).less(total >> 32))


def _multiply_add(d: Decoder) -> None:
    d.flag("MOV", "IADD", "SHL")  # the disassembler's names for special cases
    form, signed = d.option(("WIDE", "HI"), ""), not d.flag("U32")
    destination, carries = d.destination(), d.output_predicates()
    if carries and not form:
        raise Unsupported("its carry is unknown")
    product = d.integer(signed and bool(form)) * d.integer(signed and bool(form))
    partial = product + d.integer(bits=64 if form else 32)
    total = partial + d.predicate() if d.flag("X") else partial
    d.write(destination, total >> 32 if form == "HI" else total, 64 if form == "WIDE" else 32)
    for carry in carries:
        d.write(carry, partial.below(product) | total.below(partial))


def _shift_add(d: Decoder) -> None:
    destination, carries = d.destination(), d.output_predicates()
    source = d.operand()
    shifted, addend = d.bits(Operand(source.kind, source.name)), d.integer()
    high = d.flag("HI")
    if high:
        shifted = shifted.field(0, 32, signed=True) if d.flag("SX32") else shifted.apply(Op.PAIR, d.integer())
    shifted = (shifted << d.immediate()).field(32 * high, 32)
    if source.prefix:
        shifted = (shifted ^ WORD) + int(source.prefix == "-")
    total = shifted + addend + (d.predicate() if d.flag("X") else 0)
    d.write(destination, total)
    for carry in carries:
        d.write(carry, d.value(WORD).less(total))


def _funnel_shift(d: Decoder) -> None:
    bits, signed = INTEGER_TYPES[d.option(("U32", "S32", "U64", "S64"))]
    destination, low, distance, high = d.destination(), d.integer(), d.integer(), d.integer()
    distance = distance & bits - 1 if d.flag("W") else distance.minimum(bits)
    op = Op.SHIFT_LEFT if d.option(("L", "R")) == "L" else Op.SHIFT_SIGNED if signed else Op.SHIFT_RIGHT
    d.write(destination, low.apply(Op.PAIR, high).apply(op, distance) >> 32 * d.flag("HI"))


def _logic(d: Decoder) -> None:
    d.option(("LUT",))
    tests, destination = d.output_predicates(), d.destination()
    result = d.integer().apply(Op.TABLE, d.integer(), d.integer(), d.immediate())
    combine, other = LOGIC["AND" if d.flag("PAND") else "OR"], d.predicate()
    d.write(destination, result)
    for test in tests:
        d.write(test, combine((result & WORD).choose(1, 0), other))


def _sign_bit(d: Decoder) -> Value:
    operand = d.operand("register", "uniform", "constant")
    if operand.suffix != "SIGN":
        raise Unsupported(f"the operand {operand.name} has an unknown form")
    return d.bits(Operand(operand.kind, operand.name)) >> 31


def _predicate_logic(d: Decoder) -> None:
    d.option(("LUT",))
    outputs = d.operand("predicate"), d.operand("predicate")
    a, b, c = (d.predicate() if d.next_is("predicate") else _sign_bit(d) for _ in range(3))
    for output in outputs:
        d.write(output, a.apply(Op.TABLE, b, c, d.immediate()) & 1)


def _compare(d: Decoder) -> None:
    outputs, signed = d.output_predicates(), not d.flag("U32")
    a, b, other = d.integer(), d.integer(), d.predicate()
    result = a.apply(Op.COMPARE_WORDS, b, mode=_COMPARISONS[d.option(_COMPARISONS)], variant=signed)
    if d.flag("EX"):  # equal upper words leave the answer to the lower ones
        result = a.equals(b).choose(d.predicate(), result)
    set_predicates(d, outputs, result, other)


def _select(d: Decoder) -> None:
    destination, a, b = d.destination(), d.integer(), d.integer()
    d.write(destination, d.predicate().choose(a, b))


def _extreme(d: Decoder) -> None:
    signed = not d.flag("U32")
    destination, a, b = d.destination(), d.integer(signed), d.integer(signed)
    d.write(destination, a.less(b).equals(d.predicate()).choose(a, b))


def _absolute(d: Decoder) -> None:
    destination, a = d.destination(), d.integer(signed=True)
    d.write(destination, a.maximum(-a))


def _absolute_difference(d: Decoder) -> None:
    signed = not d.flag("U32")
    destination, difference = d.destination(), d.integer(signed) - d.integer(signed)
    d.write(destination, difference.maximum(-difference) + d.integer())


def _leading_one(d: Decoder) -> None:
    signed = not d.flag("U32")
    destination, a = d.destination(), d.integer(signed)
    place = a.maximum(~a).apply(Op.HIGHEST_BIT)
    d.write(destination, place.less(0).choose(place, place ^ 31) if d.flag("SH") else place)


def _unary(op: Op) -> Lowering:
    return lambda d: d.write(d.destination(), d.integer().apply(op))


def _permute(d: Decoder) -> None:
    destination, low, selectors, high = d.destination(), d.integer(), d.integer(), d.integer()
    if pattern := d.option(_PERMUTATIONS, ""):
        selectors = d.value(_PERMUTATIONS[pattern]) >> ((selectors & 3) << 4)
    d.write(destination, low.apply(Op.PAIR, high).apply(Op.PERMUTE, selectors))


def _width(d: Decoder, wrap: bool) -> Value:
    return d.integer() & 31 if wrap else d.integer().minimum(32)


def _extend(d: Decoder) -> None:
    destination, a, width = d.destination(), d.integer(), _width(d, d.flag("W"))
    spare = d.value(64) - width
    d.write(destination, (a << spare).apply(Op.SHIFT_RIGHT if d.flag("U32") else Op.SHIFT_SIGNED, spare))


def _bit_mask(d: Decoder) -> None:
    wrap = d.flag("W")
    destination, start, width = d.destination(), _width(d, wrap), _width(d, wrap)
    d.write(destination, (d.value(1) << width) - 1 << start)


def _dot_product(d: Decoder) -> None:
    """Multiply four bytes by four bytes, or two halves by the lower or upper two bytes, and add up."""
    count = 4 if d.option(("4A", "2A")) == "4A" else 2
    skipped = 2 if count == 2 and d.option(("LO", "HI")) == "HI" else 0
    (bits, a_signed), (_, b_signed) = (INTEGER_TYPES[d.option(("S8", "U8", "S16", "U16"))] for _ in range(2))
    destination, a, b, total = d.destination(), d.integer(), d.integer(), d.integer()
    for index in range(count):
        total = a.field(bits * index, bits, a_signed) * b.field(8 * (skipped + index), 8, b_signed) + total
    d.write(destination, total)


def _byte_differences(d: Decoder) -> None:
    signed, adds_up = not d.flag("U8"), d.flag("ACC")
    destination, a, b, addend = d.destination(), d.integer(), d.integer(), d.integer()
    total = addend if adds_up else d.value(0)
    for start in range(0, 32, 8):
        difference = a.field(start, 8, signed) - b.field(start, 8, signed)
        total += difference.maximum(-difference) << (0 if adds_up else start)
    d.write(destination, total)


def _clamped(value: Value, bits: int, signed: bool) -> Value:
    lowest = -(1 << bits - 1) if signed else 0
    return value.maximum(lowest).minimum(lowest + (1 << bits) - 1)


def _saturate(d: Decoder) -> None:
    bits, signed = INTEGER_TYPES[d.option(("U8", "S8", "U16", "S16"))]
    d.option(("S32",))
    d.option(("SAT",))
    d.write(d.destination(), _clamped(d.integer(signed=True), bits, signed))


def pack_small_integers(d: Decoder, read: Callable[[], Value]) -> None:
    """Two numbers are clamped and shifted into the third operand from below."""
    name = d.option([f"{sign}{bits}" for sign in "SU" for bits in (2, 4, 8, 16)])
    bits, destination = int(name[1:]), d.destination()
    high, low = (_clamped(read(), bits, name[0] == "S").field(0, bits) for _ in range(2))
    kept = d.operand()
    if kept.suffix == str(32 - 2 * bits):  # only says how many of its bits remain
        kept = Operand(kept.kind, kept.name)
    d.write(destination, (d.bits(kept) << bits | high) << bits | low)


def _saturate_and_pack(d: Decoder) -> None:
    d.option(("S32",))
    d.option(("SAT",))
    pack_small_integers(d, lambda: d.integer(signed=True))


def _predicate_file(d: Decoder) -> list[Operand]:
    name = d.operand("other").name
    if name not in ("PR", "UPR"):
        raise Unsupported(f"the operand {name} is unknown")
    return [Operand("predicate", f"{name[:-1]}{number}") for number in range(7)]


def _save_predicates(d: Decoder) -> None:
    start = 8 * int(d.option(("B0", "B1", "B2", "B3"), "B0")[1])
    destination, predicates, result, chosen = d.destination(), _predicate_file(d), d.integer(), d.immediate()
    for number, predicate in enumerate(predicates):
        if chosen >> number & 1:
            result = result & ~(1 << start + number) | d.register(predicate.name) << start + number
    d.write(destination, result)


def _restore_predicates(d: Decoder) -> None:
    predicates, saved, chosen = _predicate_file(d), d.part(8), d.immediate()
    for number, predicate in enumerate(predicates):
        if chosen >> number & 1:
            d.write(predicate, saved.field(number, 1))


_WITH_UNIFORM_TWINS: dict[str, Lowering] = {
    "BMSK": _bit_mask,
    "BREV": _unary(Op.REVERSE),
    "FLO": _leading_one,
    "IADD3": _add,
    "IMAD": _multiply_add,
    "ISETP": _compare,
    "LEA": _shift_add,
    "LOP3": _logic,
    "MOV": _move,
    "PLOP3": _predicate_logic,
    "POPC": _unary(Op.COUNT_BITS),
    "PRMT": _permute,
    "SEL": _select,
    "SGXT": _extend,
    "SHF": _funnel_shift,
}
LOWERINGS: dict[str, Lowering] = {
    **_WITH_UNIFORM_TWINS,
    **{f"U{name}": lowering for name, lowering in _WITH_UNIFORM_TWINS.items()},
    "I2I": _saturate,
    "I2IP": _saturate_and_pack,
    "IABS": _absolute,
    "IDP": _dot_product,
    "IMNMX": _extreme,
    "P2R": _save_predicates,
    "R2P": _restore_predicates,
    "UR2UP": _restore_predicates,
    "UP2UR": _save_predicates,
    "VABSDIFF": _absolute_difference,
    "VABSDIFF4": _byte_differences,
}
