#include "core/values.hpp"

#include <algorithm>
#include <cmath>
#include <locale>
#include <sstream>

namespace gcl {

void Distribution::add(std::int32_t value) {
  if (count_++ == 0) origin_ = value;
  const double distance = value - origin_;
  power_sums_[0] += distance;
  power_sums_[1] += distance * distance;
  power_sums_[2] += distance * distance * distance;
  minimum_ = std::min(minimum_, value);
  maximum_ = std::max(maximum_, value);

  if (sample_.size() < kSampleSize) return sample_.push_back(value);
  // Reservoir sampling, on the high bits of a linear congruential generator.
  random_ = random_ * 6364136223846793005u + 1442695040888963407u;
  const auto place = static_cast<std::uint64_t>(static_cast<double>(random_ >> 11) * 0x1p-53 * count_);
  if (place < kSampleSize) sample_[place] = value;
}

std::array<double, 8> Distribution::statistics() const {
  const double mean = power_sums_[0] / count_;
  const double square = power_sums_[1] / count_;
  const double deviation = std::sqrt(std::max(0.0, square - mean * mean));
  const double third = power_sums_[2] / count_ - 3 * mean * square + 2 * mean * mean * mean;
  // Rounded, because the noise on symmetric values would not compress. Adding 0 turns -0 into 0.
  const double skewness = deviation > 0 ? std::round(100 * third / std::pow(deviation, 3)) / 100 + 0.0 : 0;

  auto sorted = sample_;
  std::sort(sorted.begin(), sorted.end());
  const auto quantile = [&](double fraction) {
    const double place = fraction * (sorted.size() - 1);
    const double below = sorted[std::floor(place)], above = sorted[std::ceil(place)];
    return below + (above - below) * (place - std::floor(place));
  };
  return {origin_ + mean, deviation,     skewness,       static_cast<double>(minimum_),
          quantile(0.25), quantile(0.5), quantile(0.75), static_cast<double>(maximum_)};
}

void Values::add(std::uint32_t pc, const Packet& results) {
  if (results.mask == 0) return;
  Distribution& distribution = by_pc_[pc];
  for (std::uint32_t lanes = results.mask; lanes; lanes &= lanes - 1) {
    distribution.add(static_cast<std::int32_t>(results.lanes[__builtin_ctz(lanes)]));
  }
}

std::string Values::header_line() const {
  if (by_pc_.empty()) return "";
  std::ostringstream line;
  line.imbue(std::locale::classic());  // the traced program may have chosen a decimal comma
  line.precision(2);
  line << "-gcl values 1 =" << std::hex;
  for (const auto& [pc, distribution] : by_pc_) {
    line << ' ' << pc;
    char separator = ':';
    for (const double statistic : distribution.statistics()) {
      line << separator << statistic;
      separator = ',';
    }
  }
  return line.str() + "\n";
}

}  // namespace gcl
