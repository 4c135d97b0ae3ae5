#include "device.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace timing {
namespace {

// From the last block's end to the launch's.
constexpr int drain_cycles = 1;

}  // namespace

Outcome Device::run(const Launch& launch, Detail detail, const Manner& manner, const Reader& read) {
    // A launch that fails leaves requests in flight, so the memory is kept only from one that ends.
    auto memory = memory_ ? std::move(memory_) : std::make_unique<Memory>(machine_, counters_);
    const Cycle origin = clock_;
    const Cycle first_dispatch = origin + machine_.launch_latency;
    counters_ = {};
    Program program;
    Dealer dealer(program, read);
    Recorder recorder(launch, detail, origin, first_dispatch);
    Pace pace;
    Pace* const measured = manner.detailed_share ? &pace : nullptr;
    const Context context{machine_, launch, program, *memory, recorder, counters_, measured};

    Run run(context, dealer, manner, first_dispatch);
    History history = run.to_end();
    clock_ = run.last_end() + drain_cycles;
    counters_.cycles = clock_ - origin + history.skipped_cycles;
    recorder.end_launch(clock_);
    if (!history.skips.empty()) clock_ = std::max(clock_, run.now());
    memory_ = std::move(memory);
    return {counters_, std::move(recorder), std::move(history)};
}

}  // namespace timing
