// The few things that the probes need beyond CUDA's intrinsics.
#pragma once

#include "core/protocol.hpp"

namespace gcl {

__device__ __forceinline__ std::uint32_t sm_id() {
  std::uint32_t id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

// Goes past the L1, and for host memory over the bus.
__device__ __forceinline__ Word load_fresh(const Word* place) {
  return *static_cast<const volatile Word*>(place);
}

__device__ __forceinline__ void store_fresh(Word* place, Word value) {
  *static_cast<volatile Word*>(place) = value;
}

// Spares every atomic a second path for shared memory.
template <typename Object>
__device__ __forceinline__ Object& in_global_memory(Object* place) {
  __builtin_assume(__isGlobal(place));
  return *place;
}

}  // namespace gcl
