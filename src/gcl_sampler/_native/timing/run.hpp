// One launch from its first dispatch to its end: whole, or in detailed stretches with skips between them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "course.hpp"
#include "dealer.hpp"
#include "fast_forward.hpp"
#include "sm.hpp"

namespace timing {

// How to run a launch. By default every cycle is simulated, and no course is kept.
struct Manner {
    bool keeps_course = false;  // of the cycles that are simulated in detail
    // The least part of a launch's cycles to simulate, given their number. The others may be fast-forwarded.
    std::function<double(double)> detailed_share{};
    std::int64_t warp_instructions = 0;  // of the whole launch, from which its cycles are foreseen
    double tolerance = 0;                // the relative standard error of a stretch's pace that allows a skip
    double busy_dram_rate = 0;           // sectors a cycle, above which a steady DRAM is a steady pace
};

// What a run leaves besides its counters and milestones.
struct History {
    std::vector<Skip> skips;
    std::vector<std::int64_t> skipped_executions;  // by instruction
    std::vector<Snapshot> course;
    Cycle skipped_cycles = 0;
};

class Run {
public:
    Run(const Context& context, Dealer& dealer, const Manner& manner, Cycle first_dispatch);

    History to_end();
    // On the detailed clock: when the last block ended, and when the last orphaned operation did.
    Cycle last_end() const;
    Cycle now() const { return now_; }

private:
    bool has_blocks();
    bool has_work();
    Cycle elapsed() const { return now_ - first_dispatch_ + history_.skipped_cycles; }
    double foreseen_cycles() const;
    Counters counted() const;

    void simulate_until(Cycle limit);
    void run_sms_until(Cycle end);
    void settle(Cycle cycles);
    Stretch measure(Cycle least_cycles);
    void skip(const Stretch& measured, Cycle most_cycles);
    void reprice_last_skip();

    const Context& context_;
    Dealer& dealer_;
    const Manner& manner_;
    Sms sms_;
    Course course_;
    History history_;
    Cycle first_dispatch_;
    Cycle now_;
    std::unique_ptr<FastForward> last_skip_;
    double last_price_ = 0;
};

}  // namespace timing
