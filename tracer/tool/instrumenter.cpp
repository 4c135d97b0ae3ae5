#include "tool/instrumenter.hpp"

#include <iterator>

#include "tool/listing.hpp"

namespace gcl {
namespace {

constexpr char kStockTracerWarning[] =
    "a kernel used Hopper's SYNCS or bulk copies, whose operands this tracer does not record. The traces can be "
    "sampled, but Accel-Sim 2.0 needs the samples from its own tracer: record them with the plan's tracer.env";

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
  for (const auto& [instr, instruction, memory_operands, is_risky] : list_function(instrs)) {
    if (is_risky && !session_.instruments_all()) continue;
    if (!every_instruction && !l2_access(instruction)) continue;
    if (every_instruction && needs_stock_tracer(instruction.opcode)) session_.warn_once(kStockTracerWarning);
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
