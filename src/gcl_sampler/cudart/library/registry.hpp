// The device code of the program and its libraries, which nvcc's start-up code announces before main().
#pragma once

#include <map>
#include <optional>

#include "channel.hpp"

namespace gcl::cudart {

// A translation unit's device code, or with -rdc all that was linked together.
struct Module {
  std::string_view fatbin;
};

struct KernelSymbol {
  const Module* module;
  std::string name;
};

struct VariableSymbol {
  const Module* module;
  std::string name;
};

// Kernels and variables are known by the address of their stand-in on the host.
struct Registry {
  std::map<const void*, KernelSymbol> kernels;
  std::map<const void*, VariableSymbol> variables;
};

Registry& registry();

}  // namespace gcl::cudart
