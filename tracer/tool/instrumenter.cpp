#include "tool/instrumenter.hpp"

#include <iterator>

namespace gcl {
namespace {

constexpr std::size_t kMostSources = 4;  // the simulator aborts on more

// Bulk copies name a descriptor or a whole range, not an address for each lane.
bool has_lane_addresses(std::string_view opcode) {
  return opcode.substr(0, 4) != "UTMA" && opcode.substr(0, 4) != "UBLK";
}

std::string guard_of(Instr& instr) {
  if (!instr.hasPred()) return "";
  const int number = instr.getPredNum();
  return std::string(instr.isPredNeg() ? "@!" : "@") + (instr.isPredUniform() ? "UP" : "P") +
         (number == InstrType::PT ? "T" : std::to_string(number));
}

// Lists operands as Accel-Sim's own tracer does, so that one encoder and one simulator serve both.
Instruction describe(Instr& instr, int& memory_operands) {
  using InstrType::OperandType;
  Instruction instruction;
  instruction.pc = instr.getOffset();
  instruction.opcode = instr.getOpcode();
  instruction.guard = guard_of(instr);
  for (int index = 0; index < instr.getNumOperands(); ++index) {
    const InstrType::operand_t& operand = *instr.getOperand(index);
    if (operand.type == OperandType::REG) {
      (index == 0 ? instruction.destinations : instruction.sources).push_back(operand.u.reg.num);
    } else if (operand.type == OperandType::MREF) {
      instruction.sources.push_back(operand.u.mref.has_ra ? operand.u.mref.ra_num : kZeroRegister);
      ++memory_operands;
    } else if (operand.type == OperandType::IMM_UINT64) {
      instruction.immediate = static_cast<std::int32_t>(operand.u.imm_uint64.value);
    }
  }
  if (instruction.sources.size() > kMostSources) instruction.sources.resize(kMostSources);
  if (memory_operands && has_lane_addresses(instruction.opcode)) {
    instruction.width = access_width(instruction.opcode);
  }
  return instruction;
}

template <typename Table>
void erase_module(Table& table, CUmodule module) {
  for (auto entry = table.begin(); entry != table.end();) {
    entry = entry->second == module ? table.erase(entry) : std::next(entry);
  }
}

}  // namespace

void Instrumenter::instrument(const Kernel& kernel, Word channel_address) {
  if (has_instrumented(kernel)) return;
  const std::string name = nvbit_get_func_name(context_, kernel.function, /*mangled=*/true);
  instrument_function(kernel.function, kernel.module, channel_address, session_.needs_every_instruction(name));
  // Another kernel that does need every instruction may call the same functions.
  for (const CUfunction function : nvbit_get_related_functions(context_, kernel.function)) {
    instrument_function(function, kernel.module, channel_address, /*every_instruction=*/true);
  }
  const std::lock_guard lock(mutex_);
  kernels_[kernel.function] = kernel.module;
  binary_versions_[name] = kernel.binary_version;
}

void Instrumenter::instrument_function(CUfunction function, CUmodule module, Word channel_address,
                                       bool every_instruction) {
  const std::vector<Instr*>& instrs = nvbit_get_instrs(context_, function);
  {
    const std::lock_guard lock(mutex_);
    if (instrs.empty() || !functions_.emplace(instrs.front(), module).second) return;
  }
  for (Instr* instr : instrs) {
    int memory_operands = 0;
    const Instruction instruction = describe(*instr, memory_operands);
    if (!every_instruction && !l2_access(instruction)) continue;
    const std::uint32_t site = session_.add_instruction(instruction);

    nvbit_insert_call(instr, "gcl_before", IPOINT_BEFORE);
    nvbit_add_call_arg_guard_pred_val(instr);
    nvbit_add_call_arg_const_val32(instr, site);
    if (instruction.width) {
      // Of LDGSTS's two addresses, a grouped trace keeps the second, which is the global one.
      nvbit_add_call_arg_mref_addr64(instr, memory_operands - 1);
    } else {
      nvbit_add_call_arg_const_val64(instr, 0);
    }
    nvbit_add_call_arg_launch_val64(instr, 0);
    nvbit_add_call_arg_const_val64(instr, channel_address);

    if (!session_.needs_results() || !has_result(instruction)) continue;
    nvbit_insert_call(instr, "gcl_after", IPOINT_AFTER);
    nvbit_add_call_arg_guard_pred_val(instr);
    nvbit_add_call_arg_const_val32(instr, (site & kSiteIndex) | kSiteIsResult);
    nvbit_add_call_arg_reg_val(instr, instruction.destinations[0]);
    nvbit_add_call_arg_launch_val64(instr, 0);
    nvbit_add_call_arg_const_val64(instr, channel_address);
  }
}

bool Instrumenter::has_instrumented(const Kernel& kernel) const {
  const std::lock_guard lock(mutex_);
  return kernels_.count(kernel.function);
}

void Instrumenter::forget(CUmodule module) {
  const std::lock_guard lock(mutex_);
  erase_module(kernels_, module);
  erase_module(functions_, module);
}

std::uint32_t Instrumenter::binary_version(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = binary_versions_.find(name);
  return found == binary_versions_.end() ? 0 : found->second;
}

}  // namespace gcl
