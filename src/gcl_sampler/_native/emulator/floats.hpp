// Floating-point steps. Between WIDEN and NARROW every format travels as a double, which holds it exactly.
#pragma once

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "program.hpp"
#include "rows.hpp"

namespace gcl::emulator {

inline double real(uint64_t bits) { return bit_cast<double>(bits); }
inline uint64_t bits_of(double value) { return bit_cast<uint64_t>(value); }
inline float single(uint64_t bits) { return bit_cast<float>(uint32_t(bits)); }
// A GPU gives every NaN the same bits.
inline uint32_t single_bits(float value) { return value != value ? 0x7fffffff : bit_cast<uint32_t>(value); }

// A format of 8 or 16 bits.
struct Layout {
  uint64_t sign_place, fraction_bits, bias;
  int64_t beyond;  // the first magnitude that is not a finite number
  bool has_infinity;
};
constexpr Layout kHalf{15, 10, 15, 0x7c00, true}, kBrainFloat{15, 7, 127, 0x7f80, true};
constexpr Layout kE4M3{7, 3, 7, 0x7f, false}, kE5M2{7, 2, 15, 0x7c, true};

inline Layout layout_of(Format format) {
  return format == Format::F16 ? kHalf : format == Format::BF16 ? kBrainFloat : format == Format::E4M3 ? kE4M3 : kE5M2;
}

inline double widen_short(uint64_t bits, Layout layout) {
  // In a double's fields, the number is too small by a factor of 2 to the difference of the biases.
  const int64_t size = bits & ((1 << layout.sign_place) - 1);
  const uint64_t finite = bits_of(real(size << (52 - layout.fraction_bits)) * real((2046 - layout.bias) << 52));
  const uint64_t special = blend(ones_if(size == layout.beyond) & ones_if(layout.has_infinity), bits_of(INFINITY), bits_of(NAN));
  return real(blend(ones_if(size < layout.beyond), finite, special) | bits >> layout.sign_place << 63);
}

// The processor's rounding mode must be `rounding`.
inline uint64_t narrow_short(double value, Layout layout, Rounding rounding) {
  const uint64_t sign = bits_of(value) >> 63;
  const int64_t lowest = 1024 - layout.bias, highest = 1024 + layout.bias;
  const int64_t exponent = std::min(std::max<int64_t>(bits_of(value) >> 52 & 0x7ff, lowest), highest);
  // Adding this power of two rounds away the bits that do not fit, and leaves the significand at the bottom.
  const uint64_t rounder = sign << 63 | (exponent + 52 - layout.fraction_bits) << 52;
  const uint64_t significand = bits_of(value + real(rounder)) - rounder;
  // A significand that rounds up to the next power of two carries into the exponent by itself.
  const int64_t size = ((exponent - lowest) << layout.fraction_bits) + significand;
  const uint64_t overflows = ones_if(rounding == Rounding::NEAREST) | ones_if(std::fabs(value) == INFINITY) |
                             blend(-sign, ones_if(rounding == Rounding::DOWN), ones_if(rounding == Rounding::UP));
  const int64_t largest = layout.beyond - (~overflows & 1);
  return blend(ones_if(value != value), (1 << layout.sign_place) - 1, sign << layout.sign_place | std::min(size, largest));
}

inline uint64_t to_signed(double value, int bits) {
  const uint64_t limit = uint64_t(1) << (bits - 1);
  if (std::isnan(value)) return 0;
  return value >= double(limit) ? limit - 1 : value <= -double(limit) ? -limit : int64_t(value);
}

inline uint64_t to_unsigned(double value, int bits) {
  const double limit = real(uint64_t(1023 + bits) << 52);
  return value >= limit ? ~uint64_t(0) >> (64 - bits) : value > 0 ? uint64_t(value) : 0;
}

// Works on both halves of every lane, which is faster than picking out the lower ones, and then drops the upper.
inline void fma_single(const Row& a, const Row& b, const Row& c, const Output& out) {
  using Word __attribute__((may_alias)) = uint32_t;
  const auto words = [](const Row& row) { return reinterpret_cast<const Word*>(row.data()); };
  Row sums;
  for (int i = 0; i < 2 * kLanes; ++i) {
    const float sum = std::fmaf(single(words(a)[i]), single(words(b)[i]), single(words(c)[i]));
    reinterpret_cast<Word*>(sums.data())[i] = single_bits(sum);
  }
  out.all([&](int i) { return sums[i] & UINT32_MAX; });
}

inline void rounded_step(const Step& step, const Row& a, const Row& b, const Row& c, const Output& out) {
  constexpr double kTurn = 6.283185307179586;
  const int mode = step.mode;
  const bool is_single = Format(mode) == Format::F32;
  const auto map = [&](auto function) { out.all([&](int i) { return bits_of(function(real(a[i]))); }); };
  const auto call = [&](auto function) { out.active_only([&](int i) { return bits_of(function(real(a[i]))); }); };
  const auto from = [&](auto type) {
    using Integer = decltype(type);
    out.active_only([&](int i) { return bits_of(is_single ? float(Integer(a[i])) : double(Integer(a[i]))); });
  };
  switch (step.op) {
    case Op::WIDEN:
      if (is_single) return out.all([&](int i) { return bits_of(single(a[i])); });
      return out.all([&, layout = layout_of(Format(mode))](int i) { return bits_of(widen_short(a[i], layout)); });
    case Op::NARROW:
      if (is_single) return out.all([&](int i) { return single_bits(real(a[i])); });
      return out.all([&, layout = layout_of(Format(mode)), rounding = Rounding(step.variant)](int i) {
        return narrow_short(real(a[i]), layout, rounding);
      });
    case Op::FMA: return out.all([&](int i) { return bits_of(std::fma(real(a[i]), real(b[i]), real(c[i]))); });
    case Op::FMA_SINGLE: return fma_single(a, b, c, out);
    case Op::COMPARE: {  // the mode's bits accept less, equal, greater and unordered
      const uint64_t less = mode & 1, equal = mode >> 1 & 1, greater = mode >> 2 & 1, unordered = mode >> 3;
      return out.all([&](int i) {
        const double x = real(a[i]), y = real(b[i]);
        return x < y ? less : x == y ? equal : x > y ? greater : unordered;
      });
    }
    case Op::FROM_SIGNED: return from(int64_t());
    case Op::FROM_UNSIGNED: return from(uint64_t());
    case Op::TO_SIGNED: return out.active_only([&](int i) { return to_signed(real(a[i]), mode); });
    case Op::TO_UNSIGNED: return out.active_only([&](int i) { return to_unsigned(real(a[i]), mode); });
    case Op::ROUND: return map([](double x) { return std::nearbyint(x); });
    case Op::RECIPROCAL: return map([](double x) { return 1 / x; });
    case Op::SQRT: return map([](double x) { return std::sqrt(x); });
    case Op::EXP2: return call([](double x) { return std::exp2(x); });
    case Op::LOG2: return call([](double x) { return std::log2(x); });
    case Op::SIN: return call([](double turns) { return std::sin(kTurn * std::remainder(turns, 1.0)); });
    case Op::TANH: return call([](double x) { return std::tanh(x); });
    default: throw std::logic_error("not a floating-point step");
  }
}

// Operands and results are in memory, so the compiler cannot move the arithmetic across these calls.
inline void float_step(const Step& step, const Row& a, const Row& b, const Row& c, const Output& out) {
  static constexpr int kModes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
  const bool is_directed = Rounding(step.variant) != Rounding::NEAREST;
  if (is_directed) std::fesetround(kModes[step.variant]);
  rounded_step(step, a, b, c, out);
  if (is_directed) std::fesetround(FE_TONEAREST);
}

}  // namespace gcl::emulator
