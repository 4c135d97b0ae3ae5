// The L2 slices and the DRAM channels behind them. Their contents outlive a launch.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cache.hpp"
#include "machine.hpp"
#include "port.hpp"
#include "program.hpp"

namespace timing {

class Memory {
public:
    Memory(const Machine& machine, Counters& counters);

    // Moves `taken` to the cycle in which the slice takes the request, and returns the reply.
    Arrival request(Access access, bool write, Cycle& taken);
    void forget_before(Cycle time);

private:
    static constexpr int banks_per_slice = 8;
    static constexpr int lines_per_row = 16;

    struct Slice {
        Cache cache;
        Port port;
        std::array<std::uint64_t, banks_per_slice> open_rows{};
    };
    struct Channel {
        Port bus;
        Port row_opener;
    };

    Cycle transfer(Slice& slice, Channel& channel, std::uint64_t line_in_slice, Cycle time);

    const Machine& machine_;
    Counters& counters_;
    std::vector<Slice> slices_;
    std::vector<Channel> channels_;
};

}  // namespace timing
