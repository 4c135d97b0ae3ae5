// What the cycles that were simulated in detail say about how fast warps move.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "machine.hpp"

namespace timing {

// An SM's load is the number of unfinished warps that it has for each scheduler, rounded up.
constexpr int load_levels = 17;
inline int load_of(int unfinished_warps, const Machine& machine) {
    return std::min(load_levels - 1, (unfinished_warps + machine.schedulers - 1) / machine.schedulers);
}

// A gap is the time from a warp's last issue to its next. The mean gap before an instruction is taken to be
// the product of a cost of that instruction and a factor of the SM's load.
class Pace {
public:
    // A warp's wait for the others is known by the barrier's instruction, or by this at the block's end.
    static constexpr std::int32_t block_end = -1;

    // `completed` is less than 1 for a gap of which only a part was simulated.
    void add_gap(std::int32_t instruction, int load, double cycles, double completed) {
        Entry& entry = entry_of(instruction);
        entry.gaps[load].cycles += cycles;
        entry.gaps[load].count += completed;
        entry.seen += completed;
        longest_gap_ = std::max(longest_gap_, 4 * cycles);
        seen_at_load_[load] += completed;
    }
    void add_wait(std::int32_t meeting, double cycles, double completed);

    void fit();
    // Makes all that was seen so far count for less than what follows.
    void age();
    // The part of the cycles seen since `earlier` that it would have put at the wrong instruction.
    double surprise(const Pace& earlier) const;

    double gap(std::int32_t instruction, int load) const { return cost(instruction) * factors_[load]; }
    double wait(std::int32_t meeting) const;
    // Whether enough of `warps` have run the instruction, and enough instructions have run at that load.
    bool knows(std::int32_t instruction, int load, int warps) const;
    // The length of the gap that a warp is in at a random moment.
    double typical_gap() const { return typical_gap_; }
    double mean_gap() const { return mean_gap_; }

private:
    struct Tally {
        double cycles = 0;
        double count = 0;
    };
    struct Entry {
        std::array<Tally, load_levels> gaps{};
        Tally waits;
        double seen = 0;
        double cost = 0;  // 0 until it has been fitted
    };

    // The first entry is the block's end.
    Entry& entry_of(std::int32_t instruction) {
        if (instruction + 1u >= entries_.size()) entries_.resize(instruction + 2);
        return entries_[instruction + 1];
    }
    const Entry* find(std::int32_t instruction) const {
        return instruction + 1u < entries_.size() ? &entries_[instruction + 1] : nullptr;
    }
    double cost(std::int32_t instruction) const {
        const Entry* entry = find(instruction);
        return entry && entry->cost > 0 ? entry->cost : mean_gap_;
    }
    bool knows_load(int load) const;
    void fit_costs();
    void fit_factors();

    std::vector<Entry> entries_;
    std::array<double, load_levels> seen_at_load_{};
    std::array<double, load_levels> factors_ = [] {
        std::array<double, load_levels> ones;
        ones.fill(1);
        return ones;
    }();
    double longest_gap_ = 1;  // that is believed: a few times the longest seen, which may have been cut short
    double mean_gap_ = 1;
    double typical_gap_ = 1;
};

}  // namespace timing
