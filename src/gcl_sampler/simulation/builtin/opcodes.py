"""From a traced instruction to what the native model runs: its unit, its timing and its effects."""

from gcl_sampler._native import _timing
from gcl_sampler._native._timing import Action, Space, Unit
from gcl_sampler.gpu.machine import Machine, UnitTiming
from gcl_sampler.gpu.opcodes import facts_of
from gcl_sampler.gpu.spellings import base_of
from gcl_sampler.traces import Instruction

# Those whose behaviour does not follow from their kind in the table of opcodes.
_EXCEPTIONS = {
    "LD": (Action.LOAD, Space.GENERIC),
    "ST": (Action.STORE, Space.GENERIC),
    "LDGSTS": (Action.ASYNC_COPY, Space.GLOBAL),
    "LDGDEPBAR": (Action.ASYNC_COMMIT, Space.NONE),
    "DEPBAR": (Action.ASYNC_WAIT, Space.NONE),
    "MEMBAR": (Action.FENCE, Space.NONE),
    "BAR": (Action.BARRIER, Space.NONE),
}
_SINGLE_CYCLE = ("BAR", "EXIT")
_DOUBLE_RATE = ("HADD2", "HFMA2", "HSET2", "HSETP2")
_MOST_OPEN_GROUPS = 64


def decode(instruction: Instruction, machine: Machine) -> _timing.Instruction:
    """The instruction as the native model runs it on this machine."""
    base, modifiers = base_of(instruction.opcode), instruction.opcode.split(".")[1:]
    action, space = _behaviour(base)
    if (action, space) == (Action.LOAD, Space.GLOBAL) and (
        not machine.l1_holds_globals or {"STRONG", "GPU"} <= set(modifiers)
    ):
        action = Action.UNCACHED_LOAD

    unit = Unit[facts_of(base).unit]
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


def _behaviour(base: str) -> tuple[Action, Space]:
    if base in _EXCEPTIONS:
        return _EXCEPTIONS[base]
    space, action = facts_of(base).access or ("none", "compute")
    return Action[action.upper()], Space[space.upper()]
