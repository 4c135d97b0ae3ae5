// All that lies beyond the SMs: the network, the L2's slices and DRAM. Its contents outlive a launch.
#pragma once

#include <vector>

#include "addresses.hpp"
#include "containers.hpp"
#include "crossbar.hpp"
#include "dram.hpp"
#include "l2_slice.hpp"
#include "machine.hpp"

namespace timing {

class Memory {
public:
    Memory(const Machine& machine, Counters& counters);
    Memory(const Memory&) = delete;

    // The SMs run one quantum from `start` and send in it, and then the memory runs the same cycles.
    void begin_quantum(Cycle start) { quantum_start_ = start; }
    bool has_room(int sm) const { return requests_.room(sm) > sent_by_[sm]; }
    void send(const Request& request, Cycle now) {
        sent_in_[now - quantum_start_].push_back(request);
        ++sent_by_[request.sm];
    }
    void end_quantum();

    // See Cache::preload.
    void preload(std::uint64_t line, unsigned read, unsigned written, unsigned filled) {
        const std::uint64_t sector = line * sectors_per_line;
        slices_[addresses_.slice(sector)].cache().preload(line, addresses_.l2_set(sector), read, written, filled);
    }

    // Serves and counts a request in no time.
    void touch(const Request& request) { slices_[addresses_.slice(request.sector)].touch(request); }
    // The lines of global memory in L2, oldest first: each line's number above its 12 bits of sectors.
    std::vector<std::uint64_t> contents() const;

    // Every request is answered, writes too.
    DelayQueue<Request>& replies(int sm) { return replies_.output(sm); }
    // Leaves out the replies that are on their way to an SM.
    Cycle next_event() const { return next_event_; }

private:
    void tick(Cycle now);
    void tick_channel(int channel, Cycle now);

    const Machine& machine_;
    AddressMap addresses_;
    Crossbar requests_;
    Crossbar replies_;
    std::vector<Slice> slices_;
    std::vector<Channel> channels_;
    int slices_per_channel_;
    std::vector<int> favoured_slice_;  // of each channel, which takes from its slices in turn
    Cycle next_event_ = never;
    Cycle quantum_start_ = 0;
    std::vector<std::vector<Request>> sent_in_;  // each cycle of the quantum
    std::vector<int> sent_by_;                   // each SM, in the quantum
};

}  // namespace timing
