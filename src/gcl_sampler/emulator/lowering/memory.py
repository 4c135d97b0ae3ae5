"""Loads, stores and atomics. Each address space is a window of one generic space."""

from gcl_sampler._native._emulator import Access, Combine, Input, Op
from gcl_sampler.emulator.lowering.assembler import Value
from gcl_sampler.emulator.lowering.decoder import Decoder, Lowering, Unsupported
from gcl_sampler.emulator.lowering.matrices import transposed_tile
from gcl_sampler.emulator.sass import Operand, parse_operand

_SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "32": 4, "64": 8, "128": 16}
_SCALES = {"": 0, "X4": 2, "X8": 3, "X16": 4}
_WINDOW_OFFSET = (1 << 24) - 1
# Cache policies, scopes and orderings, none of which matter when one warp runs at a time.
_HINTS = (
    *("SYS", "GPU", "SM", "CTA", "STRONG", "CONSTANT", "MMIO", "PRIVATE", "U", "BYPASS"),
    *("EF", "EL", "EN", "EU", "LU", "NA", "LTC64B", "LTC128B", "LTC256B"),
)
_ATOMICS = ("ADD", "MIN", "MAX", "AND", "OR", "XOR", "EXCH", "CAS", "CAST", "INC", "DEC")


def _sum(d: Decoder, expression: str, wide: bool) -> Value:
    """The value of something like `R2.64+UR4+-0x10`."""
    terms = []
    for term in map(parse_operand, expression.split("+")):
        if term.kind == "integer":
            terms.append(d.value(int(term.name, 16)))
        elif term.suffix in (("", "64", "U32") if wide else _SCALES):
            bits = d.bits(
                Operand(term.kind, term.name, term.prefix), 64 if wide and term.suffix != "U32" else 32
            )
            terms.append(bits << _SCALES.get(term.suffix, 0))
        else:
            raise Unsupported(f"the address modifier .{term.suffix} is unknown")
    return sum(terms[1:], terms[0])


def _address(d: Decoder, size: int, window: int | None, recorded: bool = True) -> Value:
    """The next operand as a generic address. A trace holds shared and local addresses as offsets."""
    d.flag(*_HINTS)
    expression = d.operand("memory").name.rpartition("[")[2][:-1]
    if window is None:
        d.option(("E",))
    address = (
        _sum(d, expression, wide=True) if window is None else _sum(d, expression, wide=False) & _WINDOW_OFFSET
    )
    if recorded:
        address.apply(Op.RECORD, mode=size)
    return address + (window or 0)


def _window(d: Decoder) -> int | None:
    """The base of the address space that the opcode names, or None for global and generic addresses."""
    return {"S": d.layout.shared_base, "L": d.layout.local_base}.get(d.name[-1])


def _windows_of(d: Decoder, address: Value) -> tuple[Value, Value]:
    """Whether a generic address is shared, and whether it is local."""
    shared, local = (
        ((address - base) >> 24).equals(0) for base in (d.layout.shared_base, d.layout.local_base)
    )
    return shared, local


def _read_words(address: Value, size: int, enabled: Value | None = None) -> list[Value]:
    access = Access.LOAD if enabled is None else Access.OPTIONAL_LOAD
    places = address.apply(Op.LOCATE, enabled or 0, mode=size, variant=access)
    return [places.apply(Op.LOAD, mode=min(size, 4), variant=start) for start in range(0, size, 4)]


def _write_words(address: Value, size: int, words: list[Value]) -> None:
    places = address.apply(Op.LOCATE, mode=size, variant=Access.STORE)
    for index, word in enumerate(words):
        places.apply(Op.STORE, word, mode=min(size, 4), variant=4 * index)


def _deliver(d: Decoder, destination: Operand, words: list[Value], form: str) -> None:
    for index, word in enumerate(words):
        d.write(
            destination, word.field(0, int(form[1:]), signed=True) if form[0] == "S" else word, index=index
        )


def _load(d: Decoder) -> None:
    form, destination = d.option(_SIZES, "32"), d.destination()
    _deliver(d, destination, _read_words(_address(d, _SIZES[form], _window(d)), _SIZES[form]), form)


def _store(d: Decoder) -> None:
    size = _SIZES[d.option(_SIZES, "32")]
    address, data = _address(d, size, _window(d)), d.operand("register")
    _write_words(address, size, [d.word(data, index) for index in range(-(-size // 4))])


def _load_constant(d: Decoder) -> None:
    form, destination, operand = d.option(_SIZES, "32"), d.destination(), d.operand("constant")
    (bank, offset), size = d.bank(operand), _SIZES[form]
    if size >= 4 and offset.startswith("0x"):
        return d.write(destination, d.bits(operand, 8 * size), 8 * size)
    address = (_sum(d, offset, wide=False) & 0xFFFF) + d.layout.banks[bank]
    return _deliver(d, destination, _read_words(address, size), form)


def _load_tiles(d: Decoder) -> None:
    """Lanes 8t to 8t + 7 name the rows of tile t, and each lane receives two numbers of every tile."""
    d.option(("16",))
    transposed, count = d.option(("M88", "MT88")) == "MT88", int(d.option(("2", "4"), "1"))
    destination, rows, lane = d.destination(), _address(d, 1, d.layout.shared_base), d.input(Input.LANE)
    for index in range(count):
        (tile,) = _read_words(rows.of_lane((lane >> 2) + 8 * index) + ((lane & 3) << 2), 4)
        d.write(destination, transposed_tile(d, tile) if transposed else tile, index=index)


def _copy_to_shared(d: Decoder) -> None:
    """The asynchronous copy finishes at once. A grouped trace keeps its global address only."""
    size = _SIZES[d.option(("64", "128"), "32")]
    target = _address(d, size, d.layout.shared_base, recorded=False)
    if not d.flag("ZFILL"):
        return _write_words(target, size, _read_words(_address(d, size, None), size, d.predicate(default=1)))
    # The address's lowest bits say how many bytes at the end are zeros instead, and these need not exist.
    marked = _address(d, size, None, recorded=False)
    origin, copied_bits = marked & -size, d.value(8 * size) - ((marked & size - 1) << 3)
    origin.apply(Op.RECORD, mode=size)
    places = origin.apply(Op.LOCATE, d.predicate(default=1), mode=1, variant=Access.OPTIONAL_LOAD)
    words = [
        places.apply(Op.LOAD, mode=4, variant=start)
        & (d.value(1) << (copied_bits - 8 * start).maximum(0)) - 1
        for start in range(0, size, 4)
    ]
    return _write_words(target, size, words)


def _arrive(d: Decoder) -> None:
    """Arrive at a barrier in shared memory, as `cuda::barrier` does. No copy is ever outstanding here."""
    d.option(("ARRIVE", "LDGSTSBAR"))
    d.option(("64",))
    destination = d.destination() if d.next_is("register") else None
    places = _address(d, 8, d.layout.shared_base).apply(Op.LOCATE, mode=8, variant=Access.STORE)
    old = places.apply(Op.ATOMIC, mode=8, variant=Combine.ARRIVE)
    if destination:
        d.write(destination, old, 64)


def _atomic(d: Decoder) -> None:
    form, name = d.option(("S32", "64", "S64", "F16x2", "F32", "F64"), "32"), d.option(_ATOMICS)
    bits = 64 if form.endswith("64") else 32
    outputs = [output for output in d.output_predicates() if output.name != "PT"]
    destination = None if d.name == "RED" else d.destination()
    address = _address(d, bits // 8, _window(d))
    if d.flag("POPC"):  # each lane counts one
        d.flag("32")
        how, expected, operand = Combine.ADD, d.value(0), d.value(1)
    else:
        expected = d.integer(bits=bits) if name.startswith("CAS") else d.value(0)
        how, operand = _combination(d, name, form), d.integer(bits=bits)
    # The predicate says whether hardware could do it in that memory. If not, the code that follows does.
    is_done = d.value(1)
    if outputs:
        shared, local = _windows_of(d, address)
        works_in_shared = form in ("32", "S32") or name in ("CAS", "EXCH")
        is_done = (local if works_in_shared else local | shared) ^ 1
    for output in outputs:
        d.write(output, is_done)
    places = address.apply(Op.LOCATE, is_done, mode=bits // 8, variant=Access.OPTIONAL_STORE)
    old = places.apply(Op.ATOMIC, operand, expected, bits // 8, how)
    if name == "CAST":  # reports success instead of the old value
        d.flag("SPIN")
        old = old.equals(expected)
    if destination:
        d.write(destination, old, bits)


def _combination(d: Decoder, name: str, form: str) -> Combine:
    if form.startswith("F"):
        d.flag("FTZ", "RN")
        if name != "ADD":
            raise Unsupported(f"only addition is known for .{form}")
        return Combine.ADD_HALVES if form == "F16x2" else Combine.ADD_FLOAT
    if form.startswith("S") and name in ("MIN", "MAX"):
        return Combine[f"{name}_SIGNED"]
    return Combine[name.removesuffix("T")]


def _query_space(d: Decoder) -> None:
    d.option(("E",))
    space, outputs, destination = d.option(("G", "S", "L")), d.output_predicates(), d.destination()
    address = _sum(d, d.operand("memory").name[1:-1], wide=True)
    address.apply(Op.RECORD, mode=1)
    shared, local = _windows_of(d, address)
    inside = {"S": shared, "L": local, "G": (shared | local) ^ 1}[space]
    d.write(destination, -inside)
    for output in outputs:
        d.write(output, inside)


def _fence(d: Decoder) -> None:
    d.flag(*_HINTS, "SC", "ALL", "VC")


def _control_cache(d: Decoder) -> None:
    """Prefetches and the like change no data, and a bad address is no fault."""
    d.flag(*_HINTS, "IVALL", "IV", "WB", "RS", "PF1", "PF2", "PML2", "DML2", "RML2")
    if d.next_is("memory"):
        _address(d, 1, d.layout.local_base if d.name == "CCTLL" else None)


def _await_copies(d: Decoder) -> None:
    d.flag("LE")
    while d.next_is("other", "integer", "real"):
        d.operand()


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("LD", "LDG", "LDL", "LDS"), _load),
    **dict.fromkeys(("ST", "STG", "STL", "STS"), _store),
    **dict.fromkeys(("ATOM", "ATOMG", "RED"), _atomic),
    **dict.fromkeys(("LDC", "ULDC"), _load_constant),
    **dict.fromkeys(("CCTL", "CCTLL"), _control_cache),
    **dict.fromkeys(("ERRBAR", "LDGDEPBAR", "MEMBAR"), _fence),
    "ARRIVES": _arrive,
    "ATOMS": lambda d: (_arrive if ".ARRIVE" in d.sass.opcode else _atomic)(d),
    "DEPBAR": _await_copies,
    "LDGSTS": _copy_to_shared,
    "LDSM": _load_tiles,
    "QSPC": _query_space,
}
