#include "sm.hpp"

#include <algorithm>
#include <utility>

namespace timing {
namespace {

constexpr int issue_to_unit_cycles = 2;

}  // namespace

Sm::Sm(const Context& context, int id)
    : context_(context),
      id_(id),
      blocks_(context.launch.resident_blocks),
      warps_(context.launch.resident_blocks * context.launch.warps_per_block),
      schedulers_(context.machine.schedulers),
      load_store_unit_(context.machine, context.launch, context.memory, context.counters) {
    for (Scheduler& scheduler : schedulers_) {
        scheduler.candidates.resize((warps_.size() + schedulers_.size() - 1) / schedulers_.size());
        scheduler.collectors.resize(context.machine.collectors);
    }
}

void Sm::start(Block trace, Cycle now) {
    if (running_blocks_++ == 0) busy_until_ = std::max(busy_until_, now);
    BlockSlot& block = earliest_slot();
    block = {never, now + 1, static_cast<int>(trace.warps.size()), {},
             context_.recorder.start_block(trace.index, id_, now)};
    next_free_slot_ = earliest_slot().free_at;

    int slot = static_cast<int>(&block - blocks_.data()) * context_.launch.warps_per_block;
    for (WarpTrace& warp : trace.warps) {
        const int task = context_.recorder.start_warp(block.task, warp.index, now);
        warps_[slot].emplace(std::move(warp), context_.program, context_.recorder, task, now);
        offer(slot++);
    }
    if (block.running == 0) end_block(block);
}

void Sm::run_until(Cycle horizon) {
    const int count = static_cast<int>(schedulers_.size());
    while (next_issue_ < horizon) {
        const Cycle now = next_issue_;
        for (int i = 0; i < count; ++i)
            if (schedulers_[i].wake <= now) schedule(i, now);
        next_issue_ = never;
        for (const Scheduler& scheduler : schedulers_) next_issue_ = std::min(next_issue_, scheduler.wake);
    }
}

Cycle Sm::Scheduler::can_issue_at(const Candidate& candidate) const {
    return std::max(candidate.ready, pipelines[static_cast<int>(candidate.unit)].input);
}

// Issues from the first ready warp in round-robin order, then sleeps until another can be.
void Sm::schedule(int index, Cycle now) {
    Scheduler& scheduler = schedulers_[index];
    const int count = static_cast<int>(scheduler.candidates.size());
    for (int tried = 0, choice = scheduler.first_choice; tried < count; ++tried, ++choice) {
        if (choice == count) choice = 0;
        if (scheduler.can_issue_at(scheduler.candidates[choice]) > now) continue;
        scheduler.candidates[choice].ready = never;
        scheduler.first_choice = context_.machine.greedy ? choice : choice + 1;
        issue(scheduler, choice * context_.machine.schedulers + index, now);
        break;
    }
    Cycle wake = never;
    for (const Candidate& candidate : scheduler.candidates) wake = std::min(wake, scheduler.can_issue_at(candidate));
    scheduler.wake = std::max(wake, now + 1);
}

void Sm::issue(Scheduler& scheduler, int slot, Cycle now) {
    Warp& warp = *warps_[slot];
    const Action action = warp.instruction().action;
    ++context_.counters.warp_instructions;
    context_.counters.thread_instructions += warp.step().lanes;
    warp.issue(now, execute(scheduler, slot, now));
    if (action == Action::fence) load_store_unit_.invalidate();
    if (action != Action::barrier && !warp.finished()) return offer(slot);

    BlockSlot& block = blocks_[slot / context_.launch.warps_per_block];
    if (warp.finished()) {
        block.end = std::max(block.end, warp.clock());
        if (--block.running == 0) return end_block(block);
    } else {
        block.at_barrier.push_back(slot);
    }
    if (static_cast<int>(block.at_barrier.size()) == block.running) release_barrier(block, now + 1);
}

Result Sm::execute(Scheduler& scheduler, int slot, Cycle now) {
    const Warp& warp = *warps_[slot];
    const Instruction& instruction = warp.instruction();
    const bool memory = instruction.unit == Unit::memory;
    Pipeline& pipeline = scheduler.pipelines[static_cast<int>(instruction.unit)];
    Cycle& collector = *std::min_element(scheduler.collectors.begin(), scheduler.collectors.end());

    pipeline.input = std::max(now + 1, collector);
    collector = std::max(pipeline.input, pipeline.latch);
    const Cycle start = std::max(collector + 1, memory ? load_store_unit_.free_at() : pipeline.unit);
    pipeline.latch = start;
    pipeline.unit = start + instruction.interval;

    Result result{{start + instruction.latency + context_.machine.result_delay, Reason::operand},
                  start - issue_to_unit_cycles,
                  memory ? Reason::busy_memory_unit : Reason::busy_unit,
                  warp.step().instruction};
    if (memory) {
        const int gpu_slot = id_ * context_.machine.warps_per_sm + slot;
        result.arrival = load_store_unit_.execute(instruction.action, warp.step(), warp.accesses(), gpu_slot, start);
    }
    return result;
}

// Tells the warp's scheduler when its next instruction has its operands.
void Sm::offer(int slot) {
    Warp& warp = *warps_[slot];
    Scheduler& scheduler = schedulers_[slot % context_.machine.schedulers];
    const Cycle ready = warp.wait_for_operands();
    scheduler.candidates[slot / context_.machine.schedulers] = {ready, warp.instruction().unit};
    scheduler.wake = std::min(scheduler.wake, ready);
    next_issue_ = std::min(next_issue_, ready);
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
