#include "device.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "sm.hpp"

namespace timing {
namespace {

// SMs meet only in the L2, hundreds of cycles away, so each may run this far on its own.
constexpr Cycle quantum = 8;
constexpr Cycle calendar_cycles = 4096;

// Hands out blocks in trace order, one to each SM with room in turn.
class Dealer {
public:
    Dealer(Program& program, const Device::Reader& read) : program_(program), read_(read) {}

    bool has_blocks() {
        while (program_.blocks.empty() && more_to_read_) more_to_read_ = read_(program_);
        return !program_.blocks.empty();
    }

    void deal(std::vector<Sm>& sms, Cycle now) {
        for (std::size_t refusals = 0; refusals < sms.size() && has_blocks();) {
            Sm& sm = sms[next_sm_];
            if (++next_sm_ == sms.size()) next_sm_ = 0;
            if (sm.next_free_slot() > now) {
                ++refusals;
                continue;
            }
            sm.start(std::move(program_.blocks.front()), now);
            program_.blocks.pop_front();
            refusals = 0;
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
    const Cycle origin = clock_;
    const Cycle first_dispatch = origin + machine_.launch_latency;
    counters_ = {};
    Program program;
    Dealer dealer(program, read);
    Recorder recorder(launch, detail, origin, first_dispatch);

    std::vector<Sm> sms;
    const int sms_used = static_cast<int>(std::clamp<std::int64_t>(launch.blocks, 1, machine_.sm_count));
    sms.reserve(sms_used);
    for (int id = 0; id < sms_used; ++id)
        sms.emplace_back(Context{machine_, launch, program, memory_, recorder, counters_}, id);

    for (Cycle now = first_dispatch, next_tidy = 0; now != never;) {
        if (now >= next_tidy) {
            memory_.forget_before(now);
            for (Sm& sm : sms) sm.forget_before(now);
            next_tidy = now + calendar_cycles;
        }
        dealer.deal(sms, now);
        const bool blocks_wait = dealer.has_blocks();
        Cycle next = never;
        for (Sm& sm : sms) {
            sm.run_until(now + quantum);
            next = std::min({next, sm.next_issue(), blocks_wait ? sm.next_free_slot() : never});
        }
        now = std::max(next, now + quantum);
    }

    clock_ = first_dispatch;
    for (const Sm& sm : sms) clock_ = std::max(clock_, sm.last_end());
    clock_ += machine_.drain_cycles;
    counters_.cycles = clock_ - origin;
    recorder.end_launch(clock_);
    return {counters_, std::move(recorder)};
}

}  // namespace timing
