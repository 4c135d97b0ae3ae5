"""The table of `compare --map`, in which users pair kernels that their names alone do not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.profiles.names import function_key, parameter_key, scopes, template_key
from gcl_sampler.profiles.profile import Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import read_table


@dataclass(frozen=True)
class _Name:
    """The parts of a kernel's name. Those that it does not spell out are empty."""

    function: str
    template: str
    scopes: tuple[str, ...]
    parameters: str

    @classmethod
    def of(cls, name: str) -> "_Name":
        return cls(function_key(name), template_key(name), scopes(name), parameter_key(name))

    @property
    def detail(self) -> tuple[bool, int, bool]:
        return bool(self.template), len(self.scopes), bool(self.parameters)

    def covers(self, other: "_Name") -> bool:
        """Whether the other name has every part that this one spells out."""
        return self.allows(other) and all(
            ours <= theirs for ours, theirs in zip(self.detail, other.detail, strict=True)
        )

    def allows(self, other: "_Name") -> bool:
        """Whether the other name could be this kernel's, as printed by a tool that leaves parts out."""
        innermost_first = zip(reversed(self.scopes), reversed(other.scopes), strict=False)
        return (
            self.template in ("", other.template)
            and all(ours == theirs for ours, theirs in innermost_first)
            and (self.parameters == other.parameters or not self.parameters or not other.parameters)
        )


def read_renames(path: Path, profiles: Sequence[Profile]) -> dict[str, str]:
    """From a table with the columns `kernel` and `as`: the new name of each profiled name that it covers.

    Where several rows cover a name, the one that spells out most of it wins.
    """
    table = read_table(path, lambda keys: {"kernel", "as"} <= set(keys), "the columns kernel and as")
    kernel_column, as_column = table.columns.index("kernel"), table.columns.index("as")
    variants = [_by_function(profile) for profile in profiles]
    offers: defaultdict[str, list[tuple[_Name, str]]] = defaultdict(list)
    new_names: dict[_Name, str] = {}
    for row in table.rows:
        old, new = row.cells[kernel_column], row.cells[as_column]
        if not old or not new:
            raise InputError("needs both a kernel and a name to pair it under.", path, row.line)
        wanted = _Name.of(old)
        if new_names.setdefault(wanted, new) != new:
            raise InputError(f"gives {old!r} a second name.", path, row.line)
        matches = [name for own in variants for name in _matches(wanted, own[wanted.function])]
        if not matches:
            raise InputError(f"names the kernel {old!r}, which is in none of the profiles.", path, row.line)
        for name in matches:
            offers[name].append((wanted, new))
    return {name: best for name, offered in offers.items() if (best := _best_offer(_Name.of(name), offered))}


def _by_function(profile: Profile) -> defaultdict[str, list[str]]:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(profile.names):
        names[function_key(name)].append(name)
    return names


def _matches(wanted: _Name, names: Sequence[str]) -> list[str]:
    """The names that a row of the map covers or, if it covers none, those that it allows."""
    covered = [name for name in names if wanted.covers(_Name.of(name))]
    return covered or [name for name in names if wanted.allows(_Name.of(name))]


def _best_offer(name: _Name, offers: Sequence[tuple[_Name, str]]) -> str | None:
    """The new name from the row that fits best.

    It is None if the best rows disagree, as those for `a::k` and `b::k` do about a bare `k`.
    """
    ranks = [(wanted.covers(name), wanted.detail) for wanted, _ in offers]
    best = {new for (_, new), rank in zip(offers, ranks, strict=True) if rank == max(ranks)}
    return best.pop() if len(best) == 1 else None
