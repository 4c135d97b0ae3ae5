#include "memory.hpp"

namespace timing {

Memory::Memory(const Machine& machine, Counters& counters)
    : machine_(machine),
      counters_(counters),
      channels_(machine.dram_channels, {Port(machine.dram_sector_cycles), Port(machine.dram_row_cycles)}) {
    for (int i = 0; i < machine.l2_slices; ++i)
        slices_.push_back({Cache(machine.l2_slice_lines, machine.l2_ways), Port(machine.l2_sector_cycles)});
}

Arrival Memory::request(Access access, bool write, Cycle& taken) {
    const std::uint64_t line = access.sector / sectors_per_line;
    const std::uint64_t line_in_slice = line / slices_.size();
    const std::size_t index = machine_.hashed_slices ? spread(line, slices_.size()) : line % slices_.size();
    Slice& slice = slices_[index];
    Channel& channel = channels_[index * channels_.size() / slices_.size()];

    taken = slice.port.book(taken);
    const Cycle time = taken + machine_.l2_latency;
    auto [sector, victim, write_backs] = slice.cache.find(line_in_slice, access.sector % sectors_per_line);
    ++counters_.l2_accesses;
    counters_.dram_writes += write_backs;
    Cycle written_back = 0;
    while (write_backs-- > 0) written_back = transfer(slice, channel, victim, time);

    if (write) {
        counters_.l2_misses += !sector.write(access.bytes, time);
        // A store cannot have its line before the victim has left, so DRAM paces a stream of them.
        return later({time, Reason::l2}, {written_back, Reason::dram});
    }
    if (!sector.readable()) {
        ++counters_.l2_misses;
        ++counters_.dram_reads;
        sector.arrives = transfer(slice, channel, line_in_slice, time) + machine_.dram_latency;
        sector.source = Reason::dram;
    }
    return later({time, Reason::l2}, {sector.arrives, sector.source});
}

// Opens the line's row if need be, and returns when one of its sectors has the bus.
Cycle Memory::transfer(Slice& slice, Channel& channel, std::uint64_t line_in_slice, Cycle time) {
    const std::uint64_t row = line_in_slice / lines_per_row;
    std::uint64_t& open_row = slice.open_rows[row % banks_per_slice];
    if (open_row != row) {
        open_row = row;
        time = channel.row_opener.book(time) + machine_.dram_row_latency;
    }
    return channel.bus.book(time);
}

void Memory::forget_before(Cycle time) {
    for (Slice& slice : slices_) slice.port.forget_before(time);
    for (Channel& channel : channels_) {
        channel.bus.forget_before(time);
        channel.row_opener.forget_before(time);
    }
}

}  // namespace timing
