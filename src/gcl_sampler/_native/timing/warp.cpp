#include "warp.hpp"

#include <algorithm>
#include <utility>

namespace timing {
namespace {

constexpr int usual_pending_writes = 8;

void keep_later(Result& kept, const Result& other) {
    if (other.arrival.time > kept.arrival.time) kept = other;
}

}  // namespace

Warp::Warp(WarpTrace trace, const Program& program, Recorder& recorder, int task, Cycle start)
    : trace_(std::move(trace)), program_(program), recorder_(recorder), task_(task), clock_(start) {
    scoreboard_.reserve(usual_pending_writes);
}

void Warp::issue(Cycle now, const Result& result) {
    const Step& issued = step();
    const Instruction& kind = instruction();
    charge({now, result.queued_for, issued.instruction});
    charge({now + 1, Reason::work, issued.instruction});
    ++position_;
    if (issued.space != Space::shared) access_position_ += issued.transactions;

    for (const unsigned reg : kind.destinations) scoreboard_.push_back({reg, result});
    keep_later(last_result_, result);
    wait_as_required(kind, issued.instruction, result);
    if (finished()) wait_for(last_result_, issued.instruction);
}

// Some instructions hold their warp whatever comes next.
void Warp::wait_as_required(const Instruction& issued, std::int32_t id, const Result& result) {
    switch (issued.action) {
    case Action::atomic:
        wait_for(result, id);
        break;
    case Action::fence:
        for (const PendingWrite& write : scoreboard_) wait_for(write.result, id);
        break;
    case Action::async_copy:
        keep_later(last_copy_, result);
        break;
    case Action::async_commit:
        copy_groups_.push_back(last_copy_);
        break;
    case Action::async_wait:
        if (static_cast<std::size_t>(issued.open_groups) < copy_groups_.size())
            wait_for(copy_groups_.rbegin()[issued.open_groups], id);
        break;
    default:
        break;
    }
}

void Warp::leave_barrier(Cycle time) { charge({time, Reason::barrier, trace_.steps[position_ - 1].instruction}); }

Cycle Warp::wait_for_operands() {
    const RegisterSet& needed = instruction().registers;
    Result last;
    auto kept = scoreboard_.begin();
    for (const PendingWrite& write : scoreboard_) {
        if (write.result.arrival.time <= clock_) continue;
        if (needed[write.reg]) {
            keep_later(last, write.result);  // it has arrived when the wait ends, so it is dropped too
        } else {
            *kept++ = write;
        }
    }
    scoreboard_.erase(kept, scoreboard_.end());
    wait_for(last, step().instruction);
    return clock_;
}

void Warp::wait_for(const Result& result, std::int32_t waiting) {
    charge({result.queued_until, result.queued_for, waiting, result.instruction});
    charge({result.arrival.time, result.arrival.reason, waiting, result.instruction});
}

// The only place where the clock moves, which is why the milestones tile the warp's life.
void Warp::charge(Milestone milestone) {
    if (milestone.time <= clock_) return;
    recorder_.charge_warp(task_, clock_, milestone);
    clock_ = milestone.time;
}

}  // namespace timing
