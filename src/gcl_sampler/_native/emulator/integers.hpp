// Integer steps, and those that move values between lanes.
#pragma once

#include <algorithm>

#include "floats.hpp"

namespace gcl::emulator {

inline uint64_t reverse_bits(uint32_t x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(x);
}

// Bit (4a + 2b + c) of the truth table gives each bit of the result.
inline void apply_table(int table, const Row& a, const Row& b, const Row& c, const Output& out) {
  // Rewritten as an XOR of products of the inputs: bit 6 then says whether `a & b` is one of them.
  table ^= table << 1 & 0xaa;
  table ^= table << 2 & 0xcc;
  table ^= table << 4 & 0xf0;
  uint64_t has[8];
  for (int term = 0; term < 8; ++term) has[term] = ones_if(table >> term & 1);
  out.all([&](int i) {
    const auto of_c = [&](int term) { return has[term] ^ (c[i] & has[term + 1]); };
    return of_c(0) ^ (b[i] & of_c(2)) ^ (a[i] & (of_c(4) ^ (b[i] & of_c(6))));
  });
}

// Each of four 4-bit selectors picks a byte of the pool, or with its top bit that byte's sign.
inline uint64_t permute_bytes(uint64_t pool, uint64_t selectors) {
  const auto pick = [&](int place) {
    const uint64_t selector = selectors >> 4 * place, byte = pool >> (selector & 7) * 8 & 0xff;
    return blend(ones_if(selector & 8), (byte >> 7) * 0xff, byte) << 8 * place;
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

inline uint64_t add_halves(uint64_t a, uint64_t b) {
  return narrow_short(widen_short(a, kHalf) + widen_short(b, kHalf), kHalf, Rounding::NEAREST);
}

// One arrival at a barrier in shared memory. The upper word counts the arrivals still due up to a carry into its
// top bit, the phase. The lower word holds the count from which each phase starts.
inline uint64_t arrive(uint64_t barrier) {
  const uint64_t arrived = barrier + (uint64_t(1) << 32);
  return (arrived ^ barrier) >> 63 ? arrived | ((barrier & 0x3fffffff) | 0x40000000) << 32 : arrived;
}

// What an atomic leaves in memory.
inline uint64_t combine(Combine how, int bytes, uint64_t old, uint64_t operand, uint64_t expected) {
  const bool signed_less = sign_extend(old, 8 * bytes) < sign_extend(operand, 8 * bytes);
  switch (how) {
    case Combine::ADD: return old + operand;
    case Combine::MIN: return std::min(old, operand);
    case Combine::MAX: return std::max(old, operand);
    case Combine::MIN_SIGNED: return signed_less ? old : operand;
    case Combine::MAX_SIGNED: return signed_less ? operand : old;
    case Combine::AND: return old & operand;
    case Combine::OR: return old | operand;
    case Combine::XOR: return old ^ operand;
    case Combine::EXCH: return operand;
    case Combine::CAS: return old == expected ? operand : old;
    case Combine::INC: return old >= operand ? 0 : old + 1;
    case Combine::DEC: return old == 0 || old > operand ? operand : old - 1;
    case Combine::ADD_HALVES: return add_halves(old >> 16, operand >> 16) << 16 | add_halves(old, operand);
    case Combine::ARRIVE: return arrive(old);
    case Combine::ADD_FLOAT: break;
  }
  if (bytes == 8) return bits_of(real(old) + real(operand));
  // Single-precision atomics flush subnormal numbers to zero.
  const auto flush = [](uint32_t bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; };
  return flush(bit_cast<uint32_t>(single(flush(old)) + single(flush(operand))));
}

inline uint64_t reduce(Combine how, Mask active, const Row& values) {
  uint64_t total = values[__builtin_ctz(active)];
  for_lanes(active & (active - 1), [&](int lane) { total = combine(how, 4, total, values[lane], 0); });
  return total;
}

inline void integer_step(const Step& step, const Row& a, const Row& b, const Row& c, const Output& out) {
  const int mode = step.mode;
  switch (step.op) {
    case Op::MOVE: return out.all([&](int i) { return a[i]; });
    case Op::ADD: return out.all([&](int i) { return a[i] + b[i] + c[i]; });
    case Op::SUBTRACT: return out.all([&](int i) { return a[i] - b[i]; });
    case Op::MULTIPLY: return out.all([&](int i) { return a[i] * b[i]; });
    case Op::MULTIPLY_ADD: return out.all([&](int i) { return a[i] * b[i] + c[i]; });
    case Op::AND: return out.all([&](int i) { return a[i] & b[i]; });
    case Op::OR: return out.all([&](int i) { return a[i] | b[i]; });
    case Op::XOR: return out.all([&](int i) { return a[i] ^ b[i]; });
    case Op::SHIFT_LEFT: return out.all([&](int i) { return a[i] << (b[i] & 63) & ones_if(b[i] >> 6 == 0); });
    case Op::SHIFT_RIGHT: return out.all([&](int i) { return a[i] >> (b[i] & 63) & ones_if(b[i] >> 6 == 0); });
    case Op::SHIFT_SIGNED:
      return out.all([&](int i) {
        const uint64_t sign = ones_if(int64_t(a[i]) < 0);
        return ((a[i] ^ sign) >> (b[i] & 63) & ones_if(b[i] >> 6 == 0)) ^ sign;
      });
    case Op::LESS: return out.all([&](int i) { return ones_if(int64_t(a[i]) < int64_t(b[i])) & 1; });
    case Op::EQUAL: return out.all([&](int i) { return ones_if(a[i] == b[i]) & 1; });
    case Op::COMPARE_WORDS: {  // the mode's bits accept less, equal and greater; the variant says signed
      const uint64_t bias = step.variant ? 1u << 31 : 0, less = mode & 1, equal = mode >> 1 & 1, greater = mode >> 2;
      return out.all([&](int i) {
        const int64_t x = a[i] ^ bias, y = b[i] ^ bias;
        return (ones_if(x < y) & less) | (ones_if(x == y) & equal) | (ones_if(x > y) & greater);
      });
    }
    case Op::SELECT: return out.all([&](int i) { return blend(ones_if(a[i] == 0), c[i], b[i]); });
    case Op::EXTEND: return out.all([&](int i) { return sign_extend(a[i], mode); });
    case Op::PAIR: return out.all([&](int i) { return a[i] | b[i] << 32; });
    case Op::COUNT_BITS: return out.active_only([&](int i) { return __builtin_popcountll(a[i]); });
    case Op::HIGHEST_BIT: return out.active_only([&](int i) { return a[i] ? 63 - __builtin_clzll(a[i]) : -1; });
    case Op::REVERSE: return out.active_only([&](int i) { return reverse_bits(a[i]); });
    case Op::TABLE: return apply_table(mode, a, b, c, out);
    case Op::PERMUTE: return out.all([&](int i) { return permute_bytes(a[i], b[i]); });
    case Op::FLUSH:  // b marks the exponent's bits, and c the sign's
      return out.all([&](int i) { return a[i] & (~ones_if((a[i] & b[i]) == 0) | c[i]); });
    case Op::GATHER: return out.all([&, values = a](int i) { return values[b[i] % kLanes]; });
    case Op::BALLOT: return out.same(nonzero_lanes(a) & out.active);
    case Op::REDUCE: return out.same(reduce(Combine(mode), out.active, a));
    case Op::MATCH:
      return out.active_only([&, values = a](int i) {
        return lanes_where([&](int lane) { return values[lane] == values[i]; }) & out.active;
      });
    default: throw std::logic_error("not an integer step");
  }
}

}  // namespace gcl::emulator
