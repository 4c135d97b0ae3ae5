"""One name for each operation, however a generation or the compiler spells it."""

from functools import lru_cache

# A base, or a base with its first modifier, and the name that it goes by.
_SYNONYMS = {
    spelling: name
    for name, spellings in {
        "MOV": "IMAD.MOV IMAD.U32",
        "IADD3": "IADD IMAD.IADD IMAD.X VIADD",
        "IMAD": "IMUL XMAD",
        "IMNMX": "VIMNMX",
        "SHF": "IMAD.SHL SHL SHR",
        "LEA": "ISCADD",
        "LOP3": "LOP",
        "PLOP3": "PSETP",
        "F2F": "F2FP",
        "F2I": "F2IP",
        "I2F": "I2FP",
        "I2I": "I2IP",
        "RED": "REDG",
        "ULDC": "LDCU",
        "ULOP3": "ULOP",
        "BSSY": "SSY",
        "BSYNC": "SYNC",
        "CALL": "CAL",
    }.items()
    for spelling in spellings.split()
}
_WIDTHS = ("64", "128")
# The modifiers that change what an operation costs. The others give a type, a rounding or a cache hint.
_TELLING_MODIFIERS = {
    **dict.fromkeys(("LD", "LDL", "LDS", "LDGSTS", "ST", "STG", "STL", "STS"), _WIDTHS),
    "LDG": (*_WIDTHS, "STRONG"),
    "IMAD": ("WIDE", "HI"),
    "BAR": ("ARV", "RED"),
}


def base_of(opcode: str) -> str:
    """The opcode without its modifiers, and without the suffix that marks a 32-bit immediate."""
    return opcode.partition(".")[0].removesuffix("32I").removesuffix("_")


@lru_cache(maxsize=1 << 12)
def canonical_opcode(opcode: str) -> str:
    """The operation, with only the modifiers that change its cost. A name that is unknown keeps its base.

    `LDG.E.SYS` and `LDG.E` both give `LDG`, `LDS.U.128` gives `LDS.128`, and `IMAD.MOV.U32` gives `MOV`.
    """
    base, modifiers = base_of(opcode), opcode.split(".")[1:]
    name = _SYNONYMS.get(".".join([base, *modifiers[:1]])) or _SYNONYMS.get(base, base)
    return ".".join([name, *(word for word in _TELLING_MODIFIERS.get(name, ()) if word in modifiers)])
