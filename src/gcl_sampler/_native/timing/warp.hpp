// A running warp: its place in its trace, its scoreboard, and the account of its cycles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "machine.hpp"
#include "program.hpp"
#include "recorder.hpp"

namespace timing {

// What an issued instruction will deliver.
struct Result {
    Arrival arrival;
    Cycle queued_until = 0;  // a wait before this is for the unit, and not for the latency
    Reason queued_for = Reason::busy_unit;
    std::int32_t instruction = no_instruction;
};

class Warp {
public:
    Warp(WarpTrace trace, const Program& program, Recorder& recorder, int task, Cycle start);

    bool finished() const { return position_ == trace_.steps.size(); }
    const Step& step() const { return trace_.steps[position_]; }
    const Instruction& instruction() const { return program_.instructions[step().instruction]; }
    const Access* accesses() const { return trace_.accesses.data() + access_position_; }

    // Issues the next instruction at `now`. After the last, the warp waits for all its results.
    void issue(Cycle now, const Result& result);
    void leave_barrier(Cycle time);
    // Waits for the next instruction's registers, and returns when it can issue.
    Cycle wait_for_operands();
    // Every cycle before this is accounted for.
    Cycle clock() const { return clock_; }

private:
    struct PendingWrite {
        unsigned reg;
        Result result;
    };

    void wait_as_required(const Instruction& issued, std::int32_t id, const Result& result);
    void wait_for(const Result& result, std::int32_t waiting);
    void charge(Milestone milestone);

    WarpTrace trace_;
    const Program& program_;
    Recorder& recorder_;
    int task_;
    Cycle clock_;
    std::size_t position_ = 0;
    std::size_t access_position_ = 0;
    std::vector<PendingWrite> scoreboard_;
    Result last_result_;
    Result last_copy_;
    std::vector<Result> copy_groups_;  // the last copy to arrive, up to each commit
};

}  // namespace timing
