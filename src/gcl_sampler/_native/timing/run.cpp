#include "run.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace timing {
namespace {

// The detailed cycles are meant for this many stretches, but a stretch has limits of its own.
constexpr double usual_stretches = 6;
constexpr double shortest_stretch = 1600;
constexpr double longest_planned_stretch = 50'000;
// The first part of a stretch lets queues fill, and is not measured.
constexpr double settling_share = 0.3;
// A measurement is split into parts, whose rates show its error, and lasts this many typical gaps.
constexpr int parts = 4;
constexpr double measured_gaps = 2.5;
// No skip passes more of the launch's instructions than this.
constexpr double largest_skipped_share = 0.3;

double instructions(const Counters& work) { return work.warp_instructions; }
double dram_sectors(const Counters& work) { return work.dram_reads + work.dram_writes; }

// The standard error of an amount's mean rate, from the counters at even steps of time.
double relative_error(const std::vector<Counters>& steps, double (*amount)(const Counters&)) {
    const std::size_t part_steps = (steps.size() - 1) / parts;
    double sum = 0, squares = 0;
    for (std::size_t end = steps.size() - 1, part = 0; part < parts; ++part, end -= part_steps) {
        const Counters work = steps[end] - steps[end - part_steps];
        const double rate = amount(work) / std::max<Cycle>(1, work.cycles);
        sum += rate;
        squares += rate * rate;
    }
    return sum > 0 ? std::sqrt(std::max(0.0, parts * squares / (sum * sum) - 1) / (parts - 1)) : 1;
}

}  // namespace

Run::Run(const Context& context, Dealer& dealer, const Manner& manner, Cycle first_dispatch)
    : context_(context),
      dealer_(dealer),
      manner_(manner),
      course_(context.machine, manner.keeps_course),
      first_dispatch_(first_dispatch),
      now_(first_dispatch) {
    for (int id = 0; id < std::clamp<std::int64_t>(context.launch.blocks, 1, context.machine.sm_count); ++id)
        sms_.push_back(std::make_unique<Sm>(context_, id, first_dispatch));
}

History Run::to_end() {
    if (!context_.pace) simulate_until(never);
    for (double planned = shortest_stretch; has_work();) {
        const Cycle start = now_;
        settle(std::llround(settling_share * planned));
        const Stretch measured = measure(std::llround((1 - settling_share) * planned));
        if (!has_work()) break;
        const double cycles = foreseen_cycles(), share = manner_.detailed_share(cycles);
        const Cycle stretch = now_ - start;
        if (share < 1) skip(measured, std::llround(stretch * (1 / share - 1)));
        // A skip that ends at once may have met code that every stretch so far was too short to reach.
        const bool is_stuck = share < 0.5 && history_.skips.back().work.cycles < stretch;
        planned = std::clamp(is_stuck ? 2 * planned : share * cycles / usual_stretches, shortest_stretch,
                             longest_planned_stretch);
    }
    if (last_skip_) {
        context_.pace->fit();
        reprice_last_skip();
    }
    history_.course = std::move(course_.snapshots);
    return std::move(history_);
}

Cycle Run::last_end() const {
    Cycle end = first_dispatch_;
    for (const auto& sm : sms_) end = std::max(end, sm->last_end());
    return end;
}

bool Run::has_blocks() {
    return dealer_.has_blocks() ||
           std::any_of(sms_.begin(), sms_.end(), [](const auto& sm) { return sm->has_blocks(); });
}

bool Run::has_work() {
    return dealer_.has_blocks() ||
           std::any_of(sms_.begin(), sms_.end(), [](const auto& sm) { return sm->is_running(); });
}

double Run::foreseen_cycles() const {
    return 1.0 * elapsed() * manner_.warp_instructions / std::max<std::int64_t>(1, context_.counters.warp_instructions);
}

Counters Run::counted() const {
    Counters counters = context_.counters;
    counters.cycles = elapsed();
    return counters;
}

// Goes on past `limit` if only orphaned operations are left.
void Run::simulate_until(Cycle limit) {
    while (has_work() && (now_ < limit || !has_blocks())) {
        if (course_.is_due(elapsed()) && has_blocks()) {
            Snapshot& snapshot = course_.take(elapsed(), dealer_.dealt(), context_.counters, context_.memory);
            for (const auto& sm : sms_) sm->add_to(snapshot, now_);
        }
        const Cycle end = now_ + quantum_cycles(context_.machine);
        context_.memory.begin_quantum(now_);
        run_sms_until(end);
        context_.memory.end_quantum();
        Cycle next = context_.memory.next_event();
        for (const auto& sm : sms_)
            next = std::min({next, sm->next_event(), dealer_.has_blocks() ? sm->can_start_at() : never});
        if (next == never && has_work())
            throw std::logic_error("the timing model has work left that nothing will wake");
        now_ = next == never ? end : std::max(next, end);
    }
}

// The next block goes to the SM that has room first.
void Run::run_sms_until(Cycle end) {
    for (const auto& sm : sms_) sm->run_until(end, dealer_.has_blocks());
    while (dealer_.has_blocks()) {
        Sm& first = **std::min_element(sms_.begin(), sms_.end(), [](const auto& a, const auto& b) {
            return a->can_start_at() < b->can_start_at();
        });
        if (first.can_start_at() >= end) return;
        first.start(dealer_.deal());
        first.run_until(end, true);
    }
    for (const auto& sm : sms_) sm->run_until(end, false);
}

// What the launch's first cycles show is kept, because its first instructions may not run again for long.
void Run::settle(Cycle cycles) {
    Pace before = *context_.pace;
    simulate_until(now_ + cycles);
    if (last_skip_) {
        *context_.pace = std::move(before);
        for (const auto& sm : sms_) sm->restart_measuring(now_);
    }
    context_.pace->age();
}

// Simulates until the pace is steady, and for long enough to have seen whole gaps.
Stretch Run::measure(Cycle least_cycles) {
    std::vector<Counters> steps{counted()};
    for (Cycle step = least_cycles / parts, limit = now_;;) {
        const Pace earlier = *context_.pace;
        for (int added = 0; added < parts; ++added) {
            simulate_until(limit += step);
            steps.push_back(counted());
        }
        context_.pace->fit();
        Stretch stretch{steps.back() - steps.front(), relative_error(steps, instructions)};
        // Warps that run in step have an IPC that swings with their phase, at a pace that is steady all the same.
        if (steps.size() > parts + 1) stretch.error = std::min(stretch.error, context_.pace->surprise(earlier));
        // Queues hold much of a launch that DRAM limits, so its instructions come in bursts while DRAM is steady.
        const bool is_dram_bound = dram_sectors(stretch.work) >= manner_.busy_dram_rate * stretch.work.cycles;
        if (is_dram_bound) stretch.error = std::min(stretch.error, relative_error(steps, dram_sectors));
        const bool is_long = is_dram_bound ? stretch.work.cycles >= 2 * least_cycles
                                           : stretch.work.cycles >= measured_gaps * context_.pace->typical_gap();
        if (!has_work() || (is_long && stretch.error <= manner_.tolerance)) return stretch;
        if (steps.size() <= 4 * parts) continue;
        for (std::size_t place = 1; 2 * place < steps.size(); ++place) steps[place] = steps[2 * place];
        steps.resize(steps.size() / 2 + 1);
        step *= 2;
    }
}

void Run::skip(const Stretch& measured, Cycle most_cycles) {
    auto forward = std::make_unique<FastForward>(context_, sms_, dealer_, now_);
    if (last_skip_) reprice_last_skip();
    // A launch's start is unlike the rest, so the first skip is shorter.
    const double share = largest_skipped_share * (last_skip_ ? 1 : 0.5);
    const std::int64_t most_instructions = std::llround(share * manner_.warp_instructions);
    Skip& made = history_.skips.emplace_back(forward->run(most_cycles, most_instructions));
    made.measured = measured;
    history_.skipped_cycles += made.work.cycles;
    forward->add_executions(history_.skipped_executions);
    last_price_ = forward->price();
    last_skip_ = std::move(forward);
}

void Run::reprice_last_skip() {
    if (last_price_ > 0) history_.skips.back().later_pace = last_skip_->price() / last_price_;
}

}  // namespace timing
