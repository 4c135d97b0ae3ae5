// The device code of the program and its libraries, which nvcc's start-up code announces before main().
#pragma once

#include <map>

#include "channel.hpp"

namespace gcl::cudart {

// A translation unit's device code, or with -rdc all that was linked together.
struct Module {
  struct ManagedVariable {
    void** pointer;  // through which the host reaches it
    std::string name;
    size_t size;
  };

  std::string_view fatbin;
  std::vector<ManagedVariable> managed_variables;
};

struct Symbol {
  const Module* module;
  std::string name;
};

// Kernels and variables are known by the address of their stand-in on the host.
struct Registry {
  std::map<const void*, Symbol> kernels, variables;
};

Registry& registry();

}  // namespace gcl::cudart
