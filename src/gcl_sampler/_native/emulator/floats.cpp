// Floating-point steps. Between WIDEN and NARROW every format travels as a double, which holds it exactly.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "bits.hpp"

namespace gcl::emulator {
namespace {

constexpr double kTurn = 6.283185307179586;

double real(uint64_t bits) { return bit_cast<double>(bits); }
uint64_t bits_of(double value) { return bit_cast<uint64_t>(value); }

// A 16-bit format.
struct Layout {
  int fraction_bits, bias;
  uint64_t infinity() const { return uint64_t(2 * bias + 1) << fraction_bits; }
};

Layout layout_of(Format format) { return format == Format::F16 ? Layout{10, 15} : Layout{7, 127}; }

double widen_short(uint64_t bits, Layout layout) {
  const uint64_t size = bits & 0x7fff, unit = uint64_t(1) << layout.fraction_bits;
  const int exponent = size >> layout.fraction_bits;
  double value = size == layout.infinity() ? INFINITY : NAN;
  if (size < layout.infinity()) {
    const int scale = std::max(exponent, 1) - layout.bias - layout.fraction_bits;
    value = double(size % unit + (exponent ? unit : 0)) * real(uint64_t(1023 + scale) << 52);
  }
  return bits & 0x8000 ? -value : value;
}

uint64_t narrow_short(double value, Layout layout, Rounding rounding) {
  if (std::isnan(value)) return 0x7fff;
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | layout.infinity();
  const int exponent = std::max(value == 0 ? -layout.bias : std::ilogb(value), 1 - layout.bias);
  // A significand that rounds up to the next power of two carries into the exponent by itself.
  const auto significand = uint64_t(std::fabs(std::nearbyint(std::ldexp(value, layout.fraction_bits - exponent))));
  const uint64_t size = (uint64_t(exponent + layout.bias - 1) << layout.fraction_bits) + significand;
  const bool overflows = rounding == Rounding::NEAREST || rounding == (sign ? Rounding::DOWN : Rounding::UP);
  return sign | std::min(size, layout.infinity() - !overflows);
}

uint64_t to_signed(double value, int bits) {
  const uint64_t limit = uint64_t(1) << (bits - 1);
  if (std::isnan(value)) return 0;
  return value >= double(limit) ? limit - 1 : value <= -double(limit) ? -limit : int64_t(value);
}

uint64_t to_unsigned(double value, int bits) {
  return value >= std::ldexp(1.0, bits) ? ~uint64_t(0) >> (64 - bits) : value > 0 ? uint64_t(value) : 0;
}

// Not inlined, so that the compiler cannot move arithmetic across a change of rounding mode.
__attribute__((noinline)) void compute(const Step& step, const Row& a, const Row& b, const Row& c, Row& result) {
  const auto format = Format(step.mode);
  const bool single = format == Format::F32;
  const auto map = [&](auto function) { fill(result, [&](int i) { return bits_of(function(real(a[i]))); }); };
  const auto from = [&](auto type) {
    using Integer = decltype(type);
    fill(result, [&](int i) { return bits_of(single ? float(Integer(a[i])) : double(Integer(a[i]))); });
  };
  switch (step.op) {
    case Op::WIDEN:
      if (single) return fill(result, [&](int i) { return bits_of(bit_cast<float>(uint32_t(a[i]))); });
      return fill(result, [&](int i) { return bits_of(widen_short(a[i], layout_of(format))); });
    case Op::NARROW:
      if (!single)
        return fill(result, [&](int i) { return narrow_short(real(a[i]), layout_of(format), Rounding(step.variant)); });
      return fill(result, [&](int i) {
        return std::isnan(real(a[i])) ? 0x7fffffff : bit_cast<uint32_t>(float(real(a[i])));
      });
    case Op::FMA:
      if (!single) return fill(result, [&](int i) { return bits_of(std::fma(real(a[i]), real(b[i]), real(c[i]))); });
      return fill(result, [&](int i) { return bits_of(std::fmaf(real(a[i]), real(b[i]), real(c[i]))); });
    case Op::COMPARE:  // the mode's bits accept less, equal, greater and unordered
      return fill(result, [&](int i) {
        const double x = real(a[i]), y = real(b[i]);
        return step.mode >> (x < y ? 0 : x == y ? 1 : x > y ? 2 : 3) & 1;
      });
    case Op::FROM_SIGNED: return from(int64_t());
    case Op::FROM_UNSIGNED: return from(uint64_t());
    case Op::TO_SIGNED: return fill(result, [&](int i) { return to_signed(real(a[i]), step.mode); });
    case Op::TO_UNSIGNED: return fill(result, [&](int i) { return to_unsigned(real(a[i]), step.mode); });
    case Op::ROUND: return map([](double x) { return std::nearbyint(x); });
    case Op::RECIPROCAL: return map([](double x) { return 1 / x; });
    case Op::SQRT: return map([](double x) { return std::sqrt(x); });
    case Op::EXP2: return map([](double x) { return std::exp2(x); });
    case Op::LOG2: return map([](double x) { return std::log2(x); });
    case Op::SIN: return map([](double turns) { return std::sin(kTurn * std::remainder(turns, 1.0)); });
    case Op::TANH: return map([](double x) { return std::tanh(x); });
    default: throw std::logic_error("not a floating-point step");
  }
}

}  // namespace

void float_step(const Step& step, const Row& a, const Row& b, const Row& c, Row& result) {
  if (Rounding(step.variant) == Rounding::NEAREST) return compute(step, a, b, c, result);
  constexpr int kModes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
  std::fesetround(kModes[step.variant]);
  compute(step, a, b, c, result);
  std::fesetround(FE_TONEAREST);
}

}  // namespace gcl::emulator
