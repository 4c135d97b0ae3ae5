#include "sm.hpp"

#include <algorithm>
#include <utility>

namespace timing {
namespace {

// From a block's arrival to its first instruction's issue, which has to be fetched.
constexpr int start_cycles = 2;

}  // namespace

Sm::Sm(const Context& context, int id, Cycle first_dispatch)
    : replies_(context.memory.replies(id)),
      first_dispatch_(first_dispatch),
      clock_(first_dispatch),
      last_start_(first_dispatch - 1),
      context_(context),
      id_(id),
      blocks_(context.launch.resident_blocks),
      warps_(context.launch.resident_blocks * context.launch.warps_per_block),
      schedulers_(context.machine.schedulers),
      load_store_unit_(context.machine, context.launch, context.memory, context.counters, operations_, id),
      pipeline_(context.machine, context.program, operations_, load_store_unit_) {
    for (Scheduler& scheduler : schedulers_)
        scheduler.candidates.resize((warps_.size() + schedulers_.size() - 1) / schedulers_.size());
}

void Sm::start(Block trace) {
    const Cycle now = last_start_ = can_start_at();
    const Cycle first_issue = now + start_cycles;
    if (running_blocks_++ == 0) busy_until_ = std::max(busy_until_, now);
    const int warps = static_cast<int>(trace.warps.size());
    BlockSlot& block = earliest_slot();
    block = {never, first_issue, warps, warps, {}, context_.recorder.start_block(trace.index, id_, now)};
    next_free_slot_ = earliest_slot().free_at;

    int slot = static_cast<int>(&block - blocks_.data()) * context_.launch.warps_per_block;
    for (WarpTrace& warp : trace.warps) {
        const int task = context_.recorder.start_warp(block.task, warp.index, first_issue);
        warps_[slot].emplace(std::move(warp), context_.program, context_.recorder, task, first_issue);
        offer(slot++);
    }
    next_event_ = std::min(next_event_, first_issue);
    if (warps == 0) end_block(block);
}

void Sm::run_until(Cycle end, bool blocks_wait) {
    for (Cycle now; (now = next_event()) < end && !(blocks_wait && can_start_at() < now); clock_ = now + 1) tick(now);
}

void Sm::tick(Cycle now) {
    load_store_unit_.tick(now);
    next_event_ = pipeline_.tick(now);
    while (!operations_.settled.empty()) {
        const int number = operations_.settled.pop();
        const int slot = operations_[number].slot;
        warps_[slot]->settle(operations_[number]);
        operations_.in_flight.release(number);
        if (candidate(slot).awaits_result) offer(slot);
    }
    const int count = static_cast<int>(schedulers_.size());
    // SMs start from different schedulers. In perfect step they would queue for one slice after another.
    // The turns count from the launch's start, so that its cycles do not depend on how long a primer took.
    for (int turn = 0, index = static_cast<std::uint32_t>(now - first_dispatch_ + id_) % count; turn < count; ++turn, ++index) {
        if (index == count) index = 0;
        const Scheduler& scheduler = schedulers_[index];
        if (scheduler.wake <= now || (scheduler.awaited_inputs & ~pipeline_.full_inputs(index))) schedule(index, now);
    }
    for (const Scheduler& scheduler : schedulers_) next_event_ = std::min(next_event_, scheduler.wake);
    next_event_ = std::max(now + 1, std::min(next_event_, load_store_unit_.next_event(now)));
}

// Issues from the first ready warp in round-robin order, and works out when to look again.
void Sm::schedule(int index, Cycle now) {
    Scheduler& scheduler = schedulers_[index];
    const int count = static_cast<int>(scheduler.candidates.size());
    unsigned full_inputs = pipeline_.full_inputs(index);
    for (int tried = 0, choice = scheduler.first_choice; tried < count; ++tried, ++choice) {
        if (choice == count) choice = 0;
        Candidate& candidate = scheduler.candidates[choice];
        if (candidate.ready > now || (candidate.unit_bit & full_inputs)) continue;
        candidate.ready = never;
        scheduler.first_choice = context_.machine.greedy ? choice : choice + 1;
        issue(index, choice * context_.machine.schedulers + index, now);
        full_inputs = pipeline_.full_inputs(index);
        next_event_ = now + 1;
        break;
    }
    scheduler.wake = never;
    scheduler.awaited_inputs = 0;
    for (const Candidate& candidate : scheduler.candidates) {
        if (candidate.ready <= now + 1 && (candidate.unit_bit & full_inputs)) {
            scheduler.awaited_inputs |= candidate.unit_bit;
        } else {
            scheduler.wake = std::min(scheduler.wake, candidate.ready);
        }
    }
}

void Sm::issue(int scheduler, int slot, Cycle now) {
    Warp& warp = *warps_[slot];
    Operation operation = warp.issue(now);
    operation.slot = slot;
    operation.scheduler = scheduler;
    pipeline_.enter(operations_.in_flight.add(operation));
    ++context_.counters.warp_instructions;
    context_.counters.thread_instructions += operation.step.lanes;
    if (operation.action == Action::fence) load_store_unit_.invalidate();
    if (operation.action != Action::barrier && !warp.has_issued_all()) return offer(slot);

    BlockSlot& block = blocks_[slot / context_.launch.warps_per_block];
    if (warp.has_issued_all()) {
        --block.issuing;
        offer(slot);
    } else {
        block.at_barrier.push_back(slot);
    }
    if (static_cast<int>(block.at_barrier.size()) == block.issuing) release_barrier(block, now + 1);
}

// Tells the warp's scheduler when it can issue again, or ends the warp, if that is known yet.
void Sm::offer(int slot) {
    Warp& warp = *warps_[slot];
    const Cycle ready = warp.wait();
    candidate(slot).awaits_result = ready == never;
    if (ready == never) return;
    if (warp.has_issued_all()) {
        BlockSlot& block = blocks_[slot / context_.launch.warps_per_block];
        block.end = std::max(block.end, ready);
        if (--block.alive == 0) end_block(block);
        return;
    }
    candidate(slot) = {ready, 1u << static_cast<int>(warp.instruction().unit), false};
    Scheduler& scheduler = schedulers_[slot % context_.machine.schedulers];
    scheduler.wake = std::min(scheduler.wake, ready);
}

Sm::Candidate& Sm::candidate(int slot) {
    return schedulers_[slot % context_.machine.schedulers].candidates[slot / context_.machine.schedulers];
}

void Sm::release_barrier(BlockSlot& block, Cycle time) {
    for (const int slot : block.at_barrier) {
        warps_[slot]->leave_barrier(time);
        offer(slot);
    }
    block.at_barrier.clear();
}

void Sm::end_block(BlockSlot& block) {
    context_.recorder.end_block(block.task, block.end);
    block.free_at = block.end;
    next_free_slot_ = std::min(next_free_slot_, block.end);
    --running_blocks_;
    context_.counters.busy_sm_cycles += std::max<Cycle>(block.end - busy_until_, 0);
    busy_until_ = std::max(busy_until_, block.end);
}

Sm::BlockSlot& Sm::earliest_slot() {
    return *std::min_element(blocks_.begin(), blocks_.end(),
                             [](const BlockSlot& a, const BlockSlot& b) { return a.free_at < b.free_at; });
}

}  // namespace timing
