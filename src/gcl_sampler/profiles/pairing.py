"""Decide which kernels of different variants are the same kernel."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gcl_sampler.profiles.labels import distinct_labels
from gcl_sampler.profiles.names import (
    demangle,
    family_key,
    function_key,
    instance_key,
    parameter_key,
    scopes,
    short_name,
    template_key,
)

# What can tell two names apart, from the coarsest to the finest. A name that lacks the detail gives a false
# value.
_Detail = Callable[[str], Hashable]
_DETAILS: tuple[_Detail, ...] = (
    function_key,
    lambda name: scopes(name)[-1:],
    template_key,
    scopes,
    parameter_key,
    lambda name: demangle(name) if "(" in demangle(name) else "",
)
# By whether the baseline has a kernel, and whether a variant has.
_PRESENCE = {(True, True): "both", (False, True): "new", (True, False): "gone", (False, False): "neither"}


@dataclass(frozen=True)
class PairedKernel:
    name: str  # a short label that no other kernel of the comparison has
    spellings: Sequence[Sequence[str]]  # the names that it goes by in each variant
    is_merged: bool = False  # whether it adds up kernels that one variant tells apart and another does not

    @property
    def presence(self) -> list[str]:
        """For each variant, against the baseline: "both", "new", "gone" or "neither"."""
        return [_PRESENCE[bool(self.spellings[0]), bool(own)] for own in self.spellings]


class _Member(NamedTuple):
    variant: int
    spelling: str
    name: str  # the spelling, or what the user's map calls it

    @property
    def is_mapped(self) -> bool:
        return self.name != self.spelling


def pair_kernels(names: Sequence[Sequence[str]], renames: Mapping[str, str]) -> list[PairedKernel]:
    """Group each variant's distinct names, after `renames`, in the finest detail that all variants give."""
    members = [
        _Member(variant, spelling, renames.get(spelling, spelling))
        for variant, spellings in enumerate(names)
        for spelling in spellings
    ]
    groups = [group for family in _grouped(members, family_key) for group in _split(family, _DETAILS)]
    labels = distinct_labels([_title(group) for group in groups], [group[0].name for group in groups])
    return [
        PairedKernel(
            label,
            [[one.spelling for one in group if one.variant == variant] for variant in range(len(names))],
            _is_merged(group),
        )
        for label, group in zip(labels, groups, strict=True)
    ]


def _split(members: list[_Member], details: Sequence[_Detail]) -> Iterator[list[_Member]]:
    """Split the group by each detail in turn.

    A detail is used only if some part then still has a kernel from every variant. Otherwise some variant does
    not print that detail, or spells it in another way.
    """
    if not details or len(members) == 1:
        yield members
        return
    detail, finer = details[0], details[1:]
    parts = _grouped(members, detail)
    all_can_follow = _variants(members) in map(_variants, parts)
    # A name from the map that lacks this detail stands for the kernel whatever the detail is.
    is_waived = any(member.is_mapped and not detail(member.name) for member in members)
    for part in parts if all_can_follow and not is_waived else [members]:
        yield from _split(part, finer)


def _grouped(members: list[_Member], key: _Detail) -> list[list[_Member]]:
    groups: defaultdict[Hashable, list[_Member]] = defaultdict(list)
    for member in members:
        groups[key(member.name)].append(member)
    return list(groups.values())


def _variants(members: list[_Member]) -> set[int]:
    return {member.variant for member in members}


def _is_merged(group: list[_Member]) -> bool:
    """Whether the group adds up several kernels of one variant that the user's map did not join."""
    unmapped = [member for member in group if not member.is_mapped]
    return len({(member.variant, demangle(member.name)) for member in unmapped}) > len(_variants(unmapped))


def _title(group: list[_Member]) -> str:
    is_one_instance = len({instance_key(member.name) for member in group}) == 1
    return short_name(group[0].name) if is_one_instance else function_key(group[0].name)
