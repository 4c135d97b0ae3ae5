#include "recorder.hpp"

#include <algorithm>

namespace timing {
namespace {

constexpr int launch_task = 0;

}  // namespace

Recorder::Recorder(const Launch& launch, Detail detail, Cycle origin, Cycle first_dispatch)
    : timeline(detail.bins), detail_(detail), origin_(origin), first_dispatch_(first_dispatch) {
    if (detail.warps > 0) {
        blocks_left_to_record_ = std::max(1, detail.warps / launch.warps_per_block);
        // From the first block to nearly the last, so that every wave shows.
        block_stride_ = std::max<std::int64_t>(
            1, (launch.blocks - 1) / std::max<std::int64_t>(1, blocks_left_to_record_ - 1));
    }
    tasks.push_back({TaskKind::launch, no_task, 0, -1, 0, {}});
    if (first_dispatch > origin) mark(launch_task, {first_dispatch, Reason::launch_latency});
}

int Recorder::start_block(const Block& block, int sm, Cycle time) {
    slot_wait_cycles += time - first_dispatch_;
    if (blocks_left_to_record_ == 0 || block.turn < next_recorded_turn_) return no_task;
    next_recorded_turn_ += block_stride_;
    --blocks_left_to_record_;
    const int task = static_cast<int>(tasks.size());
    tasks.push_back({TaskKind::block, launch_task, block.index, sm, first_dispatch_ - origin_, {}});
    if (time > first_dispatch_) mark(task, {time, Reason::no_free_slot});
    return task;
}

int Recorder::start_warp(int block_task, int index, Cycle time) {
    if (block_task == no_task) return no_task;
    tasks.push_back({TaskKind::warp, block_task, index, tasks[block_task].sm, time - origin_, {}});
    return static_cast<int>(tasks.size()) - 1;
}

void Recorder::charge_warp(int task, Cycle from, Milestone milestone) {
    const int reason = static_cast<int>(milestone.reason);
    if (static_cast<std::size_t>(milestone.instruction) >= totals.size()) totals.resize(milestone.instruction + 1);
    totals[milestone.instruction][reason] += milestone.time - from;

    if (!timeline.empty()) {
        const Cycle start = from - origin_, end = milestone.time - origin_;
        cover(end);
        for (Cycle bin = start / bin_cycles; bin * bin_cycles < end; ++bin)
            timeline[bin][reason] += std::min(end, (bin + 1) * bin_cycles) - std::max(start, bin * bin_cycles);
    }
    if (task == no_task) return;
    std::vector<Milestone>& kept = tasks[task].milestones;
    if (static_cast<int>(kept.size()) >= detail_.milestones_per_warp) {
        kept.pop_back();  // the last one stretches over the rest of the warp's life
        milestone = {milestone.time, Reason::not_recorded};
    }
    mark(task, milestone);
}

void Recorder::end_skipped_block(const Block& block, Cycle time) {
    for (const WarpTrace& warp : block.warps) time = std::max(time, warp.progress.clock);
    end_block(block.task, time);
}

Reason Recorder::usual_reason(std::int32_t instruction) const {
    if (static_cast<std::size_t>(instruction) >= totals.size()) return Reason::operand;
    const ReasonCycles& cycles = totals[instruction];
    return static_cast<Reason>(std::max_element(cycles.begin() + static_cast<int>(Reason::operand), cycles.end()) -
                               cycles.begin());
}

void Recorder::end_launch(Cycle time) {
    mark(launch_task, {time, Reason::subtask});
    // A warp may have been fast-forwarded from its start to its end.
    for (Task& task : tasks)
        if (task.milestones.empty()) task.milestones.push_back({task.start, Reason::not_recorded});
    if (timeline.empty()) return;
    cover(time - origin_);
    timeline.resize((time - origin_ + bin_cycles - 1) / bin_cycles);
}

void Recorder::mark(int task, Milestone milestone) {
    if (task == no_task) return;
    milestone.time -= origin_;
    tasks[task].milestones.push_back(milestone);
}

// The launch's length is unknown until it ends, so bins merge in pairs whenever they run out.
void Recorder::cover(Cycle end) {
    while (end > bin_cycles * detail_.bins) {
        std::vector<ReasonCycles> merged(timeline.size());
        for (std::size_t bin = 0; bin < timeline.size(); ++bin)
            for (int reason = 0; reason < reason_count; ++reason) merged[bin / 2][reason] += timeline[bin][reason];
        timeline.swap(merged);
        bin_cycles *= 2;
    }
}

}  // namespace timing
