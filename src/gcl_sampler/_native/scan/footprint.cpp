#include "footprint.hpp"

#include <algorithm>
#include <tuple>

#include "record.hpp"

namespace gcl {

uint64_t FootprintTracker::Entry::sector_bits() const {
    uint64_t bits = read_sectors;
    for (int sector = 0; sector < 4; ++sector) {
        if (written_bytes[sector]) bits |= 0x10u << sector;
        if (written_bytes[sector] == UINT32_MAX) bits |= 0x100u << sector;
    }
    return bits;
}

void FootprintTracker::Entry::add_fills(Fills& fills) const {
    for (int sector = 0; sector < 4; ++sector) {
        const auto holders = uint64_t(lane_count(l1s[sector]));
        fills.all += holders;
        if (read_sectors >> sector & 1) fills.read += holders;
    }
}

FootprintTracker::Fills FootprintTracker::l1_fills() const {
    Fills fills = forgotten_fills_;
    for (const Entry& entry : entries_)
        if (entry.touched_at) entry.add_fills(fills);
    return fills;
}

FootprintTracker::Entry& FootprintTracker::slot(uint64_t line) {
    const size_t last = entries_.size() - 1;
    // Neighbouring lines stay neighbours in groups of four, which spares cache misses on streams.
    size_t index = (mix(0, line / 4) * 4 + line % 4) & last;
    while (entries_[index].touched_at && entries_[index].line != line) index = (index + 1) & last;
    return entries_[index];
}

void FootprintTracker::touch(uint64_t line, const uint32_t (&bytes)[4], const Access& access) {
    if (used_ * 2 >= entries_.size()) make_room();
    Entry& entry = slot(line);
    used_ += entry.touched_at == 0;
    entry.line = line;
    entry.touched_at = ++clock_;
    entry.last_block = std::max(entry.last_block, uint32_t(access.block));
    entry.writes += access.writes;
    busiest_line_writes_ = std::max<uint64_t>(busiest_line_writes_, entry.writes);
    for (int sector = 0; sector < 4; ++sector) {
        if (!bytes[sector]) continue;
        entry.l1s[sector] |= access.l1;
        if (access.reads) entry.read_sectors |= 1u << sector & 15;
        if (access.writes) entry.written_bytes[sector] |= bytes[sector];
    }
}

void FootprintTracker::make_room() {
    const bool full = used_ >= kMaxLines;
    uint64_t oldest_kept = 1;
    if (full) {
        std::vector<uint64_t> times;
        for (const Entry& entry : entries_)
            if (entry.touched_at) times.push_back(entry.touched_at);
        const auto middle = times.begin() + std::ptrdiff_t(times.size() / 2);
        std::nth_element(times.begin(), middle, times.end());
        oldest_kept = *middle;
    }
    std::vector<Entry> old(entries_.size() * (full ? 1 : 2));
    old.swap(entries_);
    used_ = 0;
    for (const Entry& entry : old) {
        if (entry.touched_at >= oldest_kept) {
            slot(entry.line) = entry;
            ++used_;
        } else {
            entry.add_fills(forgotten_fills_);
            const uint64_t bits = entry.sector_bits();
            forgotten_sectors_ += uint64_t(lane_count((bits | bits >> 4) & 15));
        }
    }
}

std::vector<uint64_t> FootprintTracker::runs() const {
    std::vector<std::tuple<uint32_t, uint64_t, uint64_t>> lines;
    lines.reserve(used_);
    for (const Entry& entry : entries_)
        if (entry.touched_at) lines.emplace_back(entry.last_block, entry.line, entry.sector_bits());
    std::sort(lines.begin(), lines.end());
    std::vector<uint64_t> rows;
    for (const auto& [block, line, bits] : lines) {
        const size_t size = rows.size();
        if (size && rows[size - 3] + rows[size - 2] == line && rows[size - 1] == bits)
            ++rows[size - 2];
        else
            rows.insert(rows.end(), {line, 1, bits});
    }
    return rows;
}

}  // namespace gcl
