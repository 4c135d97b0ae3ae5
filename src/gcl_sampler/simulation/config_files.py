"""Simulators get one generated config, so that what is cached under a digest is exactly what ran."""

import re
from collections.abc import Mapping

LAUNCH_LATENCY = "gpgpu_kernel_launch_latency"


def config_text(options: Mapping[str, str]) -> str:
    """`-option value` lines, free of the byte order marks and line ends that simulators misread."""
    lines = []
    for option, value in options.items():
        words = value.split()
        lines.append(f"-{option} {words[0]}\n" if len(words) == 1 else f'-{option} "{" ".join(words)}"\n')
    return "".join(lines)


def core_clock_mhz(setting: str) -> float | None:
    """The first frequency of an option such as `1365:1365:1365:3500.5`."""
    match = re.match(r"\d{1,6}(\.\d*)?", setting)
    return float(match[0]) if match else None
