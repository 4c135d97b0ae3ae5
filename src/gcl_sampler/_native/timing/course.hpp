// Where every warp was at regular moments of a launch, so that any stretch of it can be cut out as a trace.
#pragma once

#include <cstdint>
#include <vector>

#include "machine.hpp"
#include "memory.hpp"

namespace timing {

// A warp at a barrier counts as not yet having issued it, so all warps of a block have passed the same barriers.
struct Snapshot {
    Cycle time;  // since the first dispatch
    std::int64_t blocks_dealt;
    Counters counters;
    std::vector<std::int64_t> blocks;      // for each resident block, its turn in the trace and its SM
    std::vector<std::uint32_t> positions;  // for each resident block, the instructions that each warp has issued
    bool has_l2 = false;
    std::vector<std::uint64_t> l2;  // as Memory::contents gives it
    std::int64_t in_flight = 0;     // thread instructions; a store no longer counts once it is issued
    std::int64_t unanswered = 0;    // accesses to memory that are under way
    Cycle unanswered_cycles = 0;    // how long they have been, in all

    // Returns where to write the positions of the block's warps.
    std::uint32_t* add_block(std::int64_t turn, int sm, int warps) {
        blocks.insert(blocks.end(), {turn, sm});
        positions.resize(positions.size() + warps);
        return &positions.back() + 1 - warps;
    }
};

// The launch's length is unknown until it ends, so every other snapshot is dropped whenever they run out.
class Course {
public:
    Course(const Machine& machine, bool wanted);

    bool is_due(Cycle time) const { return time >= next_; }
    // The caller adds the resident blocks.
    Snapshot& take(Cycle time, std::int64_t blocks_dealt, const Counters& counters, const Memory& memory);

    std::vector<Snapshot> snapshots;

private:
    void thin_snapshots();
    void thin_l2();

    std::size_t most_with_l2_;
    Cycle next_;
    Cycle interval_;
    std::size_t l2_stride_ = 2;  // in snapshots
};

}  // namespace timing
