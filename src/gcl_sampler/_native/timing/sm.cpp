#include "sm.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace timing {
namespace {

// From a block's arrival to its first instruction's issue, which has to be fetched.
constexpr int start_cycles = 2;
constexpr int no_choice = -1;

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
      waiting_since_(warps_.size()),
      schedulers_(context.machine.schedulers),
      load_store_unit_(context.machine, context.launch, context.memory, context.counters, operations_, id),
      pipeline_(context.machine, context.program, operations_, load_store_unit_) {
    for (Scheduler& scheduler : schedulers_)
        scheduler.candidates.resize((warps_.size() + schedulers_.size() - 1) / schedulers_.size());
}

void Sm::start(Block block) {
    const Cycle now = last_start_ = can_start_at();
    place(std::move(block), earliest_slot(), now, now + start_cycles);
}

void Sm::place(Block block, BlockSlot& slot, Cycle now, Cycle first_issue) {
    if (running_blocks_++ == 0) busy_until_ = std::max(busy_until_, now);
    if (block.task == no_task) block.task = context_.recorder.start_block(block, id_, now);
    std::vector<WarpTrace> traces = std::exchange(block.warps, {});
    const int warps = static_cast<int>(traces.size());
    const int issuing =
        std::count_if(traces.begin(), traces.end(), [](const auto& warp) { return !warp.is_finished(); });
    slot = {never, first_issue + std::llround(block.end), issuing, warps, {}, std::move(block), warps};
    next_free_slot_ = earliest_slot().free_at;
    unfinished_warps_ += issuing;

    for (int place = 0, warp = first_warp(slot); place < warps; ++place, ++warp) {
        Progress& progress = traces[place].progress;
        if (progress.task == no_task)
            progress.task = context_.recorder.start_warp(slot.block.task, traces[place].index, first_issue);
        warps_[warp].emplace(std::move(traces[place]), context_.program, context_.recorder, first_issue);
        waiting_since_[warp] = now;
        offer(warp);
    }
    next_event_ = std::min(next_event_, first_issue);
    if (warps == 0) end_block(slot);
}

std::vector<std::optional<Block>> Sm::suspend(Cycle now) {
    operations_.orphan();
    for (Scheduler& scheduler : schedulers_)
        std::fill(scheduler.candidates.begin(), scheduler.candidates.end(), Candidate{});
    if (running_blocks_ > 0) context_.counters.busy_sm_cycles += std::max<Cycle>(now - busy_until_, 0);
    busy_until_ = std::max(busy_until_, now);
    running_blocks_ = unfinished_warps_ = 0;

    std::vector<std::optional<Block>> blocks(blocks_.size());
    for (BlockSlot& slot : blocks_) {
        if (slot.free_at != never) continue;
        slot.free_at = now;
        for (const int warp : slot.at_barrier) {
            WarpTrace& trace = warps_[warp]->trace();
            trace.progress.at_barrier = true;
            --trace.progress.position;
            --context_.counters.warp_instructions;
            context_.counters.thread_instructions -= trace.next().lanes;
        }
        Block& block = blocks[&slot - blocks_.data()].emplace(std::move(slot.block));
        for (int warp = first_warp(slot); warp < first_warp(slot) + slot.warps; ++warp)
            block.warps.emplace_back(warps_[warp]->suspend(now)).progress.waited = take_wait(warp, now);
    }
    return blocks;
}

void Sm::resume(std::vector<std::optional<Block>> blocks, Cycle now) {
    for (std::size_t slot = 0; slot < blocks.size(); ++slot)
        if (blocks[slot]) place(std::move(*blocks[slot]), blocks_[slot], now, now);
    next_free_slot_ = earliest_slot().free_at;
}

void Sm::restart_measuring(Cycle now) {
    std::fill(waiting_since_.begin(), waiting_since_.end(), now);
    for (const BlockSlot& slot : blocks_) {
        if (slot.free_at != never) continue;
        for (int warp = first_warp(slot); warp < first_warp(slot) + slot.warps; ++warp) {
            const bool at_barrier = std::count(slot.at_barrier.begin(), slot.at_barrier.end(), warp) > 0;
            const bool waits = at_barrier || warps_[warp]->has_issued_all();
            Progress& progress = warps_[warp]->trace().progress;
            progress.gap_left = waits ? 1 : 0.5;
            progress.wait_left = waits ? 0.5 : 1;
        }
    }
}

void Sm::add_to(Snapshot& snapshot, Cycle now) {
    for (const int number : operations_.in_flight.numbers()) {
        const Operation& operation = operations_[number];
        if (operation.action != Action::store) snapshot.in_flight += operation.step.lanes;
        snapshot.unanswered += operation.unanswered;
        snapshot.unanswered_cycles += operation.unanswered * (now - operation.started);
    }
    for (const BlockSlot& slot : blocks_) {
        if (slot.free_at != never) continue;
        std::uint32_t* positions = snapshot.add_block(slot.block.turn, id_, context_.launch.warps_per_block);
        for (int warp = first_warp(slot); warp < first_warp(slot) + slot.warps; ++warp)
            positions[warps_[warp]->trace().index] = warps_[warp]->trace().progress.position;
        for (const int warp : slot.at_barrier) --positions[warps_[warp]->trace().index];
    }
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
        const bool orphaned = operations_[number].orphaned;
        if (!orphaned) warps_[slot]->settle(operations_[number]);
        operations_.in_flight.release(number);
        if (!orphaned && candidate(slot).awaits_result) offer(slot);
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

// The first ready warp in round-robin order. A greedy scheduler takes its last warp, or else the oldest.
int Sm::choose(int index, Cycle now, unsigned full_inputs) const {
    const Scheduler& scheduler = schedulers_[index];
    const int count = static_cast<int>(scheduler.candidates.size());
    const auto seniority = [&](int choice) {
        const int slot = choice * context_.machine.schedulers + index;
        return std::pair(blocks_[slot / context_.launch.warps_per_block].block.turn, slot);
    };
    int oldest = no_choice;
    for (int tried = 0, choice = scheduler.first_choice; tried < count; ++tried, ++choice) {
        if (choice == count) choice = 0;
        const Candidate& candidate = scheduler.candidates[choice];
        if (candidate.ready > now || (candidate.unit_bit & full_inputs)) continue;
        if (!context_.machine.greedy || tried == 0) return choice;
        if (oldest == no_choice || seniority(choice) < seniority(oldest)) oldest = choice;
    }
    return oldest;
}

// Issues from one warp, and works out when to look again.
void Sm::schedule(int index, Cycle now) {
    Scheduler& scheduler = schedulers_[index];
    unsigned full_inputs = pipeline_.full_inputs(index);
    if (const int choice = choose(index, now, full_inputs); choice != no_choice) {
        scheduler.candidates[choice].ready = never;
        scheduler.first_choice = context_.machine.greedy ? choice : choice + 1;
        issue(index, choice * context_.machine.schedulers + index, now);
        full_inputs = pipeline_.full_inputs(index);
        next_event_ = now + 1;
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
    if (context_.pace) {
        const int load = load_of(unfinished_warps_, context_.machine);
        const double part = std::exchange(warp.trace().progress.gap_left, 1);
        context_.pace->add_gap(operation.step.instruction, load, take_wait(slot, now), part);
    }
    if (operation.action == Action::fence) load_store_unit_.invalidate();
    if (operation.action != Action::barrier && !warp.has_issued_all()) return offer(slot);

    BlockSlot& block = blocks_[slot / context_.launch.warps_per_block];
    if (warp.has_issued_all()) {
        --block.issuing;
        --unfinished_warps_;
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
        const WarpTrace& trace = warps_[slot]->trace();
        measure_meeting(slot, trace.steps[trace.progress.position - 1].instruction, time);
        warps_[slot]->leave_barrier(time);
        offer(slot);
    }
    block.at_barrier.clear();
}

void Sm::measure_meeting(int slot, std::int32_t meeting, Cycle time) {
    if (!context_.pace) return;
    context_.pace->add_wait(meeting, take_wait(slot, time), std::exchange(warps_[slot]->trace().progress.wait_left, 1));
}

void Sm::end_block(BlockSlot& block) {
    for (int warp = first_warp(block); warp < first_warp(block) + block.warps; ++warp)
        measure_meeting(warp, Pace::block_end, block.end);
    context_.recorder.end_block(block.block.task, block.end);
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
