// All that sampling learns of a launch, in one pass and bounded memory.
#pragma once

#include "representative.hpp"
#include "warp_clock.hpp"

namespace gcl {

// In the order of Counters in traces/summary.py; the counts by Kind follow.
enum Counter {
    kWarpInstructions, kThreadInstructions, kWarps, kLongestWarp,
    kSlowestWarpCycles, kSlowestWarpTrips, kWarpCycles, kWarpTrips,
    kBusiestIssueCycles, kBusiestMemoryCycles,
    kGlobalLoadSectors, kGlobalStoreSectors, kLocalLoadSectors, kL2Sectors, kForgottenSectors,
    kCounterCount
};

class Summariser final : public Sink {
public:
    static constexpr size_t kBlockVectorSize = 32;

    Summariser(const Shape& shape, uint64_t lines_before, uint64_t sm_count);

    void record(const Place& place, const Record& record) override;
    void end_warp(const Place&) override { retire_current(); }
    void finish();

    // "OPCODE count" pairs, in alphabetical order.
    std::string opcode_counts() const;
    // Instructions executed in each basic block, projected at random to a few dimensions.
    std::vector<float> basic_block_vector() const;

    Scanner scanner;
    Representative representative;
    FootprintTracker footprint;
    std::vector<uint64_t> counters = std::vector<uint64_t>(kCounterCount + kKindCount);

private:
    struct Sm {
        uint64_t issue_cycles = 0, memory_cycles = 0;
    };
    struct GlobalAccess {
        uint32_t sectors = 0, l1_misses = 0;
    };

    void switch_to(const Place& place);
    void retire_current();
    void retire(WarpClock& clock);
    Kind kind_of(const Record& record) const;
    GlobalAccess access_global(const Record& record, Kind kind, uint64_t block);

    const Shape shape_;
    std::vector<Sm> sms_;
    std::vector<uint64_t> executions_;  // by instruction
    std::unordered_map<uint64_t, WarpClock> running_;

    uint64_t current_key_ = UINT64_MAX;
    WarpClock* clock_ = nullptr;
    Sm* sm_ = nullptr;
    Representative::Warp* kept_ = nullptr;
};

}  // namespace gcl
