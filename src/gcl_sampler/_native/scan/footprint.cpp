#include "footprint.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "record.hpp"

namespace gcl {
namespace {

// Consecutive lines go round the slices. Each slice fills a row, and then moves to the next of its banks.
constexpr uint64_t kSlices = Crowding::kSliceCounts.back(), kRowLines = 16, kSliceBanks = 8;
// Blocks that are further apart than this do not start together.
constexpr int64_t kNearBlocks = 64;

}  // namespace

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

FootprintTracker::RowOpenings FootprintTracker::row_openings() const {
    RowOpenings openings;
    uint32_t by_bank[kSliceBanks][kSlices] = {};
    for (const Entry& entry : entries_) {
        if (!entry.touched_at) continue;
        const Entry& before = entries_[place_of(entry.line - kSlices)];
        const bool is_near = before.touched_at && std::abs(int64_t{before.last_block} - entry.last_block) <= kNearBlocks;
        openings.by_trip += !is_near || before.first_trip != entry.first_trip;
        if (is_near && before.first_turn == entry.first_turn) continue;
        ++openings.by_turn;
        uint32_t& own = by_bank[entry.line / (kSlices * kRowLines) % kSliceBanks][entry.line % kSlices];
        openings.busiest_bank = std::max<uint64_t>(openings.busiest_bank, ++own);
    }
    return openings;
}

size_t FootprintTracker::place_of(uint64_t line) const {
    const size_t last = entries_.size() - 1;
    // Neighbouring lines stay neighbours in groups of four, which spares cache misses on streams.
    size_t index = (mix(0, line / 4) * 4 + line % 4) & last;
    while (entries_[index].touched_at && entries_[index].line != line) index = (index + 1) & last;
    return index;
}

void FootprintTracker::touch(uint64_t line, const uint32_t (&bytes)[4], const Access& access) {
    if (used_ * 2 >= entries_.size()) make_room();
    Entry& entry = slot(line);
    used_ += entry.touched_at == 0;
    entry.line = line;
    entry.touched_at = ++clock_;
    entry.last_block = std::max(entry.last_block, uint32_t(access.block));
    entry.first_turn = std::min(entry.first_turn, uint32_t(access.moment.turn));
    entry.first_trip = std::min(entry.first_trip, uint32_t(access.moment.trips));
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
