"""From an outline to code, with the idioms of nvcc: address arithmetic, hoisted loads and reconvergence."""

from collections.abc import Mapping
from dataclasses import replace

from gcl_sampler.teacher.kernels.assembler import TraceAssembler
from gcl_sampler.teacher.kernels.code import KernelCode
from gcl_sampler.teacher.kernels.dice import Dice
from gcl_sampler.teacher.kernels.outlines import Outline, Phase
from gcl_sampler.teacher.kernels.patterns import Condition, Split, Stream
from gcl_sampler.traces.records import ZERO_REGISTER

# Each kind's instructions, the commoner ones repeated. After the colon come the operands as a trace lists
# them: `=` for a result, then `r` for each register that is read and `z` for the zero register.
_ARITHMETIC = {
    "float": "FFMA:=rrr FFMA:=rrr FFMA:=rrr FFMA:=rr FMUL:=rr FMUL:=r FADD:=rr FADD:=rr FADD:=r FMNMX:=rr "
    "FSEL:=rr FSETP.GEU.AND:rr FCHK:rr",
    "integer": "IADD3:=rz IADD3:=rrz IADD3:=rrr IMAD:=rr IMAD:=rrr LOP3.LUT:=rz LOP3.LUT:=rrz LEA:=rr "
    "SHF.R.U32.HI:=zr SHF.L.U32:=rz IMAD.SHL.U32:=rz IMAD.MOV.U32:=zzr MOV:=r SEL:=rr IMNMX:=rr PRMT:=rr "
    "IMAD.HI.U32:=rr IMAD.WIDE.U32:=rr IABS:=r POPC:=r FLO.U32:=r ISETP.GE.AND:rr ISETP.NE.AND:rz "
    "ISETP.GT.U32.AND:r PLOP3.LUT: VOTE.ANY:",
    "double": "DFMA:=rrr DFMA:=rrr DFMA:=rr DADD:=rr DMUL:=rr DSETP.GT.AND:rr",
    "half": "HFMA2:=rrr HFMA2:=rrr HADD2:=rr HMUL2:=rr HSET2.BF.GT.AND:=rz",
    "special": "MUFU.RCP:=r MUFU.RSQ:=r MUFU.EX2:=r MUFU.LG2:=r MUFU.SIN:=r",
    "convert": "I2F:=r F2I.TRUNC.NTZ:=r F2F.F16.F32:=r FRND.FLOOR:=r",
    "uniform": "UIADD3: UIADD3: ULDC: ULDC.64: UIMAD: UMOV: USHF.L.U32: ULEA: ULOP3.LUT: "
    "UISETP.GE.AND: S2UR:",
    "shuffle": "SHFL.DOWN:r SHFL.BFLY:r SHFL.IDX:r",
    "tensor": "HMMA.1688.F32:=rrr",
}
_ADDITIONS = {"integer": "IADD3", "double": "DADD", "half": "HADD2"}
_INDEXING = {"integer": 1, "uniform": 0.3}
_WIDTH_SUFFIXES = {1: ".U8", 2: ".U16", 4: "", 8: ".64", 16: ".128"}
_LOADS = {"global": "LDG.E{}.SYS", "shared": "LDS.U{}", "local": "LDL{}"}
_STORES = {"global": "STG.E{}.SYS", "shared": "STS{}", "local": "STL{}"}
_MOST_HOISTED_WORDS = 48
_MOST_PREDICATED_OPERATIONS = 4
_REGISTERS_PER_BLOCK = 65536
_MOST_SHARED_BYTES = 48 << 10


def compile_outline(outline: Outline, generation: str, dice: Dice) -> KernelCode:
    return _Compiler(outline, generation, dice).code()


class _Compiler:
    def __init__(self, outline: Outline, generation: str, dice: Dice) -> None:
        self._outline, self._dice = outline, dice
        self._out = TraceAssembler(generation)
        self._copies_asynchronously = generation != "turing" and dice.chance(0.4)
        self._hoists_loads = dice.chance(0.75)
        self._addition = _ADDITIONS.get(max(outline.arithmetic, key=outline.arithmetic.__getitem__), "FADD")
        self._thread, self._index = self._prologue()
        # Each accumulator carries a chain of dependent instructions, so this is the dependency distance.
        chains = dice.weighted({1: 35, 2: 25, 3: 12, 4: 15, 8: 10, 16: 3})
        self._accumulators = [self._out.value(kept=True) for _ in range(chains)]

    def code(self) -> KernelCode:
        out, outline, dice = self._out, self._outline, self._dice
        if any(not phase.writes for phase in outline.phases):
            for accumulator in self._accumulators:
                out.emit("MOV", accumulator, [ZERO_REGISTER])
            out.end_section()
        for passage in outline.passages:
            for phase in passage.phases:
                self._phase(phase)
            if passage.rounds > 1:
                self._loop_back(None)
            out.end_section(passage.rounds)
        out.emit("EXIT")
        out.end_section()
        sections, registers = out.finish()

        # Some kernels claim more registers or shared memory than their hot code shows, and lose occupancy.
        registers = max(registers + 2, dice.size(32, 168) if dice.chance(0.25) else 0)
        shares = any(
            each.memory == "shared" for phase in outline.phases for each in phase.reads + phase.writes
        )
        return KernelCode(
            sections=sections,
            block_threads=outline.block_threads,
            registers=min(registers, _REGISTERS_PER_BLOCK // outline.block_threads),
            shared_bytes=dice.size(1, _MOST_SHARED_BYTES >> 10) << 10 if shares else 0,
            working=outline.working,
        )

    def _prologue(self) -> tuple[int, int]:
        """Find the thread's place in its block and in the data, and exit if it is past the end."""
        out, dice = self._out, self._dice
        thread = out.compute("S2R", kept=True)
        index = out.compute("IMAD", out.compute("S2R"), thread, kept=True)
        if dice.chance(0.35):
            row = out.compute("IMAD", out.compute("S2R"), out.compute("S2R"))
            out.emit("ISETP.GE.AND", None, [row])
            out.emit("IMAD", index, [row, index])
        if dice.chance(0.6):
            out.emit(
                "IADD3",
                index,
                [self._chain([index], [thread], dice.size(1, 40), _INDEXING)[0], ZERO_REGISTER],
            )
        out.emit("ISETP.GE.AND", None, [index])
        with out.only_if(None, predicated=True):
            out.emit("EXIT")
        out.end_section()
        return thread, index

    def _phase(self, phase: Phase) -> None:
        out = self._out
        loops = phase.trips > 1 or phase.unevenness != "even"
        pointers: dict[int, int] = {}
        if loops and self._dice.chance(0.6):  # addresses are computed before the loop, and advanced in it
            for stream in phase.reads + phase.writes:
                if stream.array not in pointers and not stream.indirect:
                    pointers[stream.array] = self._address(stream, self._index, kept=True)
        out.end_loop()

        if phase.condition is None:
            self._body(phase, dict(pointers))
        elif phase.operations <= _MOST_PREDICATED_OPERATIONS and self._dice.chance(0.5):
            out.emit("ISETP.GE.AND", None, [self._index])
            with out.only_if(phase.condition, predicated=True):
                self._body(phase, dict(pointers))
        else:
            self._branch(phase, phase.condition, dict(pointers))
        if loops:
            for pointer in pointers.values():
                out.emit("IADD3", pointer, [pointer, ZERO_REGISTER])
            self._loop_back(Condition(Split.CONTINUING))
        out.end_loop(phase.trips, phase.copies, phase.unevenness)
        if phase.barrier:
            out.emit("BAR.SYNC")

    def _branch(self, phase: Phase, condition: Condition, pointers: dict[int, int]) -> None:
        out, otherwise = self._out, replace(condition, negated=True)
        out.emit("BMOV.32.CLEAR", ZERO_REGISTER)
        out.emit("BSSY")
        out.emit("ISETP.GE.AND", None, [self._index if phase.writes else self._accumulators[0]])
        with out.only_if(otherwise, predicated=True):
            out.emit("BRA")
        with out.only_if(condition):
            self._body(phase, pointers)
        if self._dice.chance(0.3):
            with out.only_if(otherwise):
                self._body(Phase(operations=self._dice.size(1, 2 * phase.operations + 1)), {})
        out.emit("BSYNC")

    def _loop_back(self, condition: Condition | None) -> None:
        out = self._out
        out.emit("IADD3", self._index, [self._index, ZERO_REGISTER])
        out.emit("ISETP.GE.AND", None, [self._index])
        with out.only_if(condition, predicated=True):
            out.emit("BRA")

    def _body(self, phase: Phase, pointers: dict[int, int]) -> None:
        """`pointers` has the address register of each array that has one so far."""
        is_staging = phase.barrier and not phase.operations and len(phase.reads) == len(phase.writes) > 0
        if is_staging and self._copies_asynchronously:
            self._copy_to_shared(phase, pointers)
            return
        words = max(1, sum(_words(stream) for stream in phase.reads))
        together = max(1, _MOST_HOISTED_WORDS // words) if self._hoists_loads else 1
        for first in range(0, phase.copies, together):
            copies = range(first, min(first + together, phase.copies))
            loaded: dict[int, list[int]] = {copy: [] for copy in copies}
            for stream in phase.reads:
                for copy in copies:
                    loaded[copy] += self._load(stream, copy, loaded[copy], pointers, phase)
            for copy in copies:
                self._use(phase, copy, loaded[copy], pointers)

    def _copy_to_shared(self, phase: Phase, pointers: dict[int, int]) -> None:
        for copy in range(phase.copies):
            for read, cell in zip(phase.reads, phase.writes, strict=True):
                addresses = [self._pointer(cell, pointers), self._pointer(read, pointers)]
                self._out.emit(f"LDGSTS.E{_WIDTH_SUFFIXES[read.width]}", None, addresses, read, copy)
        self._out.emit("LDGDEPBAR")
        self._out.emit("DEPBAR.LE")

    def _load(
        self, stream: Stream, copy: int, earlier: list[int], pointers: dict[int, int], phase: Phase
    ) -> list[int]:
        """The words that are loaded. An indirect load uses up the last of the `earlier` ones."""
        address = self._address(stream, earlier.pop()) if stream.indirect else self._pointer(stream, pointers)
        opcode = _LOADS[stream.memory].format(_WIDTH_SUFFIXES[stream.width])
        if "tensor" in (phase.arithmetic or ()):
            opcode = "LDSM.16.M88.4"
        self._out.emit(opcode, value := self._out.value(_words(stream)), [address], stream, copy)
        return list(range(value, value + _words(stream)))

    def _use(self, phase: Phase, copy: int, loaded: list[int], pointers: dict[int, int]) -> None:
        """Compute on what one copy of the body loaded, and write or accumulate the results."""
        arithmetic = phase.arithmetic or self._outline.arithmetic
        if not phase.writes:
            # Short bodies take the accumulators in turn.
            chains = min(len(self._accumulators), max(1, phase.operations))
            own = [
                self._accumulators[(copy * chains + each) % len(self._accumulators)] for each in range(chains)
            ]
            self._chain(own, loaded, phase.operations, arithmetic, in_place=True)
            return
        results = loaded or self._accumulators
        if phase.operations:
            chains = min(len(self._accumulators), phase.operations)
            starts = [results[chain % len(results)] for chain in range(chains)]
            results = self._chain(starts, loaded[chains:], phase.operations, arithmetic)
            while len(results) > len(phase.writes):
                results = [*results[2:], self._out.compute(self._addition, *results[:2])]
        word = 0
        for stream in phase.writes:
            self._write(stream, copy, results[word % len(results)], pointers, phase.atomic)
            word += 1 if phase.operations else _words(stream)

    def _write(self, stream: Stream, copy: int, value: int, pointers: dict[int, int], atomic: bool) -> None:
        out = self._out
        if not atomic:
            opcode = _STORES[stream.memory].format(_WIDTH_SUFFIXES[stream.width])
            out.emit(opcode, None, [self._pointer(stream, pointers), value], stream, copy)
            return
        stream, operands = replace(stream, width=4), [self._address(stream, value), value]
        if stream.memory == "shared":
            out.emit("ATOMS.ADD", ZERO_REGISTER, operands, stream, copy)
        elif self._dice.chance(0.7):
            out.emit("RED.E.ADD.STRONG.GPU", None, operands, stream, copy)
        else:  # a trace lists this one's result as its first source
            out.emit("ATOMG.E.ADD.STRONG.GPU", None, [out.value(), *operands], stream, copy)

    def _chain(
        self,
        heads: list[int],
        inputs: list[int],
        operations: int,
        arithmetic: Mapping[str, float],
        in_place: bool = False,
    ) -> list[int]:
        """Extend the chains from `heads` in turn, using every input, and return their new heads."""
        out, dice = self._out, self._dice
        heads, unused, known = list(heads), list(inputs), [*heads, *inputs]
        for step in range(operations):
            chain, kind = step % len(heads), dice.weighted(arithmetic)
            opcode, _, operands = dice.choice(_ARITHMETIC[kind].split()).partition(":")
            sources = [ZERO_REGISTER if each == "z" else heads[chain] for each in operands.lstrip("=")]
            for place in [place for place, each in enumerate(operands.lstrip("=")) if each == "r"][:-1]:
                sources[place] = unused.pop(0) if unused else dice.choice(known[-12:])
            if kind == "shuffle":  # a trace lists its result as its first source
                out.emit(opcode, None, [passed := out.value(), *sources])
                opcode, operands, sources = self._addition, "=", [heads[chain], passed]
            if not operands.startswith("="):
                out.emit(opcode, None, sources)
            elif in_place:
                out.emit(opcode, heads[chain], sources)
            else:
                heads[chain] = out.compute(opcode, *sources)
                known.append(heads[chain])
        for step, value in enumerate(unused):
            chain = step % len(heads)
            result = heads[chain] if in_place else out.value()
            out.emit(self._addition, result, [heads[chain], value])
            heads[chain] = result
        return heads

    def _pointer(self, stream: Stream, pointers: dict[int, int]) -> int:
        """Accesses to one array mostly share a register, and differ by an immediate offset."""
        if stream.array not in pointers or (stream.memory == "global" and self._dice.chance(0.25)):
            pointers[stream.array] = self._address(stream, self._index)
        return pointers[stream.array]

    def _address(self, stream: Stream, index: int, kept: bool = False) -> int:
        out, dice = self._out, self._dice
        if stream.memory != "global":
            own = self._thread if index == self._index else index
            return out.compute(dice.choice(["LEA", "IMAD.SHL.U32", "IMAD"]), own, ZERO_REGISTER, kept=kept)
        if dice.chance(0.4):
            index = out.compute(dice.choice(["IMAD", "IADD3"]), index, self._thread)
        if dice.chance(0.75):
            scale = out.compute("MOV") if dice.chance(0.4) else self._thread
            return out.compute("IMAD.WIDE", index, scale, words=2, kept=kept)
        sign = out.compute("SHF.R.S32.HI", ZERO_REGISTER, index)
        address = out.compute("LEA", index, words=2, kept=kept)
        out.emit("LEA.HI.X", address + 1, [index, sign])
        return address


def _words(stream: Stream) -> int:
    return max(1, stream.width // 4)
