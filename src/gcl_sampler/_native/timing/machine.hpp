// The modelled GPU, and the words that every part of the timing model shares.
#pragma once

#include <algorithm>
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
constexpr std::uint64_t local_region = 1ull << 56;  // where local memory lies, above every real address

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

// One sector's read or write, on its way to the L2 or back.
struct Request {
    enum class Kind : std::uint8_t { fill, read, write, atomic };  // a fill is a read for the L1

    std::uint64_t sector;
    std::uint32_t bytes;  // a bit for each byte touched
    std::int32_t token;   // by which the sender knows the reply
    std::int16_t sm;
    Kind kind;
    Reason source;  // the level that had the data
};

// gpu/machine.py explains and derives each field of these three.
struct CacheLimits {
    int sets;
    bool hashed_sets;
    int outstanding;
    int merged;
    int miss_queue;
};

struct DramTiming {
    int banks, bank_groups;
    int ccd, ccdl, rrd, rcd, ras, rp, rc, cl, wl, cdlr, wr, rtpl;
};

struct Machine {
    int sm_count;
    int warps_per_sm;
    int launch_latency;

    int schedulers;
    bool greedy;
    int collectors;
    int register_banks;
    int register_reads;

    int shared_latency;
    int shared_banks;
    CacheLimits l1;
    int l1_latency;
    int l1_banks;
    int l1_written_percent;

    double link_rate;
    int link_input_buffer;
    int link_output_buffer;

    CacheLimits l2;
    double l2_rate;
    int l2_slices;
    int l2_slice_lines;
    int l2_latency;
    bool hashed_slices;

    DramTiming dram;
    double dram_rate;
    int dram_channels;
    int dram_latency;
    int dram_burst_bytes;
    int dram_burst_cycles;
    int dram_queue;
    int dram_in_flight;
    bool dram_reorders;
    bool dram_row_bus;
    int channel_shift;
    std::uint64_t bank_mask;
    std::uint64_t row_mask;
};

// The SMs and the memory take turns to run this many cycles, which keeps each one's state in the host's
// caches. To allow it, that much of the L2's latency is moved to the replies' way back.
inline int quantum_cycles(const Machine& machine) { return std::clamp(machine.l2_latency / 4, 1, 48); }
inline int moved_latency(const Machine& machine) { return quantum_cycles(machine) - 1; }

// The number of ticks that a clock of `rate` times the core's has made before the core's cycle `now`.
inline Cycle ticks_before(Cycle now, double rate) { return static_cast<Cycle>(now * rate); }
inline int ticks_during(Cycle now, double rate) {
    return static_cast<int>(ticks_before(now + 1, rate) - ticks_before(now, rate));
}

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

inline Counters operator-(const Counters& a, const Counters& b) {
    return {a.thread_instructions - b.thread_instructions,
            a.warp_instructions - b.warp_instructions,
            a.l1_accesses - b.l1_accesses,
            a.l1_misses - b.l1_misses,
            a.l2_accesses - b.l2_accesses,
            a.l2_misses - b.l2_misses,
            a.dram_reads - b.dram_reads,
            a.dram_writes - b.dram_writes,
            a.cycles - b.cycles,
            a.busy_sm_cycles - b.busy_sm_cycles};
}

}  // namespace timing
