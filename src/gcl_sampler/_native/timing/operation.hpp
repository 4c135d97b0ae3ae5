// An instruction between its issue and its result.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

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
    bool orphaned = false;  // its warp was fast-forwarded, and no longer waits for it
};

// An SM's operations, and the numbers of those whose result is now known but not yet told to their warps.
struct Operations {
    Pool<Operation> in_flight;
    Queue<int> settled;
    std::vector<std::vector<Access>> orphans_accesses;

    Operation& operator[](int number) { return in_flight[number]; }

    void settle(int number, Arrival result) {
        in_flight[number].result = result;
        settled.push(number);
    }

    // Lets all operations run to their end without their warps, whose traces may be gone by then.
    void orphan() {
        std::vector<std::vector<Access>> copies;
        for (const int number : in_flight.numbers()) {
            Operation& operation = in_flight[number];
            operation.orphaned = true;
            const int count = operation.step.space == Space::shared ? 0 : operation.step.transactions;
            operation.accesses = copies.emplace_back(operation.accesses, operation.accesses + count).data();
        }
        orphans_accesses = std::move(copies);
    }
};

}  // namespace timing
