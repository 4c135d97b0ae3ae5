"""Branches, barriers, special registers, and instructions that work across a warp's lanes."""

from collections.abc import Callable

from gcl_sampler._native._emulator import Combine, Input, Op
from gcl_sampler.emulator.lowering.assembler import WORD, Value
from gcl_sampler.emulator.lowering.decoder import Decoder, Lowering, Unsupported
from gcl_sampler.emulator.sass import Operand
from gcl_sampler.emulator.services import FIRST_ADDRESS

INSTRUCTION_BYTES = 16

_INPUTS = {
    "SR_LANEID": Input.LANE,
    "SR_VIRTUALSMID": Input.SM,
    "SR_SMEMSZ": Input.SHARED_BYTES,
    **{f"SR_TID.{axis}": Input[f"THREAD_{axis}"] for axis in "XYZ"},
    **{f"SR_CTAID.{axis}": Input[f"BLOCK_{axis}"] for axis in "XYZ"},
}
# The clock and the timer both count warp instructions. Each register shows the count from this bit up.
_CLOCKS = {"SR_CLOCKLO": 0, "SR_CLOCKHI": 32, "SR_GLOBALTIMERLO": 0, "SR_GLOBALTIMERHI": 32}
_LANE_MASKS: dict[str, Callable[[Value], Value]] = {
    "SR_EQMASK": lambda bit: bit,
    "SR_LTMASK": lambda bit: bit - 1,
    "SR_LEMASK": lambda bit: bit + bit - 1,
    "SR_GEMASK": lambda bit: -bit,
    "SR_GTMASK": lambda bit: -(bit + bit),
}


def _active(d: Decoder) -> Value:
    return d.value(1).apply(Op.BALLOT)


def _special_register(d: Decoder) -> None:
    destination, name = d.destination(), d.operand("other").name
    bits = 64 if d.name == "CS2R" and not d.flag("32") else 32
    if name in _INPUTS:
        d.write(destination, d.input(_INPUTS[name]))
    elif name in _LANE_MASKS:
        d.write(destination, _LANE_MASKS[name](d.value(1) << d.input(Input.LANE)))
    elif name in _CLOCKS:
        d.write(destination, d.assembler.compute(Op.CLOCK) >> _CLOCKS[name], bits)
    elif name == "SR_VIRTID":
        d.write(destination, d.input(Input.WARP) << 8 | d.input(Input.LANE))
    elif name in ("SRZ", "SR_LMEMHIOFF"):  # a debug build checks its stack pointer against this bound
        d.write(destination, 0, bits)
    else:
        raise Unsupported(f"{name} has no value off a real GPU")


def _branch(d: Decoder) -> None:
    form, taken = d.option(("U", "CONV", "DIV"), ""), d.predicate(default=1)
    if form == "U":  # only if every lane of the path agrees
        taken = taken.apply(Op.BALLOT).equals(d.assembler.compute(Op.PATH))
    elif form:
        expected = d.integer() if d.next_is("uniform") else d.value(WORD)
        converged = (d.assembler.compute(Op.ALIVE) & expected & ~_active(d)).equals(0)
        if form == "DIV":  # a guard that fails in any lane counts as divergence too
            converged &= d.guard_as_operand().apply(Op.BALLOT).equals(_active(d))
        taken &= converged ^ int(form == "DIV")
    taken.apply(Op.BRANCH, d.immediate())


def _call(d: Decoder) -> None:
    """The compiler keeps the return address in a register, so a call is a branch."""
    is_absolute = d.option(("REL", "ABS")) == "ABS"
    d.flag("NOINC", "NODEC")
    taken, base = d.predicate(default=1), d.integer(bits=64) if d.next_is("register") else d.value(0)
    target = base + (d.immediate() if d.next_is("integer") else 0) & WORD
    if is_absolute and d.name == "CALL":
        # The host does the work of the driver's functions, whose arguments and result start at R4.
        is_service, first = d.value(FIRST_ADDRESS - 1).less(target), Operand("register", "R4")
        result = target.apply(Op.HOST_CALL, d.bits(first), taken & is_service)
        d.write(first, (taken & is_service).choose(result, d.bits(first, 64)), 64)
        taken &= is_service ^ 1
    taken.apply(Op.BRANCH, target)


def _own_address(d: Decoder) -> None:
    d.write(d.destination(), d.sass.pc, 64)


def _indirect_branch(d: Decoder) -> None:
    taken, offset = d.predicate(default=1), d.integer(bits=64)
    following = d.sass.pc + INSTRUCTION_BYTES
    taken.apply(Op.BRANCH, offset + (following + (d.immediate() if d.next_is("integer") else 0)))


def _exit(d: Decoder) -> None:
    d.predicate(default=1).apply(Op.EXIT)


def _barrier_number(d: Decoder) -> int:
    name = d.operand("other").name
    if name not in [f"B{number}" for number in range(16)]:
        raise Unsupported(f"the operand {name} is unknown")
    return int(name[1:])


def _expect_lanes(d: Decoder) -> None:
    _active(d).apply(Op.SET_BARRIER, mode=_barrier_number(d))
    d.immediate()


def _rejoin(d: Decoder) -> None:
    d.assembler.compute(Op.JOIN, mode=_barrier_number(d))


def _break(d: Decoder) -> None:
    leaving, number = d.predicate(default=1).apply(Op.BALLOT), _barrier_number(d)
    (d.assembler.compute(Op.READ_BARRIER, mode=number) & ~leaving).apply(Op.SET_BARRIER, mode=number)


def _move_barrier(d: Decoder) -> None:
    d.option(("32",))
    if d.next_is("register"):
        destination, number = d.destination(), _barrier_number(d)
        d.write(destination, d.assembler.compute(Op.READ_BARRIER, mode=number))
        if d.flag("CLEAR"):
            d.value(0).apply(Op.SET_BARRIER, mode=number)
    else:
        number = _barrier_number(d)
        d.integer().apply(Op.SET_BARRIER, mode=number)


def _join_lanes(d: Decoder) -> None:
    d.integer().apply(Op.JOIN_APART if d.flag("EXCLUSIVE") else Op.JOIN_LANES)


def _join_block(d: Decoder) -> None:
    d.flag("DEFER_BLOCKING")
    form, names_register = d.option(("SYNC", "RED", "ARV")), d.next_is("register")
    barrier, threads = d.integer(), d.value(0)  # without a number of threads, it awaits the whole block
    if d.next_is("register", "integer"):
        # An instruction has room for one register only, so two values share it.
        threads = (
            d.integer().field(16, 12) if names_register and d.next_is("register") else d.integer() & 0xFFF
        )
    if form != "RED":
        d.value(0).apply(Op.JOIN_BLOCK if form == "SYNC" else Op.ARRIVE, barrier, threads)
        return
    # B2R reads the outcome later, and does not say which one was asked for.
    d.assembler.write("WANTS_ALL", d.option(("POPC", "AND", "OR")) == "AND", uniform=True)
    d.predicate().apply(Op.JOIN_BLOCK, barrier, threads)


def _barrier_result(d: Decoder) -> None:
    d.option(("RESULT",))
    votes = d.input(Input.VOTES)
    d.write(d.destination(), votes)
    for output in d.output_predicates():
        d.write(
            output, d.register("WANTS_ALL").choose(votes.equals(d.input(Input.VOTERS)), votes.choose(1, 0))
        )


def _yield(d: Decoder) -> None:
    if d.name == "NANOSLEEP":
        d.flag("WARP", "RAND")
        d.integer()
    d.assembler.compute(Op.YIELD)


def _vote(d: Decoder) -> None:
    destination = d.destination() if d.next_is("register", "uniform") else None
    output, ballot = d.operand("predicate"), d.predicate().apply(Op.BALLOT)
    every, none = ballot.equals(_active(d)), ballot.equals(0)
    d.write(output, {"ALL": every, "ANY": none ^ 1, "EQ": every | none}[d.option(("ALL", "ANY", "EQ"))])
    if destination:
        d.write(destination, ballot)


def _shuffle(d: Decoder) -> None:
    """As PTX defines `shfl`: the last operand holds a segment mask and a clamp."""
    form = d.option(("IDX", "UP", "DOWN", "BFLY"))
    output, destination = d.operand("predicate"), d.destination()
    value, step, bounds, lane = d.integer(), d.integer() & 31, d.integer(), d.input(Input.LANE)
    segment = bounds.field(8, 5)
    limit = lane & segment | bounds & 31 & ~segment
    if form == "IDX":
        origin = lane & segment | step & ~segment
    else:
        origin = lane - step if form == "UP" else lane + step if form == "DOWN" else lane ^ step
    outside = origin.less(limit) if form == "UP" else limit.less(origin)
    d.write(destination, value.of_lane(outside.choose(lane, origin)))
    d.write(output, outside ^ 1)


def _match(d: Decoder) -> None:
    outputs, destination = d.output_predicates(), d.destination()
    equals = d.integer(bits=64 if d.flag("U64") else 32).apply(Op.MATCH)
    unanimous = equals.equals(_active(d))
    d.write(destination, equals if d.option(("ANY", "ALL")) == "ANY" else unanimous.choose(equals, 0))
    for output in outputs:
        d.write(output, unanimous)


def _reduce(d: Decoder) -> None:
    name, signed = d.option(("SUM", "MIN", "MAX", "OR", "XOR"), "AND"), d.flag("S32")
    how = "ADD" if name == "SUM" else f"{name}_SIGNED" if signed and name in ("MIN", "MAX") else name
    d.write(d.destination(), d.integer().apply(Op.REDUCE, mode=Combine[how]))


def _trap(d: Decoder) -> None:
    d.flag("TRAP", "INT")
    if d.next_is("integer"):
        d.immediate()
    d.assembler.compute(Op.TRAP)


def _profiler_trigger(d: Decoder) -> None:
    d.immediate()


def _to_uniform(d: Decoder) -> None:
    """Copy one lane's value. The predicate marks the lanes whose own value differs from it."""
    outputs, destination, value = d.output_predicates(), d.destination(), d.integer()
    d.write(destination, value)
    for output in outputs:
        d.write(output, value.equals(value.apply(Op.BROADCAST)) ^ 1)


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("CS2R", "S2R", "S2UR"), _special_register),
    **dict.fromkeys(("CALL", "RET"), _call),
    **dict.fromkeys(("BRX", "BRXU"), _indirect_branch),
    **dict.fromkeys(("NANOSLEEP", "YIELD"), _yield),
    **dict.fromkeys(("VOTE", "VOTEU"), _vote),
    "B2R": _barrier_result,
    "BAR": _join_block,
    "BMOV": _move_barrier,
    "BPT": _trap,
    "BRA": _branch,
    "BREAK": _break,
    "BSSY": _expect_lanes,
    "BSYNC": _rejoin,
    "EXIT": _exit,
    "LEPC": _own_address,
    "MATCH": _match,
    "NOP": lambda _: None,
    "PMTRIG": _profiler_trigger,
    "R2UR": _to_uniform,
    "REDUX": _reduce,
    "SHFL": _shuffle,
    "WARPSYNC": _join_lanes,
}
