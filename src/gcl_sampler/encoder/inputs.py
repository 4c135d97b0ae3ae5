"""A node's features as the network reads them: tokens to look up, and numbers to project."""

import zlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.graphs.graph import (
    MAX_LANE_LEVEL,
    MAX_SIZE_LEVEL,
    POSITIONS,
    STATISTICS,
    Column,
    Graph,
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
NUMBERS_PER_NODE = sum(code.shape[1] for code in _CODES.values()) + 1 + STATISTICS
_OCTAVES_PER_UNIT = 32


def node_numbers(graph: Graph, features: NDArray[np.int32]) -> NDArray[np.float32]:
    """[nodes, NUMBERS_PER_NODE] for rows of `graph`'s features. Absent values are all zero."""
    values = np.zeros((1 + len(graph.values), 1 + STATISTICS))
    values[1:, 0] = 1
    values[1:, 1:] = graph.values / _OCTAVES_PER_UNIT
    codes = {**_CODES, Column.VALUES: values}
    parts = [code.take(features[:, column], axis=0, mode="clip") for column, code in codes.items()]
    return np.concatenate(parts, axis=1, dtype=np.float32)


class Vocabulary:
    """The tokens of the opcodes seen in training. An unseen modifier is left out."""

    def __init__(self, opcodes: Iterable[str]) -> None:
        self.opcodes = tuple(sorted(set(opcodes)))
        parts = [split_opcode(opcode) for opcode in self.opcodes]
        words = {part.base for part in parts} | {f".{word}" for part in parts for word in part.modifiers}
        self._tokens = {word: _FIRST_WORD + index for index, word in enumerate(sorted(words))}
        self._table = lru_cache(maxsize=256)(self._tokenise)

    def __len__(self) -> int:
        return _FIRST_WORD + len(self._tokens)

    def knows_base(self, opcode: str) -> bool:
        return split_opcode(opcode).base in self._tokens

    def node_tokens(self, graph: Graph, features: NDArray[np.int32]) -> NDArray[np.int64]:
        """[nodes, TOKENS_PER_NODE] for rows of `graph`'s features."""
        tokens = self._table(graph.opcodes)[features[:, Column.OPCODE]]
        tokens[:, 0] = 1 + features[:, Column.KIND]
        return tokens

    def _tokenise(self, opcodes: tuple[str, ...]) -> NDArray[np.int64]:
        table = np.full((1 + len(opcodes), TOKENS_PER_NODE), NO_TOKEN)
        for row, (family, base, modifiers) in enumerate(map(split_opcode, opcodes), 1):
            spare = FIRST_SPARE_BASE + zlib.crc32(base.encode(errors="replace")) % SPARE_BASES
            known = [self._tokens[f".{word}"] for word in modifiers if f".{word}" in self._tokens]
            tokens = [
                1 + len(Kind) + FAMILIES.index(family),
                self._tokens.get(base, spare),
                *known[:MODIFIERS],
            ]
            table[row, 1 : 1 + len(tokens)] = tokens
        return table
