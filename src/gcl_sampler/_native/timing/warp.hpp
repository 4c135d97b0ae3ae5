// A running warp: its place in its trace, its scoreboard, and the account of its cycles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "machine.hpp"
#include "operation.hpp"
#include "program.hpp"
#include "recorder.hpp"

namespace timing {

class Warp {
public:
    Warp(WarpTrace trace, const Program& program, Recorder& recorder, int task, Cycle start);

    bool has_issued_all() const { return position_ == trace_.steps.size(); }
    const Instruction& instruction() const { return program_.instructions[step().instruction]; }

    // Issues the next instruction. The caller says where the operation runs.
    Operation issue(Cycle now);
    // Takes note of an operation's result, whose time may lie ahead.
    void settle(const Operation& operation);
    void leave_barrier(Cycle time);
    // Waits for what the next instruction needs, or after the last one for every result, and returns when
    // that wait ends. It returns `never` while one of those results is unsettled.
    Cycle wait();

private:
    struct Result {
        std::uint32_t position = 0;
        std::int32_t instruction = no_instruction;
        Arrival arrival;
        Cycle queued_until = 0;  // a wait before this is for the unit, and not for the latency
        Reason queued_for = Reason::busy_unit;
    };
    struct PendingWrite {
        unsigned reg;
        Result result;
    };

    const Step& step() const { return trace_.steps[position_]; }
    bool wait_as_last_instruction_requires();
    bool wait_for(const Result& result, std::int32_t waiting);
    void charge(Milestone milestone);

    WarpTrace trace_;
    const Program& program_;
    Recorder& recorder_;
    int task_;
    Cycle clock_;  // every cycle before it is accounted for
    std::uint32_t position_ = 0;
    std::size_t access_position_ = 0;
    std::vector<PendingWrite> scoreboard_;
    int unsettled_ = 0;
    Result last_result_;               // the latest to arrive of those settled
    Action holding_ = Action::compute;  // the last instruction's, until it lets the warp go on
    Result atomic_;
    std::vector<Result> copies_;          // asynchronous ones that nothing has waited for yet
    std::vector<std::uint32_t> commits_;  // the positions that closed each group of copies
};

}  // namespace timing
