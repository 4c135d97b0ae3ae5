#include "warp.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace timing {
namespace {

constexpr int usual_pending_writes = 8;
// From issue to a free unit.
constexpr int unhindered_cycles = 3;

}  // namespace

Warp::Warp(WarpTrace trace, const Program& program, Recorder& recorder, Cycle start)
    : trace_(std::move(trace)), program_(program), recorder_(recorder), clock_(std::max(start, trace_.progress.clock)) {
    scoreboard_.reserve(usual_pending_writes);
    if (has_issued_all() || trace_.progress.due <= 0) return;
    charge({start + std::llround(trace_.progress.due), recorder_.usual_reason(step().instruction), step().instruction});
}

WarpTrace Warp::suspend(Cycle now) {
    if (!has_issued_all()) {
        const Reason reason = trace_.progress.at_barrier ? Reason::barrier : recorder_.usual_reason(step().instruction);
        charge({now, reason, step().instruction});
    }
    trace_.progress.clock = clock_;
    return std::move(trace_);
}

Operation Warp::issue(Cycle now) {
    const Step& issued = step();
    const Instruction& kind = instruction();
    charge({now, kind.unit == Unit::memory ? Reason::busy_memory_unit : Reason::busy_unit, issued.instruction});
    charge({now + 1, Reason::work, issued.instruction});

    Progress& progress = trace_.progress;
    const Result unsettled{progress.position, issued.instruction, {never}};
    for (const unsigned reg : kind.destinations) scoreboard_.push_back({reg, unsettled});
    if (kind.action == Action::atomic) atomic_ = unsettled;
    if (kind.action == Action::async_copy) copies_.push_back(unsettled);
    if (kind.action == Action::async_commit) commits_.push_back(progress.position);
    holding_ = kind.action;
    ++unsettled_;

    const Operation operation{issued, trace_.accesses.data() + progress.access_position, progress.position, 0, 0,
                              kind.unit, kind.action};
    trace_.advance();
    return operation;
}

void Warp::settle(const Operation& operation) {
    const Result result{operation.position, operation.step.instruction, operation.result,
                        operation.started - unhindered_cycles,
                        operation.unit == Unit::memory ? Reason::busy_memory_unit : Reason::busy_unit};
    for (PendingWrite& write : scoreboard_)
        if (write.result.position == result.position) write.result = result;
    if (operation.action == Action::atomic) atomic_ = result;
    if (operation.action == Action::async_copy) {
        const auto is_earlier = [](const Result& a, const Result& b) { return a.position < b.position; };
        *std::lower_bound(copies_.begin(), copies_.end(), result, is_earlier) = result;
    }
    if (result.arrival.time > last_result_.arrival.time) last_result_ = result;
    --unsettled_;
}

void Warp::leave_barrier(Cycle time) { charge({time, Reason::barrier, last_issued()}); }

Cycle Warp::wait() {
    if (has_issued_all()) return unsettled_ == 0 && wait_for(last_result_, last_issued()) ? clock_ : never;
    if (!wait_as_last_instruction_requires()) return never;
    holding_ = Action::compute;

    const RegisterSet& needed = instruction().registers;
    Result last;
    auto kept = scoreboard_.begin();
    for (const PendingWrite& write : scoreboard_) {
        if (write.result.arrival.time <= clock_) continue;
        if (needed[write.reg] && write.result.arrival.time > last.arrival.time) last = write.result;
        *kept++ = write;
    }
    scoreboard_.erase(kept, scoreboard_.end());
    return wait_for(last, step().instruction) ? clock_ : never;
}

// Some instructions hold their warp whatever comes next.
bool Warp::wait_as_last_instruction_requires() {
    if (holding_ != Action::atomic && holding_ != Action::fence && holding_ != Action::async_wait) return true;
    const std::int32_t id = last_issued();
    if (holding_ == Action::atomic) return wait_for(atomic_, id);
    if (holding_ == Action::fence)
        return std::all_of(scoreboard_.begin(), scoreboard_.end(),
                           [&](const PendingWrite& write) { return wait_for(write.result, id); });

    const std::size_t open_groups = program_.instructions[id].open_groups;
    if (open_groups >= commits_.size()) return true;
    const std::uint32_t end = commits_.rbegin()[open_groups];
    auto copy = copies_.begin();
    while (copy != copies_.end() && copy->position < end && wait_for(*copy, id)) ++copy;
    copies_.erase(copies_.begin(), copy);
    return copies_.empty() || copies_.front().position > end;
}

// Returns false, having done nothing, if the result is unsettled.
bool Warp::wait_for(const Result& result, std::int32_t waiting) {
    if (result.arrival.time == never) return false;
    charge({result.queued_until, result.queued_for, waiting, result.instruction});
    charge({result.arrival.time, result.arrival.reason, waiting, result.instruction});
    return true;
}

// The only place where the clock moves, which is why the milestones tile the warp's life.
void Warp::charge(Milestone milestone) {
    if (milestone.time <= clock_) return;
    recorder_.charge_warp(trace_.progress.task, clock_, milestone);
    clock_ = milestone.time;
}

}  // namespace timing
