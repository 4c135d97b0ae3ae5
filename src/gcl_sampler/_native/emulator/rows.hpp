// Rows and masks. The loops here have no branches, so that the compiler turns them into vector instructions.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace gcl::emulator {

constexpr int kLanes = 32;
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask(0);

struct alignas(64) Row : std::array<uint64_t, kLanes> {};

template <typename To, typename From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline int64_t sign_extend(uint64_t value, int bits) {
  const uint64_t sign = uint64_t(1) << (bits - 1);
  return ((value & (2 * sign - 1)) ^ sign) - sign;
}

inline constexpr auto kLaneBits = [] {
  std::array<uint64_t, kLanes> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = uint64_t(1) << lane;
  return bits;
}();

// All ones if the condition holds, and otherwise zero.
inline uint64_t ones_if(bool condition) { return -uint64_t(condition); }
inline uint64_t ones_in(Mask mask, int lane) { return ones_if(kLaneBits[lane] & mask); }
inline uint64_t blend(uint64_t ones, uint64_t if_ones, uint64_t if_zero) { return (if_ones & ones) | (if_zero & ~ones); }

// The function may read the result's row, but only in the lane that it is asked for.
template <typename Function>
void fill(Row& result, Function function) {
#pragma GCC ivdep
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = function(lane);
}

// The bitwise OR of a function over all lanes.
template <typename Function>
uint64_t any_bits(Function function) {
  uint64_t bits = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) bits |= function(lane);
  return bits;
}

template <typename Test>
Mask lanes_where(Test test) {
  return any_bits([&](int lane) { return ones_if(test(lane)) & kLaneBits[lane]; });
}

inline Mask nonzero_lanes(const Row& row) {
  return ~lanes_where([&](int lane) { return row[lane] == 0; });
}

template <typename Visit>
void for_lanes(Mask mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(__builtin_ctz(mask));
}

// Where a step puts its result.
struct Output {
  Row& row;
  uint64_t kept_bits;
  Mask active;

  template <typename Function>
  void all(Function function) const {
    fill(row, [&, kept = kept_bits](int lane) { return uint64_t(function(lane)) & kept; });
  }
  void same(uint64_t value) const {
    all([value](int) { return value; });
  }
  // For a function that is too costly to waste on the lanes that are switched off.
  template <typename Function>
  void active_only(Function function) const {
    for_lanes(active, [&](int lane) { row[lane] = uint64_t(function(lane)) & kept_bits; });
  }
};

}  // namespace gcl::emulator
