// How long one warp would take with the SM to itself, when every L1 miss hits in L2.
// It only has to rank and scale launches that run the same code, so the latencies are round numbers.
#pragma once

#include <algorithm>
#include <utility>

#include "scanner.hpp"

namespace gcl {

constexpr uint32_t kL1Latency = 40, kL2Latency = 250;

inline uint32_t result_latency(Kind kind) {
    switch (kind) {
        case kDouble: case kTensor: return 64;
        case kSpecialFunction: return 28;
        case kSharedLoad: case kSharedAtomic: case kLocalLoad: return 34;
        default: return 10;
    }
}

// Cycles for which an instruction holds its scheduler's unit.
inline uint32_t issue_interval(Kind kind) {
    return kind == kDouble || kind == kTensor ? 64 : kind == kSpecialFunction ? 8 : 2;
}

class WarpClock {
public:
    uint64_t instructions = 0;
    uint64_t now = 0;
    uint64_t trips = 0;  // round trips to L2 that the warp waited for, one after another
    Lanes lanes;

    // Loads sectors of a line, and returns those that the warp has not loaded lately and so misses in L1.
    uint32_t load(uint64_t line, uint32_t sectors) {
        const auto tag = uint32_t(line);
        // Newest first, since most reuse is of the last few lines.
        for (size_t age = 1; age <= std::min(lines_loaded_, kRecentLines); ++age) {
            const size_t slot = (lines_loaded_ - age) % kRecentLines;
            if (recent_lines_[slot] == tag)
                return sectors & ~uint32_t(std::exchange(recent_sectors_[slot], uint8_t(recent_sectors_[slot] | sectors)));
        }
        const size_t slot = lines_loaded_++ % kRecentLines;
        recent_lines_[slot] = tag;
        return recent_sectors_[slot] = uint8_t(sectors);
    }

    void issue(const Instruction& instruction, uint32_t interval, uint32_t latency, bool goes_to_l2) {
        ++instructions;
        size_t kept = 0;
        for (size_t index = 0; index < pending_count_; ++index) {
            const Pending& write = pending_[index];
            if (write.ready <= now && write.trips <= trips) continue;
            if (uses(instruction.sources, write.number) || uses(instruction.destinations, write.number))
                wait_for(write);
            else
                pending_[kept++] = write;
        }
        pending_count_ = kept;
        if (instruction.destinations.count && *instruction.destinations.begin() != kZeroRegister) {
            if (pending_count_ == kMaxPending) {
                wait_for(pending_[0]);
                std::move(pending_ + 1, pending_ + pending_count_--, pending_);
            }
            pending_[pending_count_++] = {now + interval + latency, uint32_t(trips + goes_to_l2), *instruction.destinations.begin()};
        }
        now += interval;
    }

    // A warp ends only once L2 has answered its last write.
    void wrote() { written_at_ = now + kL2Latency; }

    void drain() {
        now = std::max(now, written_at_);
        for (size_t index = 0; index < pending_count_; ++index) wait_for(pending_[index]);
    }

private:
    struct Pending {
        uint64_t ready;
        uint32_t trips;
        uint16_t number;
    };
    static constexpr size_t kMaxPending = 12, kRecentLines = 64;

    static bool uses(const Registers& registers, uint16_t number) {
        for (uint16_t used : registers)
            if (used == number) return true;
        return false;
    }
    void wait_for(const Pending& write) {
        now = std::max(now, write.ready);
        trips = std::max<uint64_t>(trips, write.trips);
    }

    Pending pending_[kMaxPending] = {};
    size_t pending_count_ = 0;
    uint64_t written_at_ = 0;
    uint32_t recent_lines_[kRecentLines];
    uint8_t recent_sectors_[kRecentLines];
    size_t lines_loaded_ = 0;
};

}  // namespace gcl
