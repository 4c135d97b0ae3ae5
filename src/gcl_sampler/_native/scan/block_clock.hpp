// How long one block would take with the SM to itself: between two barriers, as long as its slowest warp.
#pragma once

#include <tuple>

#include "warp_clock.hpp"

namespace gcl {

struct Span {
    uint64_t cycles = 0, trips = 0;
    Waits waits = {};

    void keep_longer(const Span& other) {
        if (std::tie(cycles, trips, waits) < std::tie(other.cycles, other.trips, other.waits)) *this = other;
    }
    void add(const Span& other) {
        cycles += other.cycles;
        trips += other.trips;
        for (size_t wait = 0; wait < kWaitCount; ++wait) waits[wait] += other.waits[wait];
    }
    Span since(const Span& start) const {
        Span span{cycles - start.cycles, trips - start.trips};
        for (size_t wait = 0; wait < kWaitCount; ++wait) span.waits[wait] = waits[wait] - start.waits[wait];
        return span;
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
        for (const Span& phase : phases_) total.add(phase);
        return total;
    }

    std::vector<Warp> warps;

private:
    // Later barriers are ignored, which bounds the memory.
    static constexpr size_t kMaxPhases = 256;

    void end_phase(Warp& warp) {
        if (warp.phase == phases_.size()) phases_.emplace_back();
        const Span so_far{warp.now, warp.trips, warp.waits};
        phases_[warp.phase++].keep_longer(so_far.since(std::exchange(warp.at_last_barrier, so_far)));
    }

    std::vector<Span> phases_;
};

}  // namespace gcl
