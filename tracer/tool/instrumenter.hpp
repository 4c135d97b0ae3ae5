// Describes a context's instructions to its session, and has NVBit put the probes around them.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "core/session.hpp"
#include "nvbit.h"
#include "tool/driver.hpp"

namespace gcl {

class Instrumenter {
 public:
  Instrumenter(CUcontext context, Session& session) : context_(context), session_(session) {}

  // Covers the kernel and all that it may call, each function once.
  void instrument(const Kernel& kernel, Word channel_address);
  bool has_instrumented(const Kernel& kernel) const;
  // The driver reuses the handles of an unloaded module.
  void forget(CUmodule module);
  // The SM version of the instrumented kernel with this name, or 0. The driver cannot be asked for it while a
  // graph's nodes start.
  std::uint32_t binary_version(const std::string& name) const;

 private:
  void instrument_function(CUfunction function, CUmodule module, Word channel_address, bool every_instruction);

  CUcontext context_;
  Session& session_;
  mutable std::mutex mutex_;  // for the tables, and never held during a call to NVBit
  std::unordered_map<CUfunction, CUmodule> kernels_;
  // By first instruction, because several handles can name one function.
  std::unordered_map<const Instr*, CUmodule> functions_;
  std::unordered_map<std::string, std::uint32_t> binary_versions_;
};

}  // namespace gcl
