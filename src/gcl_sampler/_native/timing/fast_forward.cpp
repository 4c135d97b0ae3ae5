#include "fast_forward.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace timing {
namespace {

// All warps advance by one slice of time in turn, which sets the order in which the caches see them.
constexpr double slice_gaps = 3;
constexpr Cycle shortest_slice = 32;
// A skip ends when more of a slice's instructions than this had no measured pace.
constexpr double most_unknown_share = 0.25;
// Fewer blocks get more of the memory system each, so their pace must be measured again.
constexpr double least_share_of_blocks = 0.6;
// A warp resumes within this time, because a long wait that was only predicted would be measured as a real one.
constexpr double longest_sleep = 500;
// The slack is at most two typical gaps and this much, which allows for a block's last stores.
constexpr double longest_slack = 400;

}  // namespace

FastForward::FastForward(const Context& context, Sms& sms, Dealer& dealer, Cycle now)
    : context_(context), dealer_(dealer), pace_(*context.pace), now_(now) {
    for (const auto& sm : sms) hosts_.push_back({*sm, {}});
    suspend();
}

void FastForward::suspend() {
    for (Host& host : hosts_) {
        for (std::optional<Block>& block : host.sm.suspend(now_)) {
            Slot& slot = host.slots.emplace_back(Slot{std::move(block)});
            if (!slot.block) continue;
            for (const WarpTrace& warp : slot.block->warps) slot.unfinished += !warp.is_finished();
            host.unfinished += slot.unfinished;
            ++blocks_;
        }
        warps_at_start_ += host.unfinished;
    }
    const auto for_each_unfinished = [&](auto visit) {
        for (Host& host : hosts_)
            for (Slot& slot : host.slots)
                for (std::size_t place = 0; slot.block && place < slot.block->warps.size(); ++place)
                    if (WarpTrace& warp = slot.block->warps[place]; !warp.is_finished())
                        visit(warp.progress, warp.next().instruction, load(host));
    };
    for (Host& host : hosts_)
        for (Slot& slot : host.slots)
            if (slot.block) suspend_waits(slot);

    // A gap that is under way counts as half of one, as does one that was under way when measuring began.
    for_each_unfinished([&](const Progress& progress, std::int32_t instruction, int load) {
        if (!progress.at_barrier) pace_.add_gap(instruction, load, progress.waited, progress.gap_left / 2);
    });
    pace_.fit();
    for_each_unfinished([&](Progress& progress, std::int32_t instruction, int load) {
        const double left = pace_.gap(instruction, load) - progress.waited;
        progress.due = std::exchange(progress.at_barrier, false) ? -progress.waited : std::max(0.0, left);
    });
}

// A wait for other warps that is under way counts as half of one.
void FastForward::suspend_waits(Slot& slot) {
    for (WarpTrace& warp : slot.block->warps) {
        Progress& progress = warp.progress;
        if (!progress.at_barrier && !warp.is_finished()) continue;
        const std::int32_t meeting = warp.is_finished() ? Pace::block_end : warp.next().instruction;
        pace_.add_wait(meeting, progress.waited, progress.wait_left / 2);
        progress.due = -progress.waited;
    }
    if (slot.unfinished > 0) return;
    end_warps(slot);
    slot.block->end = std::max(0.0, slot.block->end);
}

Skip FastForward::run(Cycle most_cycles, std::int64_t most_instructions) {
    const Cycle slice = std::max(shortest_slice, static_cast<Cycle>(slice_gaps * pace_.mean_gap()));
    const std::int64_t& issued = context_.counters.warp_instructions;
    const std::int64_t last_issued = issued + most_instructions;
    const double fewest_blocks = 2 * blocks_ > static_cast<int>(hosts_.size()) ? least_share_of_blocks * blocks_ : 0;

    const Counters before = context_.counters;
    Cycle time = 0;
    for (bool known = true; known && time < most_cycles && issued < last_issued && blocks_ > fewest_blocks;) {
        const std::int64_t issued_before = issued;
        unknown_ = 0;
        time += slice;
        for (Host& host : hosts_) {
            for (Slot& slot : host.slots) advance(host, slot, time);
            double busy_until = 0;
            for (const Slot& slot : host.slots) busy_until = std::max(busy_until, slot.block ? time : slot.since);
            context_.counters.busy_sm_cycles += std::max<Cycle>(0, std::llround(busy_until) - (time - slice));
            skip_.warp_cycles += 1.0 * host.unfinished * slice;
        }
        known = unknown_ <= most_unknown_share * (issued - issued_before);
    }
    if (blocks_ == 0) {
        time = 0;
        for (const Host& host : hosts_)
            for (const Slot& slot : host.slots) time = std::max<Cycle>(time, std::llround(slot.since));
    }
    resume(time);
    skip_.work = context_.counters - before;
    skip_.work.cycles = time;
    return skip_;
}

void FastForward::resume(Cycle end) {
    for (Host& host : hosts_) {
        std::vector<std::optional<Block>> blocks;
        for (Slot& slot : host.slots) {
            if (slot.block) {
                slot.block->end = slot.unfinished > 0 ? 0 : std::clamp(slot.block->end - end, 0.0, longest_sleep);
                for (WarpTrace& warp : slot.block->warps) {
                    Progress& progress = warp.progress;
                    progress.due = std::clamp(progress.due - end, 0.0, longest_sleep);
                    progress.at_barrier = false;
                }
            }
            blocks.push_back(std::move(slot.block));
        }
        host.sm.resume(std::move(blocks), now_);
    }
}

void FastForward::advance(Host& host, Slot& slot, double until) {
    while (slot.block || dealer_.has_blocks()) {
        if (!slot.block) start_block(host, slot);
        if (slot.unfinished > 0) {
            for (WarpTrace& warp : slot.block->warps) run_warp(host, slot, warp, until);
            if (slot.unfinished == 0) end_warps(slot);
        }
        if (slot.unfinished > 0) {
            if (slot.at_barrier < slot.unfinished) return;
            release_barrier(host, slot);
        } else {
            if (slot.block->end >= until) return;
            context_.recorder.end_skipped_block(*slot.block, now_);
            slot.since = slot.block->end;
            slot.block.reset();
            --blocks_;
        }
    }
}

void FastForward::start_block(Host& host, Slot& slot) {
    slot.block = dealer_.deal();
    slot.block->end = slot.since;
    slot.unfinished = static_cast<int>(slot.block->warps.size());
    host.unfinished += slot.unfinished;
    ++blocks_;
    for (WarpTrace& warp : slot.block->warps)
        warp.progress.due = slot.since + pace_.gap(warp.next().instruction, load(host));
}

void FastForward::run_warp(Host& host, Slot& slot, WarpTrace& warp, double until) {
    Progress& progress = warp.progress;
    while (progress.due < until && !progress.at_barrier && !warp.is_finished()) {
        const bool is_last = progress.position + 1 == warp.steps.size();
        if (context_.program.instructions[warp.next().instruction].action == Action::barrier && !is_last) {
            progress.at_barrier = true;
            ++slot.at_barrier;
            slot.arrivals += progress.due;
        } else {
            execute(host, slot, warp);
        }
    }
}

// Runs the warp's next instruction at the time that it is due.
void FastForward::execute(Host& host, Slot& slot, WarpTrace& warp) {
    Progress& progress = warp.progress;
    const Step& step = warp.next();
    const int level = load(host);
    if (static_cast<std::size_t>(step.instruction) >= executions_.size()) executions_.resize(step.instruction + 1);
    ++executions_[step.instruction][level];
    unknown_ += !pace_.knows(step.instruction, level, warps_at_start_);
    ++context_.counters.warp_instructions;
    context_.counters.thread_instructions += step.lanes;

    const Action action = context_.program.instructions[step.instruction].action;
    if (action == Action::fence || (step.transactions > 0 && step.space != Space::shared)) {
        const auto first_warp = (&slot - host.slots.data()) * context_.launch.warps_per_block;
        const auto warp_slot = first_warp + (&warp - slot.block->warps.data());
        host.sm.load_store_unit().touch(step, action, warp.accesses.data() + progress.access_position, warp_slot);
    }
    warp.advance();
    if (warp.is_finished()) {
        --slot.unfinished;
        --host.unfinished;
    } else {
        progress.due += pace_.gap(warp.next().instruction, level);
    }
}

void FastForward::release_barrier(Host& host, Slot& slot) {
    double last = 0;
    std::int32_t barrier = 0;
    for (const WarpTrace& warp : slot.block->warps) {
        last = std::max(last, warp.progress.due);
        if (warp.progress.at_barrier) barrier = warp.next().instruction;
    }
    const double release = last + slack(barrier, last - slot.arrivals / slot.at_barrier);
    for (WarpTrace& warp : slot.block->warps) {
        if (!std::exchange(warp.progress.at_barrier, false)) continue;
        warp.progress.due = release;
        execute(host, slot, warp);
    }
    slot.at_barrier = 0;
    slot.arrivals = 0;
}

void FastForward::end_warps(Slot& slot) {
    double last = std::numeric_limits<double>::lowest(), sum = 0;
    for (const WarpTrace& warp : slot.block->warps) {
        last = std::max(last, warp.progress.due);
        sum += warp.progress.due;
    }
    slot.block->end = last + slack(Pace::block_end, last - sum / std::max<std::size_t>(1, slot.block->warps.size()));
}

// Mean gaps have no chance in them, so here warps wait for each other only if their work differs. The slack
// is the rest of the wait that was measured.
double FastForward::slack(std::int32_t meeting, double mean_wait) {
    Imbalance& imbalance = imbalances_[meeting];
    imbalance.cycles += mean_wait;
    ++imbalance.meetings;
    const double rest = pace_.wait(meeting) - imbalance.cycles / imbalance.meetings;
    return std::clamp(rest, 0.0, longest_slack + 2 * pace_.typical_gap());
}

double FastForward::price() const {
    double cycles = 0;
    for (std::size_t instruction = 0; instruction < executions_.size(); ++instruction)
        for (int load = 1; load < load_levels; ++load)
            cycles += executions_[instruction][load] * pace_.gap(instruction, load);
    return cycles;
}

void FastForward::add_executions(std::vector<std::int64_t>& by_instruction) const {
    by_instruction.resize(std::max(by_instruction.size(), executions_.size()));
    for (std::size_t instruction = 0; instruction < executions_.size(); ++instruction)
        for (const std::int64_t count : executions_[instruction]) by_instruction[instruction] += count;
}

}  // namespace timing
