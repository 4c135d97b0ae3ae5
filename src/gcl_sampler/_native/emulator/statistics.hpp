// Reduces the values that an instruction wrote to the eight numbers that a trace's header holds.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace gcl::emulator {

// Mean, standard deviation, skewness, minimum, the three quartiles and maximum.
using Statistics = std::array<double, 8>;

// Population moments and linearly interpolated quartiles, of at least one value.
Statistics statistics_of(std::vector<int32_t> values);

}  // namespace gcl::emulator
