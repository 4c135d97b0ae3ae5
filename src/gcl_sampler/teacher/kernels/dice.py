"""Seeded random choices. Python's own generator gives the same numbers in every version of NumPy."""

import math
import random
from collections.abc import Mapping
from typing import TypeVar

Choice = TypeVar("Choice")


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def size(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, each doubling as likely as any other."""
        return min(high, int(self.log_uniform(low, high + 1)))

    def power_of_two(self, low: int, high: int) -> int:
        return 1 << self.randint(low.bit_length() - 1, high.bit_length() - 1)

    def weighted(self, weights: Mapping[Choice, float]) -> Choice:
        return self.choices(list(weights), list(weights.values()))[0]
