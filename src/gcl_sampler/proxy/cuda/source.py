"""Write a synthesis as CUDA source and as a driver for the emulator."""

import re
from pathlib import Path

import jinja2

from gcl_sampler.gpu.l2 import LINE_BYTES
from gcl_sampler.proxy.cuda.statements import source_lines
from gcl_sampler.proxy.cuda.synthesis import Synthesis
from gcl_sampler.support.files import atomic_write

SOURCE_NAME = "proxy.cu"
DRIVER_NAME = "proxy.py"
# No GPU's occupancy is limited by this few registers.
_FREE_REGISTERS = 32
_FILL_BLOCK_BYTES = 256 * LINE_BYTES
_VALUE = re.compile(r"\b(?:v\d+|unused\d|keep\w+)\b")
_ACCESS = re.compile(r"\b(load|store)_(global|uncached|shared|local)_(\d+)\(")


def write_sources(synthesis: Synthesis, directory: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0]),
        # PTX is full of `{%`.
        block_start_string="<%",
        block_end_string="%>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    profile = synthesis.profile
    body = "\n".join(source_lines(synthesis.body))
    values = sorted(set(_VALUE.findall(body)), key=lambda name: (name[0], len(name), name))
    limit = max(profile.occupancy.register_limit, _FREE_REGISTERS)
    registers = min(profile.registers, limit)
    fields = {
        "synthesis": synthesis,
        "profile": profile,
        "buffers": synthesis.buffers,
        "warm": [each for each in synthesis.buffers if each.warm_from < each.size],
        "body": body,
        "calls": {*re.findall(r"(\w+)[(<]", body), *(["chance"] if synthesis.dirty_share else [])},
        "fill_blocks": -(-profile.occupancy.l2_bytes // _FILL_BLOCK_BYTES),
        "accesses": sorted(set(_ACCESS.findall(body))),
        "values": values,
        "keepers": [name for name in values if name.startswith("keep")],
        "register_limit": limit,
        "ballast": (registers - 1) // 4 if registers > _FREE_REGISTERS else 0,
    }
    for name in (SOURCE_NAME, DRIVER_NAME):
        with atomic_write(directory / name) as file:
            file.write(templates.get_template(f"{name}.jinja").render(fields))
