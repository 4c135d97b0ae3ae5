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
    // It goes on from the trace's progress.
    Warp(WarpTrace trace, const Program& program, Recorder& recorder, Cycle start);
    // Gives the trace back, with the progress made by `now`.
    WarpTrace suspend(Cycle now);

    bool has_issued_all() const { return trace_.is_finished(); }
    const Instruction& instruction() const { return program_.instructions[step().instruction]; }
    WarpTrace& trace() { return trace_; }
    const WarpTrace& trace() const { return trace_; }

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

    const Step& step() const { return trace_.next(); }
    std::int32_t last_issued() const { return trace_.steps[trace_.progress.position - 1].instruction; }
    bool wait_as_last_instruction_requires();
    bool wait_for(const Result& result, std::int32_t waiting);
    void charge(Milestone milestone);

    WarpTrace trace_;
    const Program& program_;
    Recorder& recorder_;
    Cycle clock_;  // every cycle before it is accounted for
    std::vector<PendingWrite> scoreboard_;
    int unsettled_ = 0;
    Result last_result_;               // the latest to arrive of those settled
    Action holding_ = Action::compute;  // the last instruction's, until it lets the warp go on
    Result atomic_;
    std::vector<Result> copies_;          // asynchronous ones that nothing has waited for yet
    std::vector<std::uint32_t> commits_;  // the positions that closed each group of copies
};

}  // namespace timing
