// A sectored, set-associative LRU cache, with the requests that wait for its misses. Both levels use it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "containers.hpp"
#include "machine.hpp"

namespace timing {

struct ResidentLine {
    std::uint64_t age;  // in uses of its cache
    std::uint64_t line;
    unsigned sectors;  // four bits each for those readable, those written, and those written in full
};

class Cache {
public:
    // `merged` found its sector on the way. `refused` changed nothing, and must be tried again.
    enum class Outcome : std::uint8_t { hit, merged, miss, refused };

    struct Lookup {
        Outcome outcome;
        int place = 0;  // of a read's miss, for `fill`
        int dirty_sectors_evicted = 0;
        std::uint64_t evicted_sector = 0;  // the first of its line
    };

    // Written lines are evicted only while they are `written_percent` of the cache or more.
    Cache(int lines, const CacheLimits& limits, int written_percent);

    // Unless it hits or is refused, the request waits here for `fill`.
    Lookup read(const Request& request, int set, bool may_miss);
    // Writes fetch nothing, so a partly written sector still misses on a read.
    Lookup write(const Request& request, int set);
    // Moves the requests that waited for the sector to `served`.
    void fill(int place, Reason source, Queue<Request>& served);
    void invalidate();
    // Makes the line the most recently used, in no time and with no write-back. The masks have a bit for each
    // sector: those that were read, those that were written, and those of them that were written in full.
    void preload(std::uint64_t line, int set, unsigned read, unsigned written, unsigned filled);
    // A read or write that takes no time: a sector that misses is there at once.
    Lookup touch(const Request& request, int set);
    // Adds the lines that are here, with their sectors as for `preload`.
    void list(std::vector<ResidentLine>& lines) const;

private:
    static constexpr int none = -1;

    struct Sector {
        std::uint32_t written;  // a bit for each dirty byte
        std::int32_t last_waiter;
        std::int32_t waiters;
        bool readable;
    };
    struct Tag {
        std::uint64_t line = ~0ull;
        std::uint64_t used : 62;
        std::uint64_t written : 1;
        std::uint64_t awaited : 1;
    };
    struct Waiter {
        Request request;
        int next;  // the last one's is the first
    };
    using Line = std::array<Sector, sectors_per_line>;

    int find(std::uint64_t line, int set);
    int allocate(std::uint64_t line, int set, Lookup& lookup);
    void mark_written(int way, Sector& sector, std::uint32_t bytes);

    CacheLimits limits_;
    int ways_;
    int kept_written_lines_;
    // Most launches touch little of a cache, so these are made on first use.
    std::vector<Tag> tags_;
    std::unique_ptr<Line[]> lines_;
    std::vector<std::uint8_t> fingerprints_;  // of the tags, since a set can have hundreds of ways to search
    Pool<Waiter> waiters_;
    std::uint64_t uses_ = 0;
    int written_lines_ = 0;
    int outstanding_ = 0;
};

}  // namespace timing
