"""Keep the compiled proxy at the intended length: offset its own arithmetic, and leave no code dead."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from gcl_sampler.proxy.cuda.statements import (
    Arithmetic,
    Line,
    ProxyNode,
    ProxyStatement,
    Scope,
    statements,
    walk,
)

# Results that nothing needs accumulate in these, which the kernel pretends to store.
KEEPERS = ("keep0", "keep1", "keep2", "keep3")
WIDE_KEEPER = ("keep_low", "keep_high")
# Added to the rank of a spare statement whose result is used, so that it is removed last.
_NEEDED = 10


class _Liveness:
    """Backward passes over the tree. A value is live if a statement that matters will read it."""

    def __init__(self, matters: Callable[[ProxyStatement], bool]) -> None:
        self._matters = matters
        self._at_heads: dict[Scope, set[str]] = defaultdict(set)
        self.needed: set[ProxyStatement] = set()

    def settle(self, nodes: list[ProxyNode]) -> None:
        while True:
            known = sum(map(len, self._at_heads.values()))
            self.through(nodes, {*KEEPERS, *WIDE_KEEPER})
            if known == sum(map(len, self._at_heads.values())):
                return

    def through(
        self,
        nodes: list[ProxyNode],
        live: set[str],
        rescue: Callable[[ProxyStatement, set[str]], list[Arithmetic]] | None = None,
    ) -> set[str]:
        """Go backwards through the nodes, and return the values that are live before them.

        `rescue` may change a statement so that its result is used, and returns statements to insert after it.
        """
        live = set(live)
        for index, node in reversed(list(enumerate(nodes))):
            if isinstance(node, Scope):
                inner = self.through(node.body, live | self._at_heads[node], rescue)
                if node.loops:
                    self._at_heads[node] |= inner
                live |= inner
                continue
            nodes[index + 1 : index + 1] = rescue(node, live) if rescue else []
            if self._matters(node) or live.intersection(node.writes):
                self.needed.add(node)
                live.difference_update(node.writes)
                live.update(node.reads)
        return live


def pay_for_overhead(nodes: list[ProxyNode]) -> None:
    """Remove from each loop as many of the original's spare instructions as the proxy's own add to it."""
    liveness = _Liveness(lambda each: isinstance(each, Line) or each.spare is None)
    liveness.settle(nodes)

    def rank(statement: Arithmetic) -> int:
        return (statement.spare or 0) + _NEEDED * (statement in liveness.needed)

    for loop in [node for node in walk(nodes) if isinstance(node, Scope) and node.loops]:
        own = list(_own_nodes(loop, 1))
        debt = loop.cost + sum(weight * _overhead(node) for node, _, weight in own)
        spares = [(n, scope, w) for n, scope, w in own if isinstance(n, Arithmetic) and n.spare is not None]
        for statement, scope, weight in sorted(spares, key=lambda spare: (rank(spare[0]), -spare[2])):
            if weight and debt >= weight / 2:
                scope.body.remove(statement)
                debt -= weight


def _own_nodes(scope: Scope, weight: float) -> Iterator[tuple[ProxyNode, Scope, float]]:
    """Each node outside inner loops, its scope, and how often it runs in an iteration."""
    for node in scope.body:
        if not (isinstance(node, Scope) and node.loops):
            yield node, scope, weight
            if isinstance(node, Scope):
                yield from _own_nodes(node, weight * node.runs)


def _overhead(node: ProxyNode) -> float:
    return node.cost if isinstance(node, Scope) else node.overhead if isinstance(node, Line) else 0


def keep_alive(nodes: list[ProxyNode]) -> None:
    """Stop the compiler from deleting any statement, or from lifting one out of its loop."""
    keepers = itertools.cycle(KEEPERS)

    def redirect(statement: Arithmetic) -> None:
        statement.writes = list(WIDE_KEEPER) if statement.words == 2 else [next(keepers)]
        statement.accumulate()

    def rescue(statement: ProxyStatement, live: set[str]) -> list[Arithmetic]:
        unused = [value for value in statement.writes if value not in live]
        if isinstance(statement, Arithmetic):
            if unused == statement.writes:
                redirect(statement)
            return []
        if not statement.needs_use:
            return []
        if statement.linked:
            unused = [value for value in unused if value != statement.writes[0]]
        users = [Arithmetic("imad", [], unused[at : at + 2], 1) for at in range(0, len(unused), 2)]
        for user in users:
            redirect(user)
        return users

    for statement in statements(nodes):
        if isinstance(statement, Arithmetic) and not statement.writes:
            redirect(statement)
    _vary(nodes, None)
    liveness = _Liveness(lambda each: isinstance(each, Line))
    liveness.settle(nodes)
    liveness.through(nodes, {*KEEPERS, *WIDE_KEEPER}, rescue)


def _vary(nodes: Sequence[ProxyNode], changing: set[str] | None) -> None:
    """Make a statement read its own result if nothing in its loop changes its operands."""
    for node in nodes:
        if isinstance(node, Scope):
            written = {value for each in statements(node.body) for value in each.writes}
            _vary(node.body, written if node.loops else changing)
        elif isinstance(node, Arithmetic) and (
            not node.reads or (changing and changing.isdisjoint(node.reads))
        ):
            node.accumulate()
