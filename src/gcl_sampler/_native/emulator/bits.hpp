#pragma once

#include <cstdint>
#include <cstring>

#include "program.hpp"

namespace gcl::emulator {

template <typename To, typename From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline int64_t sign_extend(uint64_t value, int bits) { return int64_t(value << (64 - bits)) >> (64 - bits); }

template <typename Function>
void fill(Row& result, Function function) {
  uint64_t* __restrict out = result.data();
  for (int lane = 0; lane < kLanes; ++lane) out[lane] = function(lane);
}

}  // namespace gcl::emulator
