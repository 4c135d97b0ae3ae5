#include "core/checksums.hpp"

#include <array>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gcl {
namespace {

// Polynomials are held with their bits reversed: the lowest bit is the highest power of x.
constexpr std::uint32_t kPolynomial32 = 0xedb8'8320;
constexpr std::uint64_t kPolynomial64 = 0xc96c'5795'd787'0f42;

constexpr std::uint64_t times_power_of_x(std::uint64_t remainder, int power, std::uint64_t polynomial) {
  while (power--) remainder = remainder >> 1 ^ (remainder & 1 ? polynomial : 0);
  return remainder;
}

template <std::uint64_t Polynomial>
std::uint64_t divide(std::uint64_t remainder, std::string_view bytes) {
  static constexpr auto kByByte = [] {
    std::array<std::uint64_t, 256> table{};
    for (int byte = 0; byte < 256; ++byte) table[byte] = times_power_of_x(byte, 8, Polynomial);
    return table;
  }();
  for (const std::uint8_t byte : bytes) remainder = remainder >> 8 ^ kByByte[(remainder ^ byte) & 0xff];
  return remainder;
}

#ifdef __x86_64__
// Multiplying 16 bytes by x^128 modulo the polynomial folds them onto the next 16, and keeps the remainder.
__attribute__((target("pclmul"))) std::uint64_t divide_by_folding(std::string_view bytes) {
  // A carry-less product of reversed polynomials gains a factor of x, so each power is one less.
  constexpr std::uint64_t kOne = std::uint64_t{1} << 63;
  constexpr std::uint64_t kFirst = times_power_of_x(kOne, 191, kPolynomial64);
  constexpr std::uint64_t kSecond = times_power_of_x(kOne, 127, kPolynomial64);
  const __m128i powers = _mm_set_epi64x(kSecond, kFirst);
  const auto* blocks = reinterpret_cast<const __m128i*>(bytes.data());
  __m128i folded = _mm_loadu_si128(blocks) ^ _mm_set_epi64x(0, -1);
  for (std::size_t block = 1; block < bytes.size() / 16; ++block) {
    folded = _mm_clmulepi64_si128(folded, powers, 0x00) ^ _mm_clmulepi64_si128(folded, powers, 0x11) ^
             _mm_loadu_si128(blocks + block);
  }
  const std::uint64_t remainder = divide<kPolynomial64>(0, {reinterpret_cast<const char*>(&folded), 16});
  return divide<kPolynomial64>(remainder, bytes.substr(bytes.size() / 16 * 16));
}
#endif

}  // namespace

std::uint32_t crc32(std::string_view bytes) { return ~divide<kPolynomial32>(UINT32_MAX, bytes); }

std::uint64_t crc64(std::string_view bytes) {
#ifdef __x86_64__
  if (bytes.size() >= 16 && __builtin_cpu_supports("pclmul")) return ~divide_by_folding(bytes);
#endif
  return ~divide<kPolynomial64>(UINT64_MAX, bytes);
}

}  // namespace gcl
