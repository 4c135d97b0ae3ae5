// An instruction between its issue and its result.
#pragma once

#include <cstdint>

#include "containers.hpp"
#include "machine.hpp"
#include "program.hpp"

namespace timing {

struct Operation {
    Step step;
    const Access* accesses;  // in its warp's trace
    std::uint32_t position;  // of the step, in that trace
    int slot;                // its warp's, in the SM
    int scheduler;
    Unit unit;
    Action action;
    int unanswered = 0;  // accesses
    Cycle started = 0;   // when its unit took it
    Arrival result{};
};

// An SM's operations, and the numbers of those whose result is now known but not yet told to their warps.
struct Operations {
    Pool<Operation> in_flight;
    Queue<int> settled;

    Operation& operator[](int number) { return in_flight[number]; }

    void settle(int number, Arrival result) {
        in_flight[number].result = result;
        settled.push(number);
    }
};

}  // namespace timing
