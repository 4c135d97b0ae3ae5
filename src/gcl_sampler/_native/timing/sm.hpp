// A streaming multiprocessor: block slots, warp schedulers and barriers.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "course.hpp"
#include "load_store_unit.hpp"
#include "machine.hpp"
#include "operation.hpp"
#include "pace.hpp"
#include "pipeline.hpp"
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
    Pace* pace;  // null unless the launch may be fast-forwarded
};

class Sm {
public:
    Sm(const Context& context, int id, Cycle first_dispatch);
    Sm(const Sm&) = delete;

    // Nothing happens in the SM before this, unless it starts a block.
    Cycle next_event() const { return std::max(clock_, std::min(next_event_, replies_.ready_at())); }
    // It starts at most one block a cycle.
    Cycle can_start_at() const { return std::max(next_free_slot_, last_start_ + 1); }
    Cycle last_end() const { return busy_until_; }
    bool has_blocks() const { return running_blocks_ > 0; }
    bool is_running() const { return has_blocks() || !operations_.in_flight.empty(); }
    LoadStoreUnit& load_store_unit() { return load_store_unit_; }

    void start(Block block);  // at `can_start_at`
    // Runs the cycles before `end`. If `blocks_wait`, it stops early when it can start one.
    void run_until(Cycle end, bool blocks_wait);

    // Gives up the block in each slot. The operations that they have issued run on.
    std::vector<std::optional<Block>> suspend(Cycle now);
    void resume(std::vector<std::optional<Block>> blocks, Cycle now);
    // The gaps and waits that are under way count from `now`, as halves.
    void restart_measuring(Cycle now);
    void add_to(Snapshot& snapshot, Cycle now);

private:
    struct BlockSlot {
        Cycle free_at = 0;
        Cycle end = 0;
        int issuing = 0;  // warps with instructions left
        int alive = 0;    // and those that still wait for results
        std::vector<int> at_barrier;
        Block block{};  // without its warps
        int warps = 0;
    };

    // What a scheduler needs to know of a warp, kept compact because it is scanned so often.
    struct Candidate {
        Cycle ready = never;
        unsigned unit_bit = 0;
        bool awaits_result = false;
    };

    // Owns every warp slot that leaves the same remainder by the number of schedulers.
    struct Scheduler {
        Cycle wake = never;           // when the next warp with a free input latch is ready
        unsigned awaited_inputs = 0;  // the full input latches that other warps want
        int first_choice = 0;
        std::vector<Candidate> candidates;
    };

    void place(Block block, BlockSlot& slot, Cycle now, Cycle first_issue);
    int first_warp(const BlockSlot& slot) const {
        return static_cast<int>(&slot - blocks_.data()) * context_.launch.warps_per_block;
    }
    double take_wait(int slot, Cycle now) { return std::max<Cycle>(0, now - std::exchange(waiting_since_[slot], now)); }
    void measure_meeting(int slot, std::int32_t meeting, Cycle time);
    void tick(Cycle now);
    int choose(int scheduler, Cycle now, unsigned full_inputs) const;
    void schedule(int scheduler, Cycle now);
    void issue(int scheduler, int slot, Cycle now);
    void offer(int slot);
    Candidate& candidate(int slot);
    void release_barrier(BlockSlot& block, Cycle time);
    void end_block(BlockSlot& block);
    BlockSlot& earliest_slot();

    Cycle next_event_ = never;
    const DelayQueue<Request>& replies_;
    Cycle first_dispatch_;
    Cycle clock_;  // the first cycle that it has not run
    Cycle next_free_slot_ = 0;
    Cycle last_start_;
    Context context_;
    int id_;
    std::vector<BlockSlot> blocks_;
    std::vector<std::optional<Warp>> warps_;
    std::vector<Cycle> waiting_since_;  // of each warp, for the pace
    std::vector<Scheduler> schedulers_;
    Operations operations_;
    LoadStoreUnit load_store_unit_;
    Pipeline pipeline_;
    int running_blocks_ = 0;
    int unfinished_warps_ = 0;
    Cycle busy_until_ = 0;  // counters.busy_sm_cycles is complete up to here
};

using Sms = std::vector<std::unique_ptr<Sm>>;

}  // namespace timing
