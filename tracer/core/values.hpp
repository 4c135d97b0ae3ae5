// Statistics of the values that each static instruction wrote, read as signed 32-bit integers.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/protocol.hpp"

namespace gcl {

// Moments and extremes are exact. Quartiles come from a uniform sample of bounded size.
class Distribution {
 public:
  static constexpr std::size_t kSampleSize = 512;

  void add(std::int32_t value);
  // Mean, standard deviation, skewness, minimum, the three quartiles, maximum.
  std::array<double, 8> statistics() const;

 private:
  std::uint64_t count_ = 0;
  double origin_ = 0;  // the first value: powers of the distance from it cancel far less than raw ones
  double power_sums_[3] = {};
  std::int32_t minimum_ = INT32_MAX;
  std::int32_t maximum_ = INT32_MIN;
  std::vector<std::int32_t> sample_;
  std::uint64_t random_ = 0;
};

class Values {
 public:
  void add(std::uint32_t pc, const Packet& results);
  // The header line that traces/values.py reads, or nothing if there were no results.
  std::string header_line() const;

 private:
  std::map<std::uint32_t, Distribution> by_pc_;
};

}  // namespace gcl
