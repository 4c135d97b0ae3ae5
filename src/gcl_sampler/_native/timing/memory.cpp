#include "memory.hpp"

#include <algorithm>

namespace timing {
namespace {

// From the crossbar's output to a slice, and to an SM's load/store unit.
constexpr int request_cycles = 1;
constexpr int reply_cycles = 2;

}  // namespace

Memory::Memory(const Machine& machine, Counters& counters)
    : machine_(machine),
      addresses_(machine),
      requests_(machine.sm_count, machine.l2_slices, machine, request_cycles),
      replies_(machine.l2_slices, machine.sm_count, machine, reply_cycles + moved_latency(machine)),
      channels_(machine.dram_channels, Channel(machine)),
      slices_per_channel_(machine.l2_slices / machine.dram_channels),
      favoured_slice_(machine.dram_channels),
      sent_in_(quantum_cycles(machine)),
      sent_by_(machine.sm_count) {
    slices_.reserve(machine.l2_slices);
    for (int id = 0; id < machine.l2_slices; ++id) slices_.emplace_back(machine, addresses_, counters, id);
}

void Memory::end_quantum() {
    Cycle now = quantum_start_;
    for (std::vector<Request>& sent : sent_in_) {
        if (next_event_ <= now) tick(now);
        ++now;
        for (const Request& request : sent) {
            requests_.send(request.sm, addresses_.slice(request.sector), request);
            --sent_by_[request.sm];
            next_event_ = now;
        }
        sent.clear();
    }
}

std::vector<std::uint64_t> Memory::contents() const {
    std::vector<ResidentLine> lines;
    for (const Slice& slice : slices_) slice.cache().list(lines);
    std::stable_sort(lines.begin(), lines.end(), [](const auto& a, const auto& b) { return a.age > b.age; });
    std::vector<std::uint64_t> packed;
    packed.reserve(lines.size());
    for (const ResidentLine& each : lines)
        if (each.line < local_region / line_bytes) packed.push_back(each.line << 12 | each.sectors);
    return packed;
}

void Memory::tick(Cycle now) {
    const int link_ticks = ticks_during(now, machine_.link_rate);
    const int l2_ticks = ticks_during(now, machine_.l2_rate);
    Cycle next = never;
    for (int channel = 0; channel < machine_.dram_channels; ++channel) {
        tick_channel(channel, now);
        next = std::min(next, channels_[channel].next_event(now));
    }
    for (int id = 0; id < machine_.l2_slices; ++id) {
        Slice& slice = slices_[id];
        for (int tick = 0; tick < link_ticks && !slice.replies.empty() && replies_.room(id) > 0; ++tick) {
            const Request reply = slice.replies.pop();
            replies_.send(id, reply.sm, reply);
        }
        for (int tick = 0; tick < l2_ticks; ++tick) slice.tick(requests_.output(id), now);
        next = std::min({next, slice.next_event(now), requests_.output(id).ready_at()});
    }
    if (requests_.is_moving() || replies_.is_moving()) next = now + 1;
    for (int tick = 0; tick < link_ticks; ++tick) {
        requests_.tick(now);
        replies_.tick(now);
    }
    next_event_ = next;
}

void Memory::tick_channel(int number, Cycle now) {
    Channel& channel = channels_[number];
    channel.tick(now);
    while (channel.finished_reads.ready_at() <= now) {
        const Transfer read = channel.finished_reads.pop();
        slices_[read.slice].fills.push(read.cache_place);
    }
    int& favoured = favoured_slice_[number];
    for (int passed = 0; passed < slices_per_channel_;) {
        DelayQueue<Transfer>& transfers = slices_[number * slices_per_channel_ + favoured].transfers;
        const bool ready = transfers.ready_at() <= now;
        if (ready && !channel.has_room()) return;
        if (ready) channel.accept(transfers.pop(), now);
        passed = ready ? 0 : passed + 1;
        if (++favoured == slices_per_channel_) favoured = 0;
    }
}

}  // namespace timing
