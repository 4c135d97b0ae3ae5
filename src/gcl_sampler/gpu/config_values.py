"""Numbers from a simulator's options, refused with their file and line if the model cannot use them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gcl_sampler.gpu.config import place_of
from gcl_sampler.gpu.presets import PRESETS
from gcl_sampler.gpu.timings import preset_options
from gcl_sampler.support.errors import InputError

LARGEST_VALUE = 1 << 20


@dataclass(frozen=True)
class ConfigValues:
    """A simulator's options, read with checks."""

    values: Mapping[str, str]
    source: str  # names the options in a message, where their own file is not known

    def texts(self, option: str, pattern: str) -> tuple[str, ...]:
        """The groups of `pattern`, which must match the whole value."""
        match = re.fullmatch(pattern, self.values[option], re.ASCII | re.DOTALL)
        if match is None:
            raise self._refusal(option)
        return match.groups()

    def numbers(self, option: str, pattern: str, least: int = 1, most: int = LARGEST_VALUE) -> list[float]:
        """The groups of `pattern` as numbers, each of which must lie within the limits."""
        numbers = [float(text) for text in self.texts(option, pattern)]
        if not all(least <= number <= most for number in numbers):
            raise self._refusal(option, f", with numbers from {least} to {most:,}")
        return numbers

    def whole(self, option: str, least: int = 1, most: int = 1 << 16) -> int:
        return int(self.numbers(option, r"(\d+)", least, most)[0])

    def is_on(self, option: str) -> bool:
        return self.whole(option, least=0) > 0

    def _refusal(self, option: str, limits: str = "") -> InputError:
        example = preset_options(PRESETS["turing"]).get(option, "7")
        return InputError(
            f"-{option} has the value {self.values[option][:60]!r}, which the built-in model cannot use.",
            *place_of(self.values[option], self.source),
            hint=f"It takes the form `{example}`{limits}.",
        )
