"""Which unit runs each opcode, and what it does to memory and to its warp."""

from gcl_sampler._native import _timing
from gcl_sampler._native._timing import Action, Space, Unit
from gcl_sampler.simulation.builtin.machine import Machine, UnitTiming
from gcl_sampler.traces import Instruction

# Every other opcode, known or not, runs on the integer unit, as moves and conversions do in Accel-Sim.
_UNITS = {
    opcode: unit
    for unit, opcodes in {
        Unit.FP32: "FADD FCHK FCMP FFMA FMNMX FMUL FSEL FSET FSETP FSWZADD "
        "HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2",
        Unit.FP64: "DADD DFMA DMNMX DMUL DSET DSETP",
        Unit.SPECIAL: "MUFU",
        Unit.BRANCH: "BMOV BPT BRA BREAK BRX BRXU BSSY BSYNC CALL JMP JMX JMXU KILL NANOSLEEP RET RPCMOV "
        "RTT WARPSYNC YIELD",
        Unit.TEXTURE: "TEX TLD TLD4 TMML TXD TXQ",
        Unit.TENSOR: "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA QGMMA QMMA",
        Unit.UNIFORM: "R2UR REDUX S2UR VOTEU",
    }.items()
    for opcode in opcodes.split()
}
_MEMORY = {
    "LD": (Action.LOAD, Space.GENERIC),
    "LDG": (Action.LOAD, Space.GLOBAL),
    "LDL": (Action.LOAD, Space.LOCAL),
    "LDS": (Action.LOAD, Space.SHARED),
    "LDSM": (Action.LOAD, Space.SHARED),
    "LDGSTS": (Action.ASYNC_COPY, Space.GLOBAL),
    "ST": (Action.STORE, Space.GENERIC),
    "STG": (Action.STORE, Space.GLOBAL),
    "STL": (Action.STORE, Space.LOCAL),
    "STS": (Action.STORE, Space.SHARED),
    "STSM": (Action.STORE, Space.SHARED),
    "ATOM": (Action.ATOMIC, Space.GLOBAL),
    "ATOMG": (Action.ATOMIC, Space.GLOBAL),
    "ATOMS": (Action.ATOMIC, Space.SHARED),
    "RED": (Action.ATOMIC, Space.GLOBAL),
    "REDG": (Action.ATOMIC, Space.GLOBAL),
    "MEMBAR": (Action.FENCE, Space.NONE),
}
_CONTROL = {"BAR": Action.BARRIER, "LDGDEPBAR": Action.ASYNC_COMMIT, "DEPBAR": Action.ASYNC_WAIT}
_SINGLE_CYCLE = ("BAR", "EXIT")
_DOUBLE_RATE = ("HADD2", "HFMA2", "HSET2", "HSETP2")
_MOST_OPEN_GROUPS = 64


def decode(instruction: Instruction, machine: Machine) -> _timing.Instruction:
    """The instruction as the native model runs it on this machine."""
    base, *modifiers = instruction.opcode.split(".")
    base = base.removesuffix("32I").removesuffix("_")
    action, space = _MEMORY.get(base, (_CONTROL.get(base, Action.COMPUTE), Space.NONE))
    if (action, space) == (Action.LOAD, Space.GLOBAL) and (
        not machine.l1_holds_globals or {"STRONG", "GPU"} <= set(modifiers)
    ):
        action = Action.UNCACHED_LOAD

    unit = _unit(base)
    latency, interval = UnitTiming(1, 1) if base in _SINGLE_CYCLE else machine.units[unit.name]
    if base in _DOUBLE_RATE:
        interval = max(1, interval // 2)
    if unit is Unit.INTEGER and not machine.separate_integer_unit:
        unit = Unit.FP32
    return _timing.Instruction(
        unit=unit,
        action=action,
        space=space,
        latency=latency,
        interval=interval,
        width=instruction.width,
        open_groups=min(max(instruction.immediate, 0), _MOST_OPEN_GROUPS),
        # Like Accel-Sim, the scoreboard treats the zero register as any other.
        destinations=instruction.destinations,
        sources=instruction.sources,
    )


def _unit(base: str) -> Unit:
    if base in _MEMORY:
        return Unit.MEMORY
    return _UNITS.get(base, Unit.UNIFORM if base.startswith("U") else Unit.INTEGER)
