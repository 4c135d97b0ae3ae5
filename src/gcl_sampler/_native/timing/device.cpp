#include "device.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "sm.hpp"

namespace timing {
namespace {

// From the last block's end to the launch's.
constexpr int drain_cycles = 1;

using Sms = std::vector<std::unique_ptr<Sm>>;

// Hands out blocks in trace order, and reads them only as they are needed.
class Dealer {
public:
    Dealer(Program& program, const Device::Reader& read) : program_(program), read_(read) {}

    bool has_blocks() {
        while (program_.blocks.empty() && more_to_read_) more_to_read_ = read_(program_);
        return !program_.blocks.empty();
    }

    // Runs the SMs up to `end`. The next block goes to the one that has room first.
    void run_until(Cycle end, Sms& sms) {
        for (const auto& sm : sms) sm->run_until(end, has_blocks());
        while (has_blocks()) {
            Sm& first = **std::min_element(sms.begin(), sms.end(), [](const auto& a, const auto& b) {
                return a->can_start_at() < b->can_start_at();
            });
            if (first.can_start_at() >= end) return;
            first.start(std::move(program_.blocks.front()));
            program_.blocks.pop_front();
            first.run_until(end, true);
        }
        for (const auto& sm : sms) sm->run_until(end, false);
    }

private:
    Program& program_;
    const Device::Reader& read_;
    bool more_to_read_ = true;
};

}  // namespace

Outcome Device::run(const Launch& launch, Detail detail, const Reader& read) {
    // A launch that fails leaves requests in flight, so the memory is kept only from one that ends.
    auto memory = memory_ ? std::move(memory_) : std::make_unique<Memory>(machine_, counters_);
    const Cycle origin = clock_;
    const Cycle first_dispatch = origin + machine_.launch_latency;
    counters_ = {};
    Program program;
    Dealer dealer(program, read);
    Recorder recorder(launch, detail, origin, first_dispatch);

    Sms sms;
    for (int id = 0; id < std::clamp<std::int64_t>(launch.blocks, 1, machine_.sm_count); ++id)
        sms.push_back(std::make_unique<Sm>(Context{machine_, launch, program, *memory, recorder, counters_}, id,
                                           first_dispatch));

    const auto is_running = [](const auto& sm) { return sm->is_running(); };
    for (Cycle now = first_dispatch; dealer.has_blocks() || std::any_of(sms.begin(), sms.end(), is_running);) {
        if (now == never) throw std::logic_error("the timing model has work left that nothing will wake");
        const Cycle end = now + quantum_cycles(machine_);
        memory->begin_quantum(now);
        dealer.run_until(end, sms);
        memory->end_quantum();
        now = memory->next_event();
        for (const auto& sm : sms)
            now = std::min({now, sm->next_event(), dealer.has_blocks() ? sm->can_start_at() : never});
        now = std::max(now, end);
    }

    clock_ = first_dispatch;
    for (const auto& sm : sms) clock_ = std::max(clock_, sm->last_end());
    clock_ += drain_cycles;
    counters_.cycles = clock_ - origin;
    recorder.end_launch(clock_);
    memory_ = std::move(memory);
    return {counters_, std::move(recorder)};
}

}  // namespace timing
