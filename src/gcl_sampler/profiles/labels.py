"""Short labels that still tell things apart: kernels with similar names, and the files of variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from gcl_sampler.profiles.names import demangle, parameter_key, scopes

_LONGEST_ADDITION = 40
_MOST_WORDS = 4

# Given a label that several kernels share, and their full names, a longer label for each.
_Lengthen = Callable[[str, Sequence[str]], list[str]]


def distinct_labels(labels: Sequence[str], names: Sequence[str]) -> list[str]:
    """Lengthen the labels that are equal by what differs in their full names, until no two are."""
    labels = list(labels)
    steps: tuple[_Lengthen, ...] = (_with_scope, _with_parameters, _with_telling_words, _with_number)
    for lengthen in steps:
        places: defaultdict[str, list[int]] = defaultdict(list)
        for place, label in enumerate(labels):
            places[label].append(place)
        for label, sharing in places.items():
            longer = lengthen(label, [names[place] for place in sharing]) if len(sharing) > 1 else []
            if len(set(longer)) > 1:
                for place, own in zip(sharing, longer, strict=True):
                    labels[place] = own
    return labels


def _with_scope(label: str, names: Sequence[str]) -> list[str]:
    """Prefix as few of the innermost namespaces as tell the most names apart."""
    found = [scopes(name) for name in names]
    depths = range(1, max(map(len, found)) + 1)
    depth = max(depths, key=lambda depth: len({own[-depth:] for own in found}), default=1)
    return ["::".join([*own[-depth:], label]) for own in found]


def _with_parameters(label: str, names: Sequence[str]) -> list[str]:
    lists = [parameter_key(name).replace(",", ", ") for name in names]
    return [label + own for own in lists] if max(map(len, lists)) <= _LONGEST_ADDITION else []


def _with_telling_words(label: str, names: Sequence[str]) -> list[str]:
    """Append the words that set each name apart from the others, such as `float` or `double`."""
    counts = [Counter(re.findall(r"\w+", demangle(name))) for name in names]
    common = counts[0].copy()
    for own in counts:
        common &= own
    telling = [", ".join(list(own - common)[:_MOST_WORDS])[:_LONGEST_ADDITION] for own in counts]
    return [f"{label} [{words}]" if words else label for words in telling]


def _with_number(label: str, names: Sequence[str]) -> list[str]:
    return [f"{label} ({number})" for number in range(1, len(names) + 1)]


def variant_labels(paths: Sequence[Path]) -> list[str]:
    """The shortest of file stem, file name and directory with name that tells all variants apart."""
    whole = [path.absolute() for path in paths]
    names = [f"{path.parent.name}/{path.name}" for path in whole]
    stems = [Path(path.name.removesuffix(".gz")).stem.removeprefix("results.") for path in whole]
    for labels in (stems, [path.name for path in whole], names):
        if len(set(labels)) == len(labels):
            return labels
    counts = Counter(names)
    return [f"{name} ({place})" if counts[name] > 1 else name for place, name in enumerate(names, 1)]
