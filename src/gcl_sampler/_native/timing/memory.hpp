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

    bool has_room(int sm) const { return requests_.has_room(sm); }
    void send(const Request& request) { requests_.send(request.sm, addresses_.slice(request.sector), request); }
    // Every request is answered, writes too.
    DelayQueue<Request>& replies(int sm) { return replies_.output(sm); }

    void tick(Cycle now);
    // Leaves out the replies that have reached their SM.
    Cycle next_event(Cycle now) const;

private:
    void tick_channel(int channel, Cycle now);

    const Machine& machine_;
    AddressMap addresses_;
    Crossbar requests_;
    Crossbar replies_;
    std::vector<Slice> slices_;
    std::vector<Channel> channels_;
    int slices_per_channel_;
    std::vector<int> favoured_slice_;  // of each channel, which takes from its slices in turn
    Cycle idle_until_ = never;         // unless a request is sent
};

}  // namespace timing
