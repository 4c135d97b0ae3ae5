// Integer steps, and those that move values between lanes.
#include <algorithm>

#include "bits.hpp"

namespace gcl::emulator {
namespace {

uint64_t reverse(uint32_t x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(x);
}

// Bit (4a + 2b + c) of the truth table gives each bit of the result.
void apply_table(int table, const Row& a, const Row& b, const Row& c, Row& result) {
  result.fill(0);
  for (int term = 0; term < 8; ++term) {
    if (!(table >> term & 1)) continue;
    const auto flip = [term](int bit) { return term & bit ? 0 : ~uint64_t(0); };
    const uint64_t flip_a = flip(4), flip_b = flip(2), flip_c = flip(1);
    for (int i = 0; i < kLanes; ++i) result[i] |= (a[i] ^ flip_a) & (b[i] ^ flip_b) & (c[i] ^ flip_c);
  }
}

uint64_t reduce(Combine how, Mask active, const Row& values) {
  uint64_t total = values[__builtin_ctz(active)];
  for_lanes(active & (active - 1), [&](int lane) { total = combine(how, 4, total, values[lane], 0); });
  return total;
}

}  // namespace

uint64_t combine(Combine how, int bytes, uint64_t old, uint64_t operand, uint64_t expected) {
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
    case Combine::ADD_FLOAT: break;
  }
  if (bytes == 8) return bit_cast<uint64_t>(bit_cast<double>(old) + bit_cast<double>(operand));
  // Single-precision atomics flush subnormal numbers to zero.
  const auto flush = [](uint32_t bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; };
  return flush(bit_cast<uint32_t>(bit_cast<float>(flush(old)) + bit_cast<float>(flush(operand))));
}

void integer_step(const Step& step, Mask active, const Row& a, const Row& b, const Row& c, Row& result) {
  const int mode = step.mode;
  switch (step.op) {
    case Op::ADD: return fill(result, [&](int i) { return a[i] + b[i]; });
    case Op::SUBTRACT: return fill(result, [&](int i) { return a[i] - b[i]; });
    case Op::MULTIPLY: return fill(result, [&](int i) { return a[i] * b[i]; });
    case Op::AND: return fill(result, [&](int i) { return a[i] & b[i]; });
    case Op::OR: return fill(result, [&](int i) { return a[i] | b[i]; });
    case Op::XOR: return fill(result, [&](int i) { return a[i] ^ b[i]; });
    case Op::SHIFT_LEFT: return fill(result, [&](int i) { return b[i] < 64 ? a[i] << b[i] : 0; });
    case Op::SHIFT_RIGHT: return fill(result, [&](int i) { return b[i] < 64 ? a[i] >> b[i] : 0; });
    case Op::SHIFT_SIGNED: return fill(result, [&](int i) { return int64_t(a[i]) >> std::min<uint64_t>(b[i], 63); });
    case Op::LESS: return fill(result, [&](int i) { return int64_t(a[i]) < int64_t(b[i]); });
    case Op::EQUAL: return fill(result, [&](int i) { return a[i] == b[i]; });
    case Op::SELECT: return fill(result, [&](int i) { return a[i] ? b[i] : c[i]; });
    case Op::EXTEND: return fill(result, [&](int i) { return sign_extend(a[i], mode); });
    case Op::PAIR: return fill(result, [&](int i) { return a[i] | b[i] << 32; });
    case Op::COUNT_BITS: return fill(result, [&](int i) { return __builtin_popcountll(a[i]); });
    case Op::HIGHEST_BIT: return fill(result, [&](int i) { return a[i] ? 63 - __builtin_clzll(a[i]) : -1; });
    case Op::REVERSE: return fill(result, [&](int i) { return reverse(a[i]); });
    case Op::TABLE: return apply_table(mode, a, b, c, result);
    case Op::GATHER: return fill(result, [&](int i) { return a[b[i] % kLanes]; });
    case Op::BALLOT: return result.fill(nonzero_lanes(a) & active);
    case Op::REDUCE: return result.fill(reduce(Combine(mode), active, a));
    case Op::MATCH:
      return fill(result, [&](int i) {
        Mask equal = 0;
        for_lanes(active, [&](int lane) { equal |= Mask(a[lane] == a[i]) << lane; });
        return equal;
      });
    default: throw std::logic_error("not an integer step");
  }
}

}  // namespace gcl::emulator
