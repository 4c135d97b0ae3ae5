// Charges every cycle of every warp to a reason, and keeps the milestones of a bounded few.
#pragma once

#include <cstdint>
#include <vector>

#include "machine.hpp"
#include "program.hpp"

namespace timing {

constexpr std::int32_t no_instruction = -1;

struct Milestone {
    Cycle time;
    Reason reason;
    std::int32_t instruction = no_instruction;  // the one that waited
    std::int32_t cause = no_instruction;        // the one it waited for
};

enum class TaskKind : std::uint8_t { launch, block, warp };

struct Task {
    TaskKind kind;
    int parent;
    std::int64_t index;
    int sm;
    Cycle start;
    std::vector<Milestone> milestones;  // the last is the task's end
};

// How much to keep. With all at 0, only the totals.
struct Detail {
    int warps;  // rounded down to whole blocks, but at least one block
    int milestones_per_warp;
    int bins;  // even
};

// Takes the device's times, and stores cycles since `origin`.
class Recorder {
public:
    Recorder(const Launch& launch, Detail detail, Cycle origin, Cycle first_dispatch);

    // Each gives a task to charge, or no_task.
    int start_block(const Block& block, int sm, Cycle time);
    int start_warp(int block_task, int index, Cycle time);

    void charge_warp(int task, Cycle from, Milestone milestone);
    void end_block(int task, Cycle time) { mark(task, {time, Reason::subtask}); }
    void end_skipped_block(const Block& block, Cycle time);
    void end_launch(Cycle time);
    // What has held warps longest before this instruction.
    Reason usual_reason(std::int32_t instruction) const;

    std::vector<ReasonCycles> totals;  // by instruction
    std::vector<ReasonCycles> timeline;
    Cycle bin_cycles = 1;
    Cycle slot_wait_cycles = 0;
    std::vector<Task> tasks;

private:
    void mark(int task, Milestone milestone);
    void cover(Cycle end);

    Detail detail_;
    Cycle origin_;
    Cycle first_dispatch_;
    std::int64_t block_stride_ = 0;
    std::int64_t next_recorded_turn_ = 0;
    std::int64_t blocks_left_to_record_ = 0;
};

}  // namespace timing
