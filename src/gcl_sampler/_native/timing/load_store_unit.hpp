// One SM's way to memory: shared memory, a write-through L1 and the link to the L2.
#pragma once

#include <vector>

#include "cache.hpp"
#include "machine.hpp"
#include "memory.hpp"
#include "port.hpp"
#include "program.hpp"

namespace timing {

class LoadStoreUnit {
public:
    LoadStoreUnit(const Machine& machine, const Launch& launch, Memory& memory, Counters& counters);

    // The unit takes one instruction at a time, in order.
    Cycle free_at() const { return free_at_; }

    // `warp_slot` numbers the warp's place in the whole GPU, and locates its local memory.
    Arrival execute(Action action, const Step& step, const Access* accesses, int warp_slot, Cycle start);

    void invalidate() { l1_.clear(); }
    void forget_before(Cycle time) {
        replies_.forget_before(time);
        results_.forget_before(time);
    }

private:
    Arrival through_l1(Access access, bool write, Cycle& time);
    Arrival send(Access access, bool write, Cycle& time);

    const Machine& machine_;
    Memory& memory_;
    Counters& counters_;
    Cache l1_;
    Cycle free_at_ = 0;
    std::vector<Cycle> bank_free_at_;
    Window lookups_;  // accesses on their way through the L1's pipeline
    Cycle last_lookup_ = 0;
    Cycle link_free_at_ = 0;
    Cycle last_taken_ = 0;
    Window reads_;
    Window writes_;
    Port replies_;
    Port results_;  // to the registers, for every load but an L1 hit
};

}  // namespace timing
