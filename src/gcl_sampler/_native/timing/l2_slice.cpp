#include "l2_slice.hpp"

#include <algorithm>

namespace timing {
namespace {

// The length of the queues into a slice, from it to the network, and from it to DRAM.
constexpr int queue_length = 64;
// From a miss to the channel's seeing it.
constexpr int miss_cycles = 2;

}  // namespace

Slice::Slice(const Machine& machine, const AddressMap& addresses, Counters& counters, int id)
    : machine_(machine),
      addresses_(addresses),
      counters_(counters),
      id_(id),
      latency_(machine.l2_latency + 1 - moved_latency(machine)),
      cache_(machine.l2_slice_lines, machine.l2, 0) {}

void Slice::tick(DelayQueue<Request>& arrivals, Cycle now) {
    // Requests that are still within their latency take no place in the queue.
    if (arrivals.ready_at() <= now && requests_.ready_at(queue_length - sectors_per_line) > now)
        requests_.push(arrivals.pop(), now + latency_);
    if (!served_.empty() && replies.size() < queue_length) replies.push(served_.pop());
    if (!fills.empty()) cache_.fill(fills.pop(), Reason::dram, served_);
    if (port_busy_ticks_ > 0 && --port_busy_ticks_ > 0) return;
    if (requests_.ready_at() <= now && replies.size() < queue_length && transfers.size() < queue_length &&
        look_up(requests_.front(), now))
        requests_.pop();
}

Cycle Slice::next_event(Cycle now) const {
    if (!replies.empty() || !fills.empty() || !served_.empty() || !transfers.empty() || port_busy_ticks_ > 0)
        return now + 1;
    return requests_.ready_at();
}

void Slice::touch(const Request& request) {
    const Cache::Lookup lookup = cache_.touch(request, addresses_.l2_set(request.sector));
    const bool miss = lookup.outcome != Cache::Outcome::hit;
    ++counters_.l2_accesses;
    counters_.l2_misses += miss;
    counters_.dram_reads += miss && request.kind != Request::Kind::write;
    counters_.dram_writes += lookup.dirty_sectors_evicted;
}

bool Slice::look_up(const Request& request, Cycle now) {
    const bool write = request.kind == Request::Kind::write;
    const int set = addresses_.l2_set(request.sector);
    const Cache::Lookup lookup = write ? cache_.write(request, set) : cache_.read(request, set, true);
    if (lookup.outcome == Cache::Outcome::refused) return false;

    const bool miss = lookup.outcome == Cache::Outcome::miss;
    ++counters_.l2_accesses;
    counters_.l2_misses += miss;
    if (write || lookup.outcome == Cache::Outcome::hit) replies.push(request);
    if (miss && !write) send_to_dram(request.sector, 1, false, lookup.place, now);
    if (lookup.dirty_sectors_evicted > 0) {
        send_to_dram(lookup.evicted_sector, lookup.dirty_sectors_evicted, true, 0, now);
        port_busy_ticks_ = lookup.dirty_sectors_evicted;
    }
    return true;
}

void Slice::send_to_dram(std::uint64_t sector, int sectors, bool write, int place, Cycle now) {
    (write ? counters_.dram_writes : counters_.dram_reads) += sectors;
    const int bursts = (sectors * sector_bytes + machine_.dram_burst_bytes - 1) / machine_.dram_burst_bytes;
    transfers.push({addresses_.dram_place(sector), bursts, write, id_, place}, now + miss_cycles);
}

}  // namespace timing
