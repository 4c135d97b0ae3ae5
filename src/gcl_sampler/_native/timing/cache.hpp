// A sectored, set-associative LRU cache that remembers when each sector arrives.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "machine.hpp"

namespace timing {

// Spreads strided numbers evenly over `buckets`, and consecutive ones perfectly.
inline std::uint64_t spread(std::uint64_t number, std::uint64_t buckets) {
    const std::uint64_t turn = (number / buckets * 0x9E3779B97F4A7C15ull) >> 32;
    return (number + turn) % buckets;
}

struct Sector {
    Cycle arrives;          // never, while it cannot be read
    std::uint32_t written;  // a bit for each dirty byte
    Reason source;

    bool readable() const { return arrives != never; }

    // Writes fetch nothing, so a partly written sector still misses on a read. Returns a hit.
    bool write(std::uint32_t bytes, Cycle time) {
        const bool present = readable() || written != 0;
        written |= bytes;
        if (written == ~0u && !readable()) arrives = time;
        return present;
    }
};

class Cache {
public:
    struct Found {
        Sector& sector;
        std::uint64_t evicted_line;
        int dirty_sectors_evicted;
    };

    Cache(int lines, int ways)
        : ways_(std::min(ways, lines)), sets_(lines / ways_), lines_(new Line[sets_ * ways_]) {}

    // The sector's place, made by evicting a line if need be.
    Found find(std::uint64_t line, int sector) {
        if (tags_.empty()) tags_.assign(sets_ * ways_, Tag{});
        Tag* const set = &tags_[spread(line, sets_) * ways_];
        Tag* tag = std::find_if(set, set + ways_, [line](const Tag& t) { return t.line == line; });
        std::uint64_t evicted = 0;
        int dirty = 0;
        if (tag == set + ways_) {
            tag = std::min_element(set, set + ways_, [](const Tag& a, const Tag& b) { return a.used < b.used; });
            Line& victim = lines_[tag - tags_.data()];
            if (tag->used != 0)
                for (const Sector& old : victim) dirty += old.written != 0;
            victim.fill({never, 0, Reason::l2});
            evicted = std::exchange(tag->line, line);
        }
        tag->used = ++uses_;
        return {lines_[tag - tags_.data()][sector], evicted, dirty};
    }

    void clear() { tags_.clear(); }

private:
    struct Tag {
        std::uint64_t line = ~0ull;
        std::uint64_t used = 0;
    };
    using Line = std::array<Sector, sectors_per_line>;

    std::size_t ways_;
    std::size_t sets_;
    // Most launches touch little of a cache, so tags are made on first use and lines on a miss.
    std::vector<Tag> tags_;
    std::unique_ptr<Line[]> lines_;
    std::uint64_t uses_ = 0;
};

}  // namespace timing
