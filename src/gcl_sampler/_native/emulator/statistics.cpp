#include "statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gcl::emulator {
namespace {

// A radix sort, on only the bytes in which values differ.
void sort_values(std::vector<int32_t>& values) {
  if (std::is_sorted(values.begin(), values.end())) return;
  uint32_t differing = 0;
  for (const int32_t value : values) differing |= value ^ values[0];
  std::vector<int32_t> sorted(values.size());
  while (differing) {
    const int shift = __builtin_ctz(differing);
    const auto digit = [shift](int32_t value) { return (uint32_t(value) ^ 1u << 31) >> shift & 0xff; };
    std::array<uint32_t, 256> places{};
    for (const int32_t value : values) ++places[digit(value)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0u);
    for (const int32_t value : values) sorted[places[digit(value)]++] = value;
    values.swap(sorted);
    differing &= ~(0xffu << shift);
  }
}

}  // namespace

Statistics statistics_of(std::vector<int32_t> values) {
  sort_values(values);
  const double count = values.size(), mean = std::accumulate(values.begin(), values.end(), int64_t{0}) / count;
  double squares = 0, cubes = 0;
  for (const int32_t value : values) {
    const double deviation = value - mean, square = deviation * deviation;
    squares += square;
    cubes += square * deviation;
  }
  const double deviation = std::sqrt(squares / count);
  // Rounding keeps the noise of symmetric values, which would not compress, out of the trace. Adding 0 turns -0 into 0.
  const double skewness = deviation > 0 ? std::nearbyint(cubes / count / std::pow(deviation, 3) * 100) / 100 + 0.0 : 0;
  const auto quantile = [&](double fraction) {
    const double place = fraction * (count - 1), low = values[std::floor(place)], high = values[std::ceil(place)];
    return low + (high - low) * (place - std::floor(place));
  };
  return {mean, deviation, skewness, quantile(0), quantile(0.25), quantile(0.5), quantile(0.75), quantile(1)};
}

}  // namespace gcl::emulator
