// Turns NVBit's view of a function into instructions as a trace lists them.
#pragma once

#include <string_view>
#include <vector>

#include "core/launch.hpp"
#include "nvbit.h"

namespace gcl {

struct Listed {
  Instr* instr = nullptr;
  Instruction instruction;
  int memory_operands = 0;
  bool is_risky = false;  // NVBit is known to break the program if it instruments this one
};

std::vector<Listed> list_function(const std::vector<Instr*>& instrs);

// Whether Accel-Sim 2.0 needs register values or copy descriptors for this opcode, which the probes do not send.
bool needs_stock_tracer(std::string_view opcode);

}  // namespace gcl
