// One slice of the L2: write-back, one lookup a tick, and in order, so that a refused request stops the rest.
#pragma once

#include "addresses.hpp"
#include "cache.hpp"
#include "containers.hpp"
#include "dram.hpp"
#include "machine.hpp"

namespace timing {

class Slice {
public:
    Slice(const Machine& machine, const AddressMap& addresses, Counters& counters, int id);

    void tick(DelayQueue<Request>& arrivals, Cycle now);
    // Leaves out `arrivals`.
    Cycle next_event(Cycle now) const;
    Cache& cache() { return cache_; }
    const Cache& cache() const { return cache_; }
    // Serves and counts a request in no time.
    void touch(const Request& request);

    Queue<Request> replies;
    DelayQueue<Transfer> transfers;  // for the channel to take
    Queue<int> fills;                // the places whose data the channel has brought

private:
    bool look_up(const Request& request, Cycle now);
    void send_to_dram(std::uint64_t sector, int sectors, bool write, int place, Cycle now);

    const Machine& machine_;
    const AddressMap& addresses_;
    Counters& counters_;
    int id_;
    int latency_;
    Cache cache_;
    DelayQueue<Request> requests_;
    Queue<Request> served_;  // by a fill, and yet to be replied to
    int port_busy_ticks_ = 0;
};

}  // namespace timing
