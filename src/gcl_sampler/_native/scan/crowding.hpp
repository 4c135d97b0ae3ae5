// How unevenly a launch's requests fall on an L2 whose slices take consecutive lines in turn.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace gcl {

class Crowding {
public:
    // The numbers of slices that are measured. Each divides the last.
    static constexpr std::array<uint32_t, 6> kSliceCounts = {2, 4, 6, 8, 12, 24};
    static constexpr uint32_t kEven = 1000;
    // The busiest slice's requests over the mean slice's, times kEven: over the launch, and step by step.
    using Skews = std::array<std::array<uint16_t, kSliceCounts.size()>, 2>;

    // Warps run roughly in step, so requests that follow equally many trips to L2 are taken to meet.
    void add(uint64_t trips, uint64_t line, uint32_t requests) { by_step_[trips % kSteps][line % kPlaces] += requests; }

    Skews skews() const {
        Places whole = {};
        uint64_t total = 0;
        for (const Places& step : by_step_)
            for (uint32_t place = 0; place < kPlaces; ++place) {
                whole[place] += step[place];
                total += step[place];
            }
        Skews skews;
        for (size_t index = 0; index < kSliceCounts.size(); ++index) {
            const uint32_t slices = kSliceCounts[index];
            const auto skew = [&](uint64_t busiest) { return uint16_t(total ? kEven * slices * busiest / total : kEven); };
            uint64_t in_steps = 0;
            for (const Places& step : by_step_) in_steps += busiest(step, slices);
            skews[0][index] = skew(busiest(whole, slices));
            skews[1][index] = skew(in_steps);
        }
        return skews;
    }

private:
    static constexpr uint32_t kSteps = 32, kPlaces = kSliceCounts.back();
    using Places = std::array<uint64_t, kPlaces>;

    static uint64_t busiest(const Places& requests, uint32_t slices) {
        Places by_slice = {};
        for (uint32_t place = 0; place < kPlaces; ++place) by_slice[place % slices] += requests[place];
        return *std::max_element(by_slice.begin(), by_slice.end());
    }

    std::array<Places, kSteps> by_step_ = {};
};

}  // namespace gcl
