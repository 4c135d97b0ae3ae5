// The modelled GPU, and the words that every part of the timing model shares.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

namespace timing {

using Cycle = std::int64_t;
constexpr Cycle never = std::numeric_limits<Cycle>::max();

constexpr int warp_size = 32;
constexpr int sector_bytes = 32;
constexpr int sectors_per_line = 4;
constexpr int max_shared_banks = 128;
constexpr int line_bytes = sector_bytes * sectors_per_line;

// Numbered like Reason in simulation/builtin/milestones.py.
enum class Reason : std::uint8_t {
    work,
    operand,
    shared_memory,
    l1,
    l2,
    dram,
    barrier,
    busy_unit,
    busy_memory_unit,
    no_free_slot,
    subtask,
    launch_latency,
    not_recorded,
};
constexpr int reason_count = static_cast<int>(Reason::not_recorded) + 1;
using ReasonCycles = std::array<Cycle, reason_count>;

// When a result is there, and what took the time.
struct Arrival {
    Cycle time = 0;
    Reason reason = Reason::operand;
};

inline Arrival later(Arrival a, Arrival b) { return b.time > a.time ? b : a; }

// Times are in core cycles. simulation/builtin/machine.py explains and derives each field.
struct Machine {
    int sm_count;
    int warps_per_sm;
    int schedulers;
    bool greedy;
    int collectors;
    int result_delay;
    int launch_latency;
    int drain_cycles;

    int shared_latency;
    int shared_banks;
    int l1_latency;
    int l1_banks;
    int l1_queue;
    int l1_outstanding;
    double reply_cycles;

    int l2_slices;
    int l2_slice_lines;
    int l2_ways;
    int l2_latency;
    double l2_sector_cycles;
    bool hashed_slices;

    int dram_channels;
    int dram_latency;
    int dram_row_latency;
    double dram_sector_cycles;
    double dram_row_cycles;
};

// Caches and DRAM count sectors.
struct Counters {
    std::int64_t thread_instructions = 0;
    std::int64_t warp_instructions = 0;
    std::int64_t l1_accesses = 0;
    std::int64_t l1_misses = 0;
    std::int64_t l2_accesses = 0;
    std::int64_t l2_misses = 0;
    std::int64_t dram_reads = 0;
    std::int64_t dram_writes = 0;
    Cycle cycles = 0;
    Cycle busy_sm_cycles = 0;  // summed over SMs, while they hold a block
};

}  // namespace timing
