"""One statement for each of the profile's instructions."""

import math
from collections.abc import Sequence

from gcl_sampler.proxy.cuda.addressing import Addressing, Link, LoopLevel
from gcl_sampler.proxy.cuda.statements import Arithmetic, Line, ProxyNode
from gcl_sampler.proxy.operations import Operation
from gcl_sampler.proxy.profile import LaunchProfile, ProfiledAccess, ProfiledStep, steps_of

# These need every lane of the warp.
COLLECTIVE = ("barrier", "tensor", "shuffle")
BANK_ROW_BYTES = 128
_FUNCTIONS: dict[Operation, str] = {
    "multiply": "imad",
    "convert": "convert",
    "shuffle": "shuffle",
    "float": "ffma",
    "half": "hfma",
    "double": "dfma",
    "special": "special",
}
_SPARE_RANKS: dict[Operation, int] = {"control": 0, "wait": 0, "uniform": 2, "integer": 3, "multiply": 3}
_COMPARISON_RANK = 1
_BITS = {1: "8", 2: "16", 4: "32", 8: "64", 16: "128"}
_LOCAL_WORDS = 64


class Translator:
    """Translates instructions in program order, and remembers which values derive from which load."""

    def __init__(self, profile: LaunchProfile, addressing: Addressing) -> None:
        self._profile, self._addressing = profile, addressing
        self._copies = any(step.operation == "copy" for step, _ in steps_of(profile.body))
        self._origins: dict[int, Link] = {}
        self._count = 0
        self.local_words = 0
        self.shared_bytes = profile.shared_bytes

    def translate(self, step: ProfiledStep, runs: float, levels: Sequence[LoopLevel]) -> list[ProxyNode]:
        """The statements for an instruction that a warp of the proxy executes `runs` times."""
        self._count += 1
        nodes: list[ProxyNode] = []
        origin = self._origin(step.reads)
        if step.access is not None:
            line = self._memory(step, step.access, runs, levels, nodes)
            nodes.append(line)
            origin = (
                Link(line, step.access, len(levels)) if step.operation == "load" and line.writes else None
            )
        elif step.operation == "tensor":
            nodes.append(_tensor(step))
        elif step.operation == "barrier":
            nodes.append(Line("__syncthreads();"))
        elif self._copies and step.operation in ("commit", "wait"):
            nodes.append(
                Line(
                    "commit_copies();"
                    if step.operation == "commit"
                    else f"await_copies<{step.open_groups}>();"
                )
            )
        else:
            nodes.append(self._arithmetic(step, origin is not None))
        for value in step.writes:
            self._origins.pop(value, None)
            if origin:
                self._origins[value] = origin
        return nodes

    def _origin(self, values: Sequence[int]) -> Link | None:
        return next((self._origins[value] for value in values if value in self._origins), None)

    def _arithmetic(self, step: ProfiledStep, after_load: bool) -> Arithmetic:
        spare = _SPARE_RANKS.get(step.operation)
        if step.operation == "integer" and not step.writes:
            # A comparison with a loaded value makes its warp wait, so it has to stay.
            spare = None if after_load else _COMPARISON_RANK
        statement = Arithmetic(_FUNCTIONS.get(step.operation, "shift"), [], [], self._count % 997 + 2, spare)
        words = statement.words
        statement.writes = _names(step.writes[:words]) if len(step.writes) >= words else []
        # Loaded operands come first, since the last may be dropped.
        reads = (
            step.reads
            if words > 1
            else sorted(dict.fromkeys(step.reads), key=lambda v: v not in self._origins)
        )
        statement.reads = _names(reads[: min(statement.room, len(reads) // words * words)])
        return statement

    def _memory(
        self,
        step: ProfiledStep,
        access: ProfiledAccess,
        runs: float,
        levels: Sequence[LoopLevel],
        here: list[ProxyNode],
    ) -> Line:
        words, bits = max(1, access.width // 4), _BITS[access.width]
        link, overhead = self._origin(step.address_reads), 0
        if access.space == "global":
            address, overhead = self._addressing.address(access, step.lanes, runs, levels, link, here)
        elif access.space == "shared":
            address = self._shared_address(access)
            if link:
                address, overhead = f"imad({self._addressing.value_of(link)}, zero, {address})", 1
        else:
            self.local_words = _LOCAL_WORDS
            address = f"spill + {self._count * 16 % (4 * _LOCAL_WORDS)}"

        data = (_names(step.reads) + ["thread"] * words)[:words]
        results = _names(step.writes) + [f"unused{word}" for word in range(len(step.writes), words)]
        kind = "uncached" if access.bypasses_l1 and access.space == "global" else access.space
        if step.operation == "load":
            text = f"load_{kind}_{bits}({address}, {', '.join(results[:words])});"
            return Line(text, results[:words], [], 1 + overhead, overhead, needs_use=access.space != "shared")
        if step.operation == "copy" and access.space == "global":
            self.shared_bytes = max(self.shared_bytes, 16)
            text, results, data = f"copy<{max(4, access.width)}>(shared, {address});", [], []
        elif step.operation == "atomic" and access.space != "local":
            results, data = results[: bool(step.writes)], data[:1]
            text = "".join(f"{name} = " for name in results) + f"atomic_{access.space}({address}, {data[0]});"
        else:
            text, results = f"store_{access.space}_{bits}({address}, {', '.join(data)});", []
        return Line(text, results, [name for name in data if name != "thread"], 1 + overhead, overhead)

    def _shared_address(self, access: ProfiledAccess) -> str:
        """An address with the access's bank conflicts: lanes spread over that many rows of one bank."""
        self.shared_bytes = max(self.shared_bytes, 16)
        rows = min(round(access.bank_conflicts), math.ceil((self.shared_bytes - 15) / BANK_ROW_BYTES))
        return f"shared + lane % {rows} * {BANK_ROW_BYTES}" if rows > 1 else "shared"


def _names(values: Sequence[int]) -> list[str]:
    return [f"v{value}" for value in values]


def _tensor(step: ProfiledStep) -> Line:
    """Every shape and type of matrix product becomes the one that all generations have."""
    words = 4 if len(step.writes) >= 4 else 2
    sums = [*_names(step.writes), "keep0", "keep1"][:words]
    factors = (_names(step.reads[:3]) + ["thread"] * 3)[:3]
    addends = _names(step.reads[3 : 3 + words]) if len(step.reads) >= 3 + words else sums
    reads = [name for name in (*factors, *addends) if name != "thread"]
    return Line(f"mma({', '.join([*sums, *factors, *addends])});", sums, reads, needs_use=True)
