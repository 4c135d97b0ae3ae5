// Moves a launch on without simulating its pipelines, at the pace that detailed simulation has measured.
//
// Warps still run every instruction in a plausible order, meet at their barriers and update the caches, and
// blocks are dealt as slots fall free. The detailed clock stands still meanwhile, and the requests that were
// in flight stay in their queues, so that simulation resumes on a memory system that is under load.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "dealer.hpp"
#include "pace.hpp"
#include "sm.hpp"

namespace timing {

// Cycles that were measured in detail, and the relative standard error of their pace.
struct Stretch {
    Counters work;
    double error = 0;
};

struct Skip {
    Stretch measured;  // just before it
    Counters work;
    double warp_cycles = 0;
    // The time that its work takes at the pace measured after it, over that at the pace measured before.
    double later_pace = 1;
};

// One skip. Its times count from its start.
class FastForward {
public:
    FastForward(const Context& context, Sms& sms, Dealer& dealer, Cycle now);

    // Ends early once the measured pace no longer describes what runs.
    Skip run(Cycle most_cycles, std::int64_t most_instructions);
    // The warp cycles that the skipped instructions take at the present pace.
    double price() const;
    void add_executions(std::vector<std::int64_t>& by_instruction) const;

private:
    struct Slot {
        std::optional<Block> block;
        double since = 0;  // when the block came, or the slot fell free
        int unfinished = 0;
        int at_barrier = 0;
        double arrivals = 0;  // the sum of the times at which those came to the barrier
    };
    struct Host {
        Sm& sm;
        std::vector<Slot> slots;
        int unfinished = 0;
    };
    struct Imbalance {
        double cycles = 0;
        double meetings = 0;
    };

    void suspend();
    void suspend_waits(Slot& slot);
    void resume(Cycle end);
    void advance(Host& host, Slot& slot, double until);
    void start_block(Host& host, Slot& slot);
    void run_warp(Host& host, Slot& slot, WarpTrace& warp, double until);
    void execute(Host& host, Slot& slot, WarpTrace& warp);
    void release_barrier(Host& host, Slot& slot);
    void end_warps(Slot& slot);
    double slack(std::int32_t meeting, double mean_wait);
    int load(const Host& host) const { return load_of(host.unfinished, context_.machine); }

    const Context& context_;
    Dealer& dealer_;
    Pace& pace_;
    Cycle now_;  // on the detailed clock
    Skip skip_;
    std::vector<Host> hosts_;
    int blocks_ = 0;
    int warps_at_start_ = 0;
    std::int64_t unknown_ = 0;  // instructions that ran at a guessed pace
    std::vector<std::array<std::int64_t, load_levels>> executions_;  // by instruction
    std::unordered_map<std::int32_t, Imbalance> imbalances_;         // by meeting
};

}  // namespace timing
