#include "tool/listing.hpp"

#include <algorithm>
#include <cstring>

namespace gcl {
namespace {

using InstrType::OperandType;

constexpr std::size_t kMostSources = 4;  // the simulator aborts on more

bool starts_with(std::string_view text, std::string_view start) { return text.substr(0, start.size()) == start; }

bool is_barrier(std::string_view opcode) { return base_opcode(opcode) == "BAR"; }

// Bulk copies name a descriptor or a whole range, not an address for each lane.
bool has_lane_addresses(std::string_view opcode) { return !starts_with(opcode, "UTMA") && !starts_with(opcode, "UBLK"); }

std::string guard_of(Instr& instr) {
  if (!instr.hasPred()) return "";
  const int number = instr.getPredNum();
  return std::string(instr.isPredNeg() ? "@!" : "@") + (instr.isPredUniform() ? "UP" : "P") +
         (number == InstrType::PT ? "T" : std::to_string(number));
}

// Simulators read a barrier's id and thread count, and the groups that a DEPBAR leaves open. Of any other
// instruction the last immediate is kept, as in the traces that the encoder learnt from.
void keep_immediates(const std::vector<std::int32_t>& immediates, Instruction& instruction) {
  if (immediates.empty()) return;
  const bool barrier = is_barrier(instruction.opcode);
  const bool waits_for_groups = instruction.opcode.find("DEPBAR") != std::string::npos;
  instruction.immediate = barrier || waits_for_groups ? immediates.front() : immediates.back();
  if (barrier && immediates.size() > 1) instruction.barrier_threads = immediates[1];
}

// Lists operands as Accel-Sim's own tracer does, so that one encoder and one simulator serve both.
Listed describe(Instr& instr) {
  Listed listed;
  listed.instr = &instr;
  Instruction& instruction = listed.instruction;
  instruction.pc = instr.getOffset();
  instruction.opcode = instr.getOpcode();
  instruction.guard = guard_of(instr);
  instruction.ends_group = is_warpgroup_product(instruction.opcode) && std::strstr(instr.getSass(), "gsb");
  std::vector<std::int32_t> immediates;
  for (int index = 0; index < instr.getNumOperands(); ++index) {
    const InstrType::operand_t& operand = *instr.getOperand(index);
    if (operand.type == OperandType::REG) {
      (index == 0 ? instruction.destinations : instruction.sources).push_back(operand.u.reg.num);
    } else if (operand.type == OperandType::MREF) {
      instruction.sources.push_back(operand.u.mref.has_ra ? operand.u.mref.ra_num : kZeroRegister);
      ++listed.memory_operands;
    } else if (operand.type == OperandType::IMM_UINT64) {
      immediates.push_back(static_cast<std::int32_t>(operand.u.imm_uint64.value));
    }
  }
  keep_immediates(immediates, instruction);
  if (instruction.sources.size() > kMostSources) instruction.sources.resize(kMostSources);
  if (listed.memory_operands && has_lane_addresses(instruction.opcode)) {
    instruction.width = access_width(instruction.opcode);
  }
  return listed;
}

bool is_barrier_with_register(const Listed& listed) {
  if (!is_barrier(listed.instruction.opcode)) return false;
  for (int index = 0; index < listed.instr->getNumOperands(); ++index) {
    const OperandType type = listed.instr->getOperand(index)->type;
    if (type == OperandType::REG || type == OperandType::UREG) return true;
  }
  return false;
}

// An id or a count in a register is not recorded. Beside barriers that keep theirs, such a one could deadlock
// a simulator, so all of the function's become barrier 0 for the whole block, which cannot.
void merge_unknown_barriers(std::vector<Listed>& listing) {
  if (std::none_of(listing.begin(), listing.end(), is_barrier_with_register)) return;
  for (Listed& listed : listing) {
    if (is_barrier(listed.instruction.opcode)) listed.instruction.immediate = listed.instruction.barrier_threads = 0;
  }
}

// Accel-Sim's tracer skips each WARPSYNC.COLLECTIVE up to and including its target, because NVBit mishandles
// these regions. A probe on CALL.REL.NOINC causes illegal accesses (https://github.com/NVlabs/NVBit/issues/142).
void mark_risky(std::vector<Listed>& listing) {
  std::int64_t region_end = -1;
  for (Listed& listed : listing) {
    const Instruction& instruction = listed.instruction;
    if (starts_with(instruction.opcode, "WARPSYNC.COLLECTIVE")) {
      region_end = std::max<std::int64_t>(instruction.immediate, instruction.pc);
    }
    // Without its EXIT a warp would look cut short.
    const bool in_region = instruction.pc <= region_end && base_opcode(instruction.opcode) != "EXIT";
    listed.is_risky = in_region || instruction.opcode == "CALL.REL.NOINC";
  }
}

}  // namespace

std::vector<Listed> list_function(const std::vector<Instr*>& instrs) {
  std::vector<Listed> listing;
  for (Instr* instr : instrs) listing.push_back(describe(*instr));
  merge_unknown_barriers(listing);
  mark_risky(listing);
  return listing;
}

bool needs_stock_tracer(std::string_view opcode) {
  const auto base = base_opcode(opcode);
  return base == "SYNCS" || (!has_lane_addresses(opcode) && base != "UTMACCTL" && base != "UTMACMDFLUSH");
}

}  // namespace gcl
