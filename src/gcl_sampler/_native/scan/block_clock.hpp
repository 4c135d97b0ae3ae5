// How long one block would take with the SM to itself: between two barriers, as long as its slowest warp.
#pragma once

#include <tuple>

#include "warp_clock.hpp"

namespace gcl {

struct Span {
    uint64_t cycles = 0, trips = 0;

    void keep_longer(const Span& other) {
        if (std::tie(cycles, trips) < std::tie(other.cycles, other.trips)) *this = other;
    }
};

class BlockClock {
public:
    struct Warp : WarpClock {
        size_t phase = 0;
        Span at_last_barrier;
    };

    explicit BlockClock(size_t warp_count) : warps(warp_count) {}

    void pass_barrier(Warp& warp) {
        if (warp.phase < kMaxPhases) end_phase(warp);
    }

    bool finished() const {
        return std::all_of(warps.begin(), warps.end(), [](const Warp& warp) { return warp.lanes.finished(); });
    }

    Span finish() {
        for (Warp& warp : warps) {
            warp.drain();
            end_phase(warp);
        }
        Span total;
        for (const Span& phase : phases_) total = {total.cycles + phase.cycles, total.trips + phase.trips};
        return total;
    }

    std::vector<Warp> warps;

private:
    // Later barriers are ignored, which bounds the memory.
    static constexpr size_t kMaxPhases = 256;

    void end_phase(Warp& warp) {
        if (warp.phase == phases_.size()) phases_.emplace_back();
        const Span start = std::exchange(warp.at_last_barrier, {warp.now, warp.trips});
        phases_[warp.phase++].keep_longer({warp.now - start.cycles, warp.trips - start.trips});
    }

    std::vector<Span> phases_;
};

}  // namespace gcl
