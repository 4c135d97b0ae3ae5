// A streaming multiprocessor: block slots, warp schedulers, execution units and barriers.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "load_store_unit.hpp"
#include "machine.hpp"
#include "program.hpp"
#include "recorder.hpp"
#include "warp.hpp"

namespace timing {

// What the SMs of one launch share.
struct Context {
    const Machine& machine;
    const Launch& launch;
    const Program& program;
    Memory& memory;
    Recorder& recorder;
    Counters& counters;
};

class Sm {
public:
    Sm(const Context& context, int id);

    Cycle next_issue() const { return next_issue_; }
    Cycle next_free_slot() const { return next_free_slot_; }
    Cycle last_end() const { return busy_until_; }

    void start(Block block, Cycle now);  // needs a slot that is free by `now`
    void run_until(Cycle horizon);
    void forget_before(Cycle time) { load_store_unit_.forget_before(time); }

private:
    struct BlockSlot {
        Cycle free_at = 0;
        Cycle end = 0;
        int running = 0;
        std::vector<int> at_barrier;
        int task = no_task;
    };

    // What a scheduler needs to know of a warp, kept compact because it is scanned so often.
    struct Candidate {
        Cycle ready = never;
        Unit unit = Unit::integer;
    };

    // An instruction waits in an input latch for an operand collector, and there for the unit's
    // own latch. Each field is the time at which that stage is free again.
    struct Pipeline {
        Cycle input = 0;
        Cycle latch = 0;
        Cycle unit = 0;
    };

    // Owns every warp slot that leaves the same remainder by the number of schedulers.
    struct Scheduler {
        Cycle wake = never;
        int first_choice = 0;
        std::vector<Candidate> candidates;
        std::array<Pipeline, unit_count> pipelines;
        std::vector<Cycle> collectors;

        Cycle can_issue_at(const Candidate& candidate) const;
    };

    void schedule(int scheduler, Cycle now);
    void issue(Scheduler& scheduler, int slot, Cycle now);
    Result execute(Scheduler& scheduler, int slot, Cycle now);
    void offer(int slot);
    void release_barrier(BlockSlot& block, Cycle time);
    void end_block(BlockSlot& block);
    BlockSlot& earliest_slot();

    Context context_;
    int id_;
    std::vector<BlockSlot> blocks_;
    std::vector<std::optional<Warp>> warps_;
    std::vector<Scheduler> schedulers_;
    LoadStoreUnit load_store_unit_;
    Cycle next_issue_ = never;
    Cycle next_free_slot_ = 0;
    int running_blocks_ = 0;
    Cycle busy_until_ = 0;  // counters.busy_sm_cycles is complete up to here
};

}  // namespace timing
