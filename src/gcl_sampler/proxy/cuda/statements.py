"""The proxy kernel as a tree of statements, each of which compiles to about one instruction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_ARITY = {"special": 1, "convert": 1, "shuffle": 1}
_USUAL_ARITY = 3


@dataclass(eq=False)
class Line:
    """A statement whose text is fixed. `writes` and `reads` list the profile's values, not pointers."""

    text: str
    writes: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    cost: float = 1
    # The part of the cost that is the proxy's own, and stands for no instruction of the original.
    overhead: float = 0
    # The compiler narrows or deletes it unless all that it writes is used.
    needs_use: bool = False
    # Its first result is also kept for an address.
    linked: bool = False


@dataclass(eq=False)
class Arithmetic:
    """A call of a one-instruction helper, whose operands can still be changed.

    If it has a `spare` rank, it may be removed to pay for the proxy's own address and loop arithmetic. The
    lowest ranks go first.
    """

    function: str
    writes: list[str]
    reads: list[str]
    constant: int
    spare: int | None = None
    cost: float = 1

    @property
    def words(self) -> int:
        return 2 if self.function == "dfma" else 1

    @property
    def room(self) -> int:
        return _ARITY.get(self.function, _USUAL_ARITY) * self.words

    def accumulate(self) -> None:
        """Make the statement read its own result, in place of its last operand if need be."""
        if self.writes[0] not in self.reads:
            self.reads = self.reads[: self.room - self.words] + self.writes

    @property
    def text(self) -> str:
        if self.function == "dfma":
            pairs = [
                f"pair({low}, {high})" for low, high in zip(self.reads[::2], self.reads[1::2], strict=True)
            ]
            return f"dfma({', '.join([*self.writes, *self._padded(pairs, f'{self.constant}.5')])});"
        operands = self.reads if self.room == 1 else self._padded(self.reads, str(self.constant))
        return f"{self.writes[0]} = {self.function}({', '.join(operands)});"

    @staticmethod
    def _padded(operands: list[str], constant: str) -> list[str]:
        # A constant of its own keeps the compiler from merging two statements.
        return [*operands * (2 if len(operands) == 1 else 1), constant][:_USUAL_ARITY]


@dataclass(eq=False)
class Scope:
    """A loop or a condition. Once reached, its body runs `runs` times on average.

    `cost` counts the instructions of the condition, or of one iteration's bookkeeping.
    """

    opening: str
    body: list["ProxyNode"]
    runs: float = 1
    cost: float = 0
    loops: bool = False


ProxyStatement = Line | Arithmetic
ProxyNode = ProxyStatement | Scope


def walk(nodes: Sequence[ProxyNode]) -> Iterator[ProxyNode]:
    for node in nodes:
        yield node
        if isinstance(node, Scope):
            yield from walk(node.body)


def statements(nodes: Sequence[ProxyNode]) -> Iterator[ProxyStatement]:
    return (node for node in walk(nodes) if not isinstance(node, Scope))


def instruction_count(nodes: Sequence[ProxyNode]) -> float:
    """How many instructions one warp is expected to execute."""
    total = 0.0
    for node in nodes:
        if isinstance(node, Scope):
            total += node.cost * (node.runs if node.loops else 1) + node.runs * instruction_count(node.body)
        else:
            total += node.cost
    return total


def source_lines(nodes: Sequence[ProxyNode], indent: str = "  ") -> Iterator[str]:
    for node in nodes:
        if not isinstance(node, Scope):
            yield indent + node.text
        elif not node.loops and len(node.body) == 1 and isinstance(node.body[0], Arithmetic):
            yield f"{indent}{node.opening} {node.body[0].text}"
        elif node.body or node.loops:
            if node.loops:
                yield "#pragma unroll 1"
            yield f"{indent}{node.opening} {{"
            yield from source_lines(node.body, indent + "  ")
            yield indent + "}"
