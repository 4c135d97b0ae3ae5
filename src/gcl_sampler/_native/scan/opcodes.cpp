#include "opcodes.hpp"

#include <unordered_map>
#include <utility>

#include "text.hpp"

namespace gcl {
namespace {

constexpr std::pair<Kind, std::string_view> kBases[] = {
    {kInteger,
     "BFE BFI BMSK BREV CS2R FLO IABS IADD IADD3 IADD32I ICMP IDP IMAD IMAD32I IMADSP IMNMX IMUL IMUL32I ISCADD "
     "ISCADD32I ISET ISETP LDC LEA LOP LOP3 LOP32I MATCH MOV MOV32I P2R PLOP3 POPC PRMT PSET PSETP R2P REDUX S2R SEL "
     "SGXT SHF SHFL SHL SHR VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX VIMNMX3 VOTE XMAD"},
    {kFloat,
     "F2F F2FP F2I F2IP FADD FADD32I FCHK FCMP FFMA FFMA32I FMNMX FMUL FMUL32I FRND FSEL FSET FSETP FSWZADD HADD2 "
     "HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 HMUL2_32I HSET2 HSETP2 I2F I2FP I2I I2IP RRO"},
    {kDouble, "DADD DFMA DMNMX DMUL DSET DSETP"},
    {kSpecialFunction, "MUFU"},
    {kTensor, "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA MOVM QGMMA QMMA"},
    {kUniform,
     "LDCU R2UR S2UR UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULOP ULOP3 ULOP32I UMOV UP2UR UPLOP3 "
     "UPOPC UPRMT UPSETP UR2UP USEL USGXT USHF USHL USHR VOTEU"},
    {kControl,
     "BMOV BPT BRA BREAK BRK BRX BRXU BSSY BSYNC CAL CALL CONT ENDCOLLECTIVE EXIT JCAL JMP JMX JMXU KILL NANOSLEEP NOP "
     "PBK PCNT RET SSY SYNC WARPSYNC YIELD"},
    {kBarrier, "ARRIVES BAR CCTL DEPBAR ERRBAR FENCE LDGDEPBAR MEMBAR SYNCS UCGABAR_ARV UCGABAR_WAIT WARPGROUP"},
    {kGlobalLoad, "LD LDG LDGSTS UBLKCP UBLKPF UTMALDG UTMAPF"},
    {kGlobalStore, "ST STG UTMASTG"},
    {kGlobalAtomic, "ATOM ATOMG RED REDG UBLKRED UTMAREDG"},
    {kSharedLoad, "LDS LDSM"},
    {kSharedStore, "STS STSM"},
    {kSharedAtomic, "ATOMS"},
    {kLocalLoad, "LDL"},
    {kLocalStore, "STL"},
};

}  // namespace

OpcodeTraits opcode_traits(std::string_view opcode) {
    static const auto kinds = [] {
        std::unordered_map<std::string_view, Kind> table;
        for (const auto& [kind, bases] : kBases)
            for (Cursor cursor(bases); !cursor.done();) table.emplace(cursor.token(), kind);
        return table;
    }();
    const std::string_view base = opcode.substr(0, opcode.find('.'));
    OpcodeTraits traits;
    if (const auto found = kinds.find(base); found != kinds.end()) traits.kind = found->second;
    traits.generic = base == "LD" || base == "ST" || base == "ATOM";
    traits.exits = base == "EXIT";
    traits.joins_block = base == "BAR";
    traits.paired = base == "LDGSTS";
    traits.bulk_copy = base[0] == 'U' && is_global(traits.kind);
    traits.warp_group = base.find("GMMA") != std::string_view::npos;
    traits.opens_replay = base == "REPLAY_START";
    traits.marker = traits.opens_replay || base == "REPLAY_END";
    return traits;
}

}  // namespace gcl
