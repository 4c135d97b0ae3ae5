"""An opcode as family, base and modifiers, so that a new one still resembles its relatives."""

from typing import NamedTuple

_MEMBERS = {
    "integer": "BFE BFI BMSK BREV FLO IABS IADD IADD3 IADD32I IDP IMAD IMNMX IMUL ISCADD ISCADD32I LEA LOP "
    "LOP3 LOP32I POPC SGXT SHF SHL SHR VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX VIMNMX3 XMAD",
    "float": "FADD FADD32I FCHK FFMA FFMA32I FMNMX FMUL FMUL32I FSWZADD",
    "half": "HADD2 HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 HMUL2_32I",
    "double": "DADD DFMA DMNMX DMUL DSETP",
    "special": "MUFU RRO",
    "convert": "F2F F2FP F2I F2IP FRND I2F I2FP I2I I2IP",
    "tensor": "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA QGMMA QMMA",
    "compare": "FSET FSETP HSET2 HSETP2 ICMP ISET ISETP P2R PLOP3 PSETP R2P",
    "move": "B2R CS2R FSEL LEPC MOV MOV32I MOVM PRMT R2B S2R SEL",
    "uniform": "R2UR S2UR UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULOP ULOP3 ULOP32I "
    "UMOV UP2UR UPLOP3 UPOPC UPRMT UPSETP UR2UP USEL USGXT USHF USHL USHR VOTEU",
    "collective": "ELECT MATCH REDUX SHFL VOTE",
    "constant": "LDC LDCU",
    "load": "LD LDG LDGSTS LDL SULD TEX TLD TLD4 TXD UBLKCP UBLKPF UTMALDG UTMAPF",
    "store": "ST STG STL SUST UTMASTG",
    "atomic": "ATOM ATOMG RED REDG SUATOM SURED UBLKRED UTMAREDG",
    "shared load": "LDS LDSM",
    "shared store": "STAS STS STSM",
    "shared atomic": "ATOMS",
    "branch": "BRA BRK BRX BRXU CAL CALL CONT EXIT JMP JMX JMXU KILL RET",
    "converge": "BMOV BREAK BSSY BSYNC NOP PBK PCNT SSY SYNC WARPSYNC YIELD",
    "barrier": "ARRIVES BAR CCTL DEPBAR ERRBAR FENCE LDGDEPBAR MEMBAR NANOSLEEP SYNCS UCGABAR_ARV "
    "UCGABAR_WAIT WARPGROUP",
}
OTHER_FAMILY = "other"
FAMILIES = (*_MEMBERS, OTHER_FAMILY)
_FAMILY_OF = {base: family for family, bases in _MEMBERS.items() for base in bases.split()}


class Opcode(NamedTuple):
    family: str
    base: str
    modifiers: tuple[str, ...]

    @property
    def shared(self) -> bool:
        return self.family.startswith("shared")

    @property
    def reads(self) -> bool:
        """Whether its memory operand, if it has one, is read."""
        return not self.family.endswith("store")

    @property
    def writes(self) -> bool:
        return self.family.endswith(("store", "atomic"))


def split_opcode(text: str) -> Opcode:
    base, *modifiers = text.split(".")
    return Opcode(_FAMILY_OF.get(base, OTHER_FAMILY), base, tuple(modifiers))
