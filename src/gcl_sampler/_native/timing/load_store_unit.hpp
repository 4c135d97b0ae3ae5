// One SM's way to memory: shared memory, a write-through L1 and the link to the L2.
#pragma once

#include <vector>

#include "cache.hpp"
#include "containers.hpp"
#include "machine.hpp"
#include "memory.hpp"
#include "operation.hpp"
#include "program.hpp"

namespace timing {

// It holds one operation until all its accesses are under way, so a full queue anywhere behind it
// stops every later load and store of the SM.
class LoadStoreUnit {
public:
    LoadStoreUnit(const Machine& machine, const Launch& launch, Memory& memory, Counters& counters,
                  Operations& operations, int sm);

    bool is_free() const { return held_ == none; }
    void take(int operation, Cycle now);
    void tick(Cycle now);
    // Leaves out the replies from memory.
    Cycle next_event(Cycle now) const;
    void invalidate() { l1_.invalidate(); }
    // Passes an instruction's accesses through the caches in no time.
    void touch(const Step& step, Action action, const Access* accesses, int warp_slot);

private:
    static constexpr int none = -1;

    Request request_for(const Access& access, Space space, Action action, int warp_slot) const;
    int l1_set(const Request& request) const {
        return static_cast<std::uint32_t>(request.sector / sectors_per_line) % machine_.l1.sets;
    }
    void write_back(Cycle now);
    void receive(Cycle now);
    bool look_up(const Request& request, Cycle now);
    void send_shared(const Operation& operation, Cycle now);
    void send_accesses(const Operation& operation, Cycle now);
    void answer(int operation, Arrival arrival);

    const Machine& machine_;
    Memory& memory_;
    Counters& counters_;
    Operations& operations_;
    int sm_;
    Cache l1_;

    int held_ = none;
    int unsent_ = 0;            // of the held operation's accesses
    Cycle held_until_ = never;  // at least, for its passes through shared memory
    DelayQueue<int> shared_loads_;
    std::vector<DelayQueue<Request>> l1_banks_;
    Cycle next_lookup_ = never;
    Queue<Request> misses_;  // and writes, waiting for the link
    Queue<Request> served_;  // reads whose data is here, waiting for the path to the registers
    bool shared_goes_first_ = false;
};

}  // namespace timing
