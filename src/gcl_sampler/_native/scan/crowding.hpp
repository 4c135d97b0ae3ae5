// How unevenly a launch's requests fall on an L2 whose slices take consecutive lines in turn.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace gcl {

// Warps run roughly in step, so requests that are equally far into their warps are taken to meet.
struct Moment {
    uint64_t trips;  // to L2 that the warp has waited for
    uint64_t turn;   // its earlier instructions that sent requests
};

class Crowding {
public:
    // The numbers of slices that are measured. Each divides the last.
    static constexpr std::array<uint32_t, 6> kSliceCounts = {2, 4, 6, 8, 12, 24};
    static constexpr uint32_t kEven = 1000;
    // The busiest slice's requests over the mean slice's, times kEven.
    using BySliceCount = std::array<uint16_t, kSliceCounts.size()>;
    // Over the launch, trip by trip, and turn by turn.
    using Skews = std::array<BySliceCount, 3>;

    void add(Moment moment, uint64_t line, uint32_t requests) {
        const uint64_t place = line % kPlaces;
        whole_[0][place] += requests;
        by_trip_[moment.trips % kSteps][place] += requests;
        by_turn_[moment.turn % kSteps][place] += requests;
    }

    Skews skews() const { return {skews_of(whole_), skews_of(by_trip_), skews_of(by_turn_)}; }

private:
    static constexpr uint32_t kSteps = 32, kPlaces = kSliceCounts.back();
    using Places = std::array<uint64_t, kPlaces>;

    template <size_t kCount>
    static BySliceCount skews_of(const std::array<Places, kCount>& steps) {
        uint64_t total = 0, busiest[kSliceCounts.size()] = {};
        for (const Places& step : steps) {
            uint64_t own = 0;
            for (uint64_t requests : step) own += requests;
            total += own;
            for (size_t index = 0; own && index < kSliceCounts.size(); ++index) busiest[index] += busiest_slice(step, kSliceCounts[index]);
        }
        BySliceCount skews;
        for (size_t index = 0; index < kSliceCounts.size(); ++index)
            skews[index] = uint16_t(total ? kEven * kSliceCounts[index] * busiest[index] / total : kEven);
        return skews;
    }

    static uint64_t busiest_slice(const Places& requests, uint32_t slices) {
        uint64_t most = 0;
        for (uint32_t slice = 0; slice < slices; ++slice) {
            uint64_t own = 0;
            for (uint32_t place = slice; place < kPlaces; place += slices) own += requests[place];
            most = std::max(most, own);
        }
        return most;
    }

    std::array<Places, 1> whole_ = {};
    std::array<Places, kSteps> by_trip_ = {}, by_turn_ = {};
};

}  // namespace gcl
