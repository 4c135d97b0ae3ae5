"""A node's features as the network reads them: tokens to look up, and numbers to project."""

import zlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.spellings import canonical_opcode
from gcl_sampler.graphs.graph import (
    MAX_LANE_LEVEL,
    MAX_OCTAVE_LEVEL,
    MAX_SIZE_LEVEL,
    POSITIONS,
    STATISTICS,
    Column,
    Kind,
    Pattern,
)
from gcl_sampler.graphs.opcodes import FAMILIES, split_opcode

NO_TOKEN = 0
MODIFIERS = 4
TOKENS_PER_NODE = 3 + MODIFIERS  # kind, family, base, modifiers
BASE_TOKEN = 2
# Unseen bases share these by hash, so that two new opcodes of one family can still be told apart.
SPARE_BASES = 16
FIRST_SPARE_BASE = 1 + len(Kind) + len(FAMILIES)
_FIRST_WORD = FIRST_SPARE_BASE + SPARE_BASES


def _thermometer(levels: int) -> NDArray[np.float64]:
    """Level k sets k numbers, so a level never seen in training lies beside its neighbours."""
    return np.tril(np.ones((levels + 1, levels)), -1)


_ANGLES = np.pi * np.outer(np.linspace(0, 1, POSITIONS + 1), [0.5, 1, 2, 4])
_CODES = {
    Column.POSITION: np.hstack([np.sin(_ANGLES), np.cos(_ANGLES) - 1]) / 2,
    Column.LANES: _thermometer(MAX_LANE_LEVEL),
    Column.WIDTH: _thermometer(5),
    Column.SECTORS: _thermometer(MAX_SIZE_LEVEL),
    Column.LINES: _thermometer(MAX_SIZE_LEVEL),
    Column.CONFLICTS: _thermometer(MAX_SIZE_LEVEL),
    Column.PATTERN: np.eye(len(Pattern))[:, 1:],
}
# These follow the values, where a version 1 encoder's numbers end.
_LATER_CODES = {
    Column.DISTANCE: np.eye(1 + MAX_OCTAVE_LEVEL)[:, 1:],
    Column.IN_FLIGHT: _thermometer(MAX_OCTAVE_LEVEL),
    Column.ALIGNMENT: _thermometer(MAX_OCTAVE_LEVEL),
}
NUMBERS_PER_NODE = sum(code.shape[1] for code in (_CODES | _LATER_CODES).values()) + 1 + STATISTICS
_OCTAVES_PER_UNIT = 32


def node_numbers(values: NDArray[np.int8], features: NDArray[np.int32]) -> NDArray[np.float32]:
    """[nodes, NUMBERS_PER_NODE] for a graph's values and rows of its features. Absent values are all zero."""
    value_codes = np.zeros((1 + len(values), 1 + STATISTICS))
    value_codes[1:, 0] = 1
    value_codes[1:, 1:] = values / _OCTAVES_PER_UNIT
    codes = {**_CODES, Column.VALUES: value_codes, **_LATER_CODES}
    parts = [code.take(features[:, column], axis=0, mode="clip") for column, code in codes.items()]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _spare_token(base: str) -> int:
    return FIRST_SPARE_BASE + zlib.crc32(base.encode(errors="replace")) % SPARE_BASES


class Vocabulary:
    """The tokens of the opcodes seen in training. An unseen modifier is left out.

    A canonical vocabulary has one name for each operation. That of a version 1 encoder has each spelling.
    """

    def __init__(self, opcodes: Iterable[str], canonical: bool = True) -> None:
        self.canonical = canonical
        self.opcodes = tuple(sorted(set(map(self._name, opcodes))))
        parts = [split_opcode(opcode) for opcode in self.opcodes]
        words = {part.base for part in parts} | {f".{word}" for part in parts for word in part.modifiers}
        self._tokens = {word: _FIRST_WORD + index for index, word in enumerate(sorted(words))}
        self._table = lru_cache(maxsize=256)(self._tokenise)

    def __len__(self) -> int:
        return _FIRST_WORD + len(self._tokens)

    def node_tokens(self, opcodes: tuple[str, ...], features: NDArray[np.int32]) -> NDArray[np.int64]:
        """[nodes, TOKENS_PER_NODE] for a graph's opcodes and rows of its features."""
        tokens = self._table(opcodes)[features[:, Column.OPCODE]]
        tokens[:, 0] = 1 + features[:, Column.KIND]
        return tokens

    def tokens_in(self, other: "Vocabulary") -> list[int]:
        """For each of our tokens, the one that `other` gives to the same word."""
        stand_ins = {word: NO_TOKEN if word.startswith(".") else _spare_token(word) for word in self._tokens}
        return [*range(_FIRST_WORD), *(other._tokens.get(word, spare) for word, spare in stand_ins.items())]

    def _name(self, opcode: str) -> str:
        return canonical_opcode(opcode) if self.canonical else opcode

    def _tokenise(self, opcodes: tuple[str, ...]) -> NDArray[np.int64]:
        table = np.full((1 + len(opcodes), TOKENS_PER_NODE), NO_TOKEN)
        for row, opcode in enumerate(opcodes, 1):
            family, base, modifiers = split_opcode(self._name(opcode))
            known = [self._tokens[f".{word}"] for word in modifiers if f".{word}" in self._tokens]
            tokens = [
                1 + len(Kind) + FAMILIES.index(family),
                self._tokens.get(base, _spare_token(base)),
                *known[:MODIFIERS],
            ]
            table[row, 1 : 1 + len(tokens)] = tokens
        return table
