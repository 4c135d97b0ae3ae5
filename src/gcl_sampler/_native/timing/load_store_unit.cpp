#include "load_store_unit.hpp"

#include <algorithm>

namespace timing {
namespace {

// The real L1 has hundreds of ways. With hashed sets, far fewer behave alike and search faster.
constexpr int l1_ways = 16;
// Only the interconnect's buffers bound the stores in flight.
constexpr int outstanding_writes = 1024;

}  // namespace

LoadStoreUnit::LoadStoreUnit(const Machine& machine, const Launch& launch, Memory& memory, Counters& counters)
    : machine_(machine),
      memory_(memory),
      counters_(counters),
      l1_(launch.l1_lines, l1_ways),
      bank_free_at_(machine.l1_banks),
      lookups_(machine.l1_latency * machine.l1_banks),
      reads_(machine.l1_outstanding),
      writes_(outstanding_writes),
      replies_(machine.reply_cycles) {}

Arrival LoadStoreUnit::execute(Action action, const Step& step, const Access* accesses, int warp_slot,
                               Cycle start) {
    const bool write = action == Action::store;
    if (step.space == Space::shared) {
        free_at_ = start + step.transactions;
        if (write) return {free_at_ - 1, Reason::shared_memory};
        return {results_.book(free_at_ - 1 + machine_.shared_latency), Reason::shared_memory};
    }
    const bool cached = action != Action::uncached_load && action != Action::atomic;
    Arrival result{start, Reason::operand};
    Cycle time = start;
    for (int i = 0; i < step.transactions; ++i) {
        Access access = accesses[i];
        if (step.space == Space::local) access.sector += warp_slot * sectors_per_line;
        result = later(result, cached ? through_l1(access, write, time) : send(access, write, time));
    }
    free_at_ = time + 1;
    return result;
}

// Moves `time` to the cycle in which the L1 accepts the access.
Arrival LoadStoreUnit::through_l1(Access access, bool write, Cycle& time) {
    Cycle& bank_free_at = bank_free_at_[access.sector % bank_free_at_.size()];
    time = std::max({time, bank_free_at, lookups_.opens()});
    bank_free_at = time + 1;

    const Cycle lookup = std::max(time + machine_.l1_latency, last_lookup_);
    Sector& sector = l1_.find(access.sector / sectors_per_line, access.sector % sectors_per_line).sector;
    const bool hit = write ? sector.write(access.bytes, lookup) : sector.readable();
    ++counters_.l1_accesses;
    counters_.l1_misses += !hit;

    Arrival result;
    last_lookup_ = lookup;
    if (hit && !write) {
        // A read that finds its sector still on the way takes its turn once that is there.
        result = sector.arrives > lookup ? Arrival{results_.book(sector.arrives), sector.source}
                                         : Arrival{lookup, Reason::l1};
    } else {
        Cycle sent = lookup;
        result = send(access, write, sent);
        // A full miss queue stops the pipeline, hits included.
        last_lookup_ = std::max(lookup, sent - machine_.l1_queue);
        if (!write) sector = {result.time, sector.written, result.reason};
    }
    lookups_.hold_until(last_lookup_);
    return result;
}

// Moves `time` to the cycle in which the request leaves the SM.
Arrival LoadStoreUnit::send(Access access, bool write, Cycle& time) {
    Window& in_flight = write ? writes_ : reads_;
    time = std::max({time, link_free_at_, in_flight.opens()});
    link_free_at_ = time + 1;
    // The crossbar takes an SM's requests in order, so one that waits for its slice holds up the rest.
    last_taken_ = std::max(last_taken_, time);
    Arrival reply = memory_.request(access, write, last_taken_);
    reply.time = replies_.book(reply.time);
    if (!write) reply.time = results_.book(reply.time);
    in_flight.hold_until(reply.time);
    return reply;
}

}  // namespace timing
