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

// Hands out blocks in trace order, one a cycle to each SM with room in turn.
class Dealer {
public:
    Dealer(Program& program, const Device::Reader& read) : program_(program), read_(read) {}

    bool has_blocks() {
        while (program_.blocks.empty() && more_to_read_) more_to_read_ = read_(program_);
        return !program_.blocks.empty();
    }

    void deal(Sms& sms, Cycle now) {
        const std::size_t first = next_sm_;
        for (std::size_t turn = 0; turn < sms.size() && has_blocks(); ++turn) {
            const std::size_t id = (first + turn) % sms.size();
            if (sms[id]->next_free_slot() > now) continue;
            sms[id]->start(std::move(program_.blocks.front()), now);
            program_.blocks.pop_front();
            next_sm_ = id + 1;
        }
    }

private:
    Program& program_;
    const Device::Reader& read_;
    bool more_to_read_ = true;
    std::size_t next_sm_ = 0;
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
        sms.push_back(std::make_unique<Sm>(Context{machine_, launch, program, *memory, recorder, counters_}, id));

    for (Cycle now = first_dispatch;;) {
        memory->tick(now);
        Cycle next = never, next_free_slot = never;
        bool running = false;
        for (const auto& sm : sms) {
            if (sm->next_event() <= now) sm->tick(now);
            next = std::min(next, sm->next_event());
            next_free_slot = std::min(next_free_slot, sm->next_free_slot());
            running |= sm->is_running();
        }
        if (dealer.has_blocks()) {
            if (next_free_slot <= now) dealer.deal(sms, now);
            next = std::min(next, next_free_slot);
        } else if (!running) {
            break;
        }
        now = std::max(now + 1, std::min(next, memory->next_event(now)));
        if (now == never) throw std::logic_error("the timing model has work left that nothing will wake");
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
