// All that sampling learns of a launch, in one pass and bounded memory.
#pragma once

#include "block_clock.hpp"
#include "crowding.hpp"
#include "representative.hpp"

namespace gcl {

// In the order of Counters in traces/summary.py; then come the counts by Kind, the cycles by Wait and the skews.
enum Counter {
    kWarpInstructions, kThreadInstructions, kBlocks, kLongestWarp,
    kSlowestBlockCycles, kSlowestBlockTrips, kBlockCycles, kBlockTrips,
    kBusiestIssueCycles, kBusiestMemoryCycles, kBusiestLineWrites,
    kGlobalLoadSectors, kGlobalStoreSectors, kGlobalAtomicSectors, kLocalLoadSectors,
    kL1Fills, kL1ReadFills, kForgottenSectors,
    kLines, kMemoryCycles, kWarpReadMisses, kDistantRereads,
    kSlowestBlock, kBusiestSchedulerCycles, kBusiestSetRequests, kLocalLines, kLocalMisses,
    kRowsByTurn, kRowsByTrip, kBusiestBankRows,
    kCounterCount
};

class Summariser final : public Sink {
public:
    static constexpr size_t kBlockVectorSize = 32;
    static constexpr size_t kSkewWords = (sizeof(Crowding::Skews) + sizeof(uint64_t) - 1) / sizeof(uint64_t);

    Summariser(const Shape& shape, uint64_t lines_before, uint64_t sm_count);

    void record(const Place& place, const Record& record) override;
    void end_block() override { retire_all(); }
    void finish();

    // "OPCODE count" pairs, in alphabetical order.
    std::string opcode_counts() const;
    // Instructions executed in each basic block, projected at random to a few dimensions.
    std::vector<float> basic_block_vector() const;

    Scanner scanner;
    Representative representative;
    FootprintTracker footprint;
    std::vector<uint64_t> counters = std::vector<uint64_t>(kCounterCount + kKindCount + kWaitCount + kSkewWords);

private:
    static constexpr uint64_t kSchedulers = 4, kL1Sets = 4;

    struct Sm {
        uint64_t instructions[kSchedulers] = {}, set_requests[kL1Sets] = {}, memory_cycles = 0;
    };
    struct GlobalAccess {
        uint32_t sectors = 0, l1_misses = 0;
        uint32_t by_bank[4] = {};  // a sector's place in its line is its bank of the L1
    };

    void switch_to(const Place& place);
    void make_room();
    void retire_oldest();
    void retire_all();
    Kind kind_of(const Record& record) const;
    Timing access_memory(const Record& record, Kind kind, uint64_t block);
    uint32_t access_local(const Record& record, Kind kind);
    GlobalAccess access_global(const Record& record, Kind kind, uint64_t block);

    const Shape shape_;
    std::vector<Sm> sms_;
    std::vector<uint64_t> executions_;  // by instruction
    // Raw traces do not say where a block ends, and an EXIT can lie, so blocks stay open for a while.
    std::unordered_map<uint64_t, BlockClock> open_blocks_;
    std::deque<uint64_t> oldest_first_;
    Span slowest_block_;
    Crowding crowding_;

    uint64_t current_key_ = UINT64_MAX;
    BlockClock* block_ = nullptr;
    BlockClock::Warp* clock_ = nullptr;
    Sm* sm_ = nullptr;
    uint64_t* scheduler_instructions_ = nullptr;
    Representative::Warp* kept_ = nullptr;
};

}  // namespace gcl
