// The one table of opcodes. The scanner includes it, and Python reads it through gpu/opcodes.py.
#pragma once

#include <cstdint>

namespace gcl {

enum Kind : uint8_t {
    kInteger, kFloat, kDouble, kSpecialFunction, kTensor, kUniform, kControl, kBarrier,
    kGlobalLoad, kGlobalStore, kGlobalAtomic,
    kSharedLoad, kSharedStore, kSharedAtomic,
    kLocalLoad, kLocalStore,
    kOther, kKindCount
};

constexpr const char* kKindNames[kKindCount] = {
    "integer", "float", "double", "special_function", "tensor", "uniform", "control", "barrier",
    "global_load", "global_store", "global_atomic",
    "shared_load", "shared_store", "shared_atomic",
    "local_load", "local_store",
    "other"};

// Each column answers its own question, so they need not agree: a conversion counts as floating point in a
// launch's mix, but Accel-Sim runs it on the integer unit.
struct OpcodeRow {
    Kind kind;           // what it counts as in a launch's instruction mix
    const char* family;  // its token in a graph. Stored encoders depend on it, so never change one
    const char* unit;    // what runs it in the built-in model, as in Accel-Sim
    const char* bases;   // opcodes without their modifiers
};

constexpr OpcodeRow kOpcodeTable[] = {
    {kInteger, "integer", "INTEGER",
     "BFE BFI BMSK BREV FLO IABS IADD IADD3 IADD32I IDP IMAD IMNMX IMUL ISCADD ISCADD32I LEA LOP LOP3 LOP32I POPC "
     "SGXT SHF SHL SHR VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX VIMNMX3 XMAD"},
    {kInteger, "compare", "INTEGER", "ICMP ISET ISETP P2R PLOP3 PSETP R2P"},
    {kInteger, "move", "INTEGER", "CS2R MOV MOV32I PRMT S2R SEL"},
    {kInteger, "constant", "INTEGER", "LDC"},
    {kInteger, "collective", "INTEGER", "MATCH SHFL VOTE"},
    {kInteger, "collective", "UNIFORM", "REDUX"},
    {kInteger, "other", "INTEGER", "IMAD32I IMADSP IMUL32I PSET"},

    {kFloat, "float", "FP32", "FADD FADD32I FCHK FFMA FFMA32I FMNMX FMUL FMUL32I FSWZADD"},
    {kFloat, "half", "FP32", "HADD2 HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 HMUL2_32I"},
    {kFloat, "compare", "FP32", "FSET FSETP HSET2 HSETP2"},
    {kFloat, "move", "FP32", "FSEL"},
    {kFloat, "other", "FP32", "FCMP"},
    {kFloat, "convert", "INTEGER", "F2F F2FP F2I F2IP FRND I2F I2FP I2I I2IP"},
    {kFloat, "special", "INTEGER", "RRO"},
    {kDouble, "double", "FP64", "DADD DFMA DMNMX DMUL DSETP"},
    {kDouble, "other", "FP64", "DSET"},
    {kSpecialFunction, "special", "SPECIAL", "MUFU"},
    {kTensor, "tensor", "TENSOR", "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA QGMMA QMMA"},
    {kTensor, "move", "INTEGER", "MOVM"},

    {kUniform, "uniform", "UNIFORM",
     "R2UR S2UR UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULOP ULOP3 ULOP32I UMOV UP2UR UPLOP3 "
     "UPOPC UPRMT UPSETP UR2UP USEL USGXT USHF USHL USHR VOTEU"},
    {kUniform, "constant", "INTEGER", "LDCU"},

    {kControl, "branch", "BRANCH", "BRA BRX BRXU CALL JMP JMX JMXU KILL RET"},
    {kControl, "branch", "INTEGER", "BRK CAL CONT EXIT"},
    {kControl, "converge", "BRANCH", "BMOV BREAK BSSY BSYNC WARPSYNC YIELD"},
    {kControl, "converge", "INTEGER", "NOP PBK PCNT SSY SYNC"},
    {kControl, "barrier", "BRANCH", "NANOSLEEP"},
    {kControl, "other", "BRANCH", "BPT"},
    {kControl, "other", "INTEGER", "ENDCOLLECTIVE JCAL"},
    {kBarrier, "barrier", "INTEGER", "ARRIVES BAR CCTL DEPBAR ERRBAR FENCE LDGDEPBAR SYNCS WARPGROUP"},
    {kBarrier, "barrier", "MEMORY", "MEMBAR"},
    {kBarrier, "barrier", "UNIFORM", "UCGABAR_ARV UCGABAR_WAIT"},

    {kGlobalLoad, "load", "MEMORY", "LD LDG LDGSTS"},
    {kGlobalStore, "store", "MEMORY", "ST STG"},
    {kGlobalAtomic, "atomic", "MEMORY", "ATOM ATOMG RED REDG"},
    {kSharedLoad, "shared load", "MEMORY", "LDS LDSM"},
    {kSharedStore, "shared store", "MEMORY", "STS STSM"},
    {kSharedAtomic, "shared atomic", "MEMORY", "ATOMS"},
    {kLocalLoad, "load", "MEMORY", "LDL"},
    {kLocalStore, "store", "MEMORY", "STL"},

    // Hopper's bulk copies, which the built-in model issues but does not follow into memory.
    {kGlobalLoad, "load", "UNIFORM", "UBLKCP UBLKPF UTMALDG UTMAPF"},
    {kGlobalStore, "store", "UNIFORM", "UTMASTG"},
    {kGlobalAtomic, "atomic", "UNIFORM", "UBLKRED UTMAREDG"},

    {kOther, "load", "TEXTURE", "TEX TLD TLD4 TXD"},
    {kOther, "other", "TEXTURE", "TMML TXQ"},
    {kOther, "load", "INTEGER", "SULD"},
    {kOther, "store", "INTEGER", "SUST"},
    {kOther, "atomic", "INTEGER", "SUATOM SURED"},
    {kOther, "shared store", "INTEGER", "STAS"},
    {kOther, "collective", "INTEGER", "ELECT"},
    {kOther, "move", "INTEGER", "B2R LEPC R2B"},
    {kOther, "other", "BRANCH", "RPCMOV RTT"},
};

}  // namespace gcl
