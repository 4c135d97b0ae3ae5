// A launch as the model executes it: addresses are already reduced to sectors and bank conflicts.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "machine.hpp"
#include "tape.hpp"

namespace timing {

// In the order in which they get a free operand collector.
enum class Unit : std::uint8_t { fp32, special, memory, fp64, integer, branch, texture, tensor, uniform };
constexpr int unit_count = static_cast<int>(Unit::uniform) + 1;

enum class Action : std::uint8_t {
    compute,
    barrier,
    fence,
    load,
    uncached_load,
    store,
    atomic,
    async_copy,
    async_commit,
    async_wait,
};

enum class Space : std::uint8_t { none, global, local, shared, generic };

// Holds the general and the uniform registers. Numbers beyond any GPU's wrap around.
constexpr int register_count = 512;
using RegisterSet = std::bitset<register_count>;

struct Instruction {
    Unit unit;
    Action action;
    Space space;
    int latency;
    int interval;     // cycles until the unit takes another
    int width;        // bytes a lane, up to a sector
    int open_groups;  // the newest groups of copies that async_wait does not wait for
    std::vector<unsigned> destinations;
    std::vector<unsigned> sources;  // each once
    RegisterSet registers;  // read or written: the scoreboard checks both
};

struct Access {
    std::uint64_t sector;
    std::uint32_t bytes;  // a bit for each byte touched
};

// One executed instruction.
struct Step {
    std::int32_t instruction;
    std::uint16_t transactions;  // passes through shared memory, or else accesses
    std::uint8_t lanes;
    Space space;  // never generic
};

constexpr int no_task = -1;
constexpr std::uint32_t steps_between_page_outs = 4096;

// How far a warp has come. It passes between detailed simulation and fast-forwarding.
struct Progress {
    std::uint32_t position = 0;
    std::size_t access_position = 0;
    bool at_barrier = false;  // the barrier is then still its next instruction
    double waited = 0;        // cycles since its last issue
    double due = 0;           // when it issues next, or issued last, counted from the change of mode
    double gap_left = 1;      // how much its present gap counts: a half if it began before measuring did
    double wait_left = 1;     // the same of its wait for the other warps
    int task = no_task;       // in the recorder, which has accounted for its cycles before `clock`
    Cycle clock = 0;
};

struct WarpTrace {
    int index;
    Tape<Step> steps;
    Tape<Access> accesses;  // those of all steps, in order
    Progress progress;

    bool is_finished() const { return progress.position == steps.size(); }
    const Step& next() const { return steps[progress.position]; }

    void advance() {
        if (next().space != Space::shared) progress.access_position += next().transactions;
        if (++progress.position % steps_between_page_outs != 0) return;
        steps.page_out();
        accesses.page_out();
    }
};

struct Block {
    std::int64_t index;
    std::vector<WarpTrace> warps;
    std::int64_t turn = 0;  // its place in the trace
    int task = no_task;
    double end = 0;  // when it leaves its slot if all its warps are finished, counted like Progress::due
};

struct Launch {
    std::int64_t blocks;
    int warps_per_block;
    int resident_blocks;
    int l1_lines;
    std::uint64_t shared_base;
    std::uint64_t local_base;
};

// The columns of traces.Records, which hold whole blocks.
struct Batch {
    std::size_t warps;
    const std::int64_t* warp_block;
    const std::int32_t* warp_index;
    const std::int64_t* warp_offsets;
    const std::uint32_t* instruction;
    const std::uint32_t* mask;
    const std::int64_t* address_offsets;
    const std::uint64_t* addresses;
};

// The instructions seen so far, and the blocks that have been read but not started.
struct Program {
    Program() = default;
    Program(const Program&) = delete;

    std::vector<Instruction> instructions;
    std::deque<Block> blocks;

    void append(const Batch& batch, const Launch& launch, const Machine& machine);
};

}  // namespace timing
