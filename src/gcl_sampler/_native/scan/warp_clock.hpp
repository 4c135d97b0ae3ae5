// How long one warp would take with the SM to itself, when every L1 miss hits in L2.
// The clock runs at fixed reference latencies and records what each cycle waited for. encoder/bounds.py then
// rescales each kind of wait to the GPU that it predicts for.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "scanner.hpp"

namespace gcl {

// In the order of REFERENCE_LATENCIES in traces/summary.py.
enum Wait : uint8_t { kForArithmetic, kForSpecial, kForDouble, kForTensor, kForShared, kForL1, kForL2, kWaitCount };
// From an instruction's issue to that of one which needs its result.
constexpr std::array<uint32_t, kWaitCount> kLatencies = {7, 26, 69, 21, 35, 37, 236};

using Waits = std::array<uint64_t, kWaitCount>;

// What one instruction asks of the SM.
struct Timing {
    enum Unit : uint8_t { kIntegerUnit, kFloatUnit, kSpecialUnit, kDoubleUnit, kTensorUnit, kMemoryUnit, kOtherUnit, kUnitCount };

    Unit unit;
    uint32_t interval;  // cycles for which it holds the unit
    Wait wait;
};

inline Timing timing_of(Kind kind) {
    switch (kind) {
        case kFloat: return {Timing::kFloatUnit, 2, kForArithmetic};
        case kSpecialFunction: return {Timing::kSpecialUnit, 8, kForSpecial};
        case kDouble: return {Timing::kDoubleUnit, 64, kForDouble};
        case kTensor: return {Timing::kTensorUnit, 16, kForTensor};
        case kUniform: case kControl: case kBarrier: return {Timing::kOtherUnit, 1, kForArithmetic};
        case kInteger: case kOther: return {Timing::kIntegerUnit, 2, kForArithmetic};
        default: return {Timing::kMemoryUnit, 1, is_shared(kind) ? kForShared : kForL1};
    }
}

class WarpClock {
public:
    // Sectors of a line, by when the warp last loaded them.
    struct Reuse {
        uint32_t missed = 0;   // not among its recent lines
        uint32_t distant = 0;  // among them, but so far back that other warps may have pushed them out of L1
    };

    uint64_t instructions = 0;
    uint64_t now = 0;
    uint64_t trips = 0;  // round trips to L2 that the warp waited for, one after another
    uint64_t turns = 0;  // instructions that sent requests to L2
    Waits waits = {};    // they add up to `now`
    Lanes lanes;

    Reuse load(uint64_t line, uint32_t sectors) {
        const auto tag = uint32_t(line);
        // Newest first, since most reuse is of the last few lines.
        for (size_t age = 1; age <= std::min(lines_loaded_, kRecentLines); ++age) {
            const size_t slot = (lines_loaded_ - age) % kRecentLines;
            if (recent_lines_[slot] != tag) continue;
            const uint32_t held = std::exchange(recent_sectors_[slot], uint8_t(recent_sectors_[slot] | sectors));
            return {sectors & ~held, age > kNearLines ? sectors & held : 0};
        }
        const size_t slot = lines_loaded_++ % kRecentLines;
        recent_lines_[slot] = tag;
        recent_sectors_[slot] = uint8_t(sectors);
        return {sectors, 0};
    }

    // An atomic holds its warp until the answer comes, as it does in Accel-Sim.
    void issue(const Instruction& instruction, const Timing& timing, bool holds_warp) {
        ++instructions;
        turns += timing.wait == kForL2;
        wait_for_operands(instruction);
        const uint64_t start = std::max(now, unit_free_at_[timing.unit]);
        unit_free_at_[timing.unit] = start + timing.interval;
        const uint32_t passes = timing.unit == Timing::kMemoryUnit ? timing.interval : 1;
        Pending result{start + passes - 1 + kLatencies[timing.wait], uint32_t(trips + (timing.wait == kForL2)), 0, timing.wait};
        // One instruction can queue for a busy unit while the warp goes on.
        if (start > timing.interval) advance(start - timing.interval, timing.wait == kForL2 ? kForL1 : timing.wait);
        advance(now + 1, kForArithmetic);
        if (holds_warp) return wait_for(result);
        if (!instruction.destinations.count || *instruction.destinations.begin() == kZeroRegister) return;
        if (pending_count_ == kMaxPending) {
            wait_for(pending_[0]);
            std::move(pending_ + 1, pending_ + pending_count_--, pending_);
        }
        result.number = *instruction.destinations.begin();
        pending_[pending_count_++] = result;
    }

    // A warp ends only once L2 has answered its last write.
    void wrote() { written_at_ = std::max(now, unit_free_at_[Timing::kMemoryUnit]) + kLatencies[kForL2]; }

    void drain() {
        for (size_t index = 0; index < pending_count_; ++index) wait_for(pending_[index]);
        advance(written_at_, kForL2);
    }

private:
    struct Pending {
        uint64_t ready;
        uint32_t trips;
        uint16_t number;
        Wait wait;
    };
    static constexpr size_t kMaxPending = 24, kRecentLines = 64, kNearLines = 8;

    static bool uses(const Registers& registers, uint16_t number) {
        for (uint16_t used : registers)
            if (used == number) return true;
        return false;
    }
    void wait_for_operands(const Instruction& instruction) {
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
    }
    void wait_for(const Pending& write) {
        advance(write.ready, write.wait);
        trips = std::max<uint64_t>(trips, write.trips);
    }
    void advance(uint64_t time, Wait wait) {
        if (time > now) waits[wait] += time - std::exchange(now, time);
    }

    Pending pending_[kMaxPending] = {};
    size_t pending_count_ = 0;
    uint64_t unit_free_at_[Timing::kUnitCount] = {};
    uint64_t written_at_ = 0;
    uint32_t recent_lines_[kRecentLines];
    uint8_t recent_sectors_[kRecentLines];
    size_t lines_loaded_ = 0;
};

}  // namespace gcl
