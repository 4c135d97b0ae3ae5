// The lines of global memory that one launch touches, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "crowding.hpp"

namespace gcl {

constexpr uint64_t kLineBytes = 128, kSectorBytes = 32;

class FootprintTracker {
public:
    // 128 MiB of lines, more than any L2 holds. Past it the older half is forgotten.
    static constexpr size_t kMaxLines = 1 << 20;

    struct Access {
        uint64_t block;
        uint32_t l1;  // a bit that stands for the SM's L1, or 0 for an access that passes it by
        bool reads;
        uint32_t writes;  // requests
        Moment moment;
    };
    // Sectors that L1s had to take in, were they large enough to lose none, and those of them that are read.
    struct Fills {
        uint64_t all = 0, read = 0;
    };

    // A line opens a row of DRAM, unless the line before it in that row is first touched at about the same time.
    // Rows are laid out as on Accel-Sim's RTX 2060, and other GPUs' differ little in size.
    struct RowOpenings {
        uint64_t by_turn = 0, by_trip = 0;  // if the same time means the same turn, or the same trip
        uint64_t busiest_bank = 0;          // by turn
    };

    // `bytes` has a bit for each byte touched, one word for each sector.
    void touch(uint64_t line, const uint32_t (&bytes)[4], const Access& access);
    Fills l1_fills() const;
    RowOpenings row_openings() const;

    // Rows of (first line, lines, sector bits) as gpu.l2.Footprint holds them. The order is by the last block
    // to touch each line, which is the same for the raw and the grouped form.
    std::vector<uint64_t> runs() const;
    uint64_t line_count() const { return used_; }
    uint64_t forgotten_sectors() const { return forgotten_sectors_; }
    uint64_t busiest_line_writes() const { return busiest_line_writes_; }

private:
    struct Entry {
        uint64_t line = 0, touched_at = 0;  // touched_at 0 marks a free slot
        uint32_t written_bytes[4] = {}, l1s[4] = {};
        uint32_t last_block = 0;
        uint32_t writes : 28, read_sectors : 4;
        uint32_t first_turn = UINT32_MAX, first_trip = UINT32_MAX;

        uint64_t sector_bits() const;
        void add_fills(Fills& fills) const;
    };

    size_t place_of(uint64_t line) const;
    Entry& slot(uint64_t line) { return entries_[place_of(line)]; }
    void make_room();

    std::vector<Entry> entries_ = std::vector<Entry>(64);
    size_t used_ = 0;
    Fills forgotten_fills_;
    uint64_t clock_ = 0, forgotten_sectors_ = 0, busiest_line_writes_ = 0;
};

}  // namespace gcl
