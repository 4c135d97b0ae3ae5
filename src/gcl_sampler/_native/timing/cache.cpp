#include "cache.hpp"

#include <algorithm>
#include <cstring>

namespace timing {
namespace {

std::uint8_t fingerprint(std::uint64_t line) { return line * 0x9E3779B97F4A7C15ull >> 56; }

}  // namespace

Cache::Cache(int lines, const CacheLimits& limits, int written_percent)
    : limits_(limits),
      ways_(std::max(1, lines / limits.sets)),
      kept_written_lines_(static_cast<int>((std::int64_t{ways_} * limits.sets * written_percent + 99) / 100)) {}

Cache::Lookup Cache::read(const Request& request, int set, bool may_miss) {
    const std::uint64_t line = request.sector / sectors_per_line;
    const int part = request.sector % sectors_per_line;
    int way = find(line, set);
    const bool readable = way != none && lines_[way][part].readable;
    const int waiters = way == none ? 0 : lines_[way][part].waiters;

    Lookup lookup{waiters > 0 ? Outcome::merged : readable ? Outcome::hit : Outcome::miss};
    if (lookup.outcome != Outcome::hit) {
        const bool has_room = waiters > 0 ? waiters < limits_.merged : outstanding_ < limits_.outstanding;
        if (!may_miss || !has_room) return {Outcome::refused};
        if (way == none && (way = allocate(line, set, lookup)) == none) return {Outcome::refused};
    }
    tags_[way].used = ++uses_;
    Sector& sector = lines_[way][part];
    if (request.kind == Request::Kind::atomic) mark_written(way, sector, request.bytes);
    if (lookup.outcome == Outcome::hit) return lookup;

    const int waiter = waiters_.add({request, none});
    if (sector.waiters++ == 0) {
        ++outstanding_;
        sector.last_waiter = waiter;
        waiters_[waiter].next = waiter;
    }
    waiters_[waiter].next = waiters_[sector.last_waiter].next;
    waiters_[sector.last_waiter].next = waiter;
    sector.last_waiter = waiter;
    tags_[way].awaited = true;
    lookup.place = way * sectors_per_line + part;
    return lookup;
}

Cache::Lookup Cache::write(const Request& request, int set) {
    const std::uint64_t line = request.sector / sectors_per_line;
    Lookup lookup{Outcome::miss};
    int way = find(line, set);
    if (way == none && (way = allocate(line, set, lookup)) == none) return {Outcome::refused};
    tags_[way].used = ++uses_;
    Sector& sector = lines_[way][request.sector % sectors_per_line];
    if (sector.readable || sector.written != 0 || sector.waiters > 0) lookup.outcome = Outcome::hit;
    mark_written(way, sector, request.bytes);
    sector.readable |= sector.written == ~0u;
    return lookup;
}

void Cache::fill(int place, Reason source, Queue<Request>& served) {
    Line& line = lines_[place / sectors_per_line];
    Sector& sector = line[place % sectors_per_line];
    for (int waiter = waiters_[sector.last_waiter].next; sector.waiters > 0; --sector.waiters) {
        waiters_[waiter].request.source = source;
        served.push(waiters_[waiter].request);
        waiters_.release(waiter);
        waiter = waiters_[waiter].next;
    }
    sector.readable = true;
    --outstanding_;
    tags_[place / sectors_per_line].awaited =
        std::any_of(line.begin(), line.end(), [](const Sector& each) { return each.waiters > 0; });
}

void Cache::invalidate() {
    for (Tag& tag : tags_) {
        if (tag.awaited) continue;
        written_lines_ -= tag.written;
        tag = {~0ull, 0, false, false};
    }
}

void Cache::preload(std::uint64_t line, int set, unsigned read, unsigned written, unsigned filled) {
    Lookup evicted{Outcome::miss};
    int way = find(line, set);
    if (way == none && (way = allocate(line, set, evicted)) == none) return;
    tags_[way].used = ++uses_;
    for (int part = 0; part < sectors_per_line; ++part) {
        Sector& sector = lines_[way][part];
        // Which bytes of a partly written sector are dirty is not known, so the first stands for them.
        if (written >> part & 1) mark_written(way, sector, filled >> part & 1 ? ~0u : 1u);
        sector.readable |= (read | filled) >> part & 1;
    }
}

Cache::Lookup Cache::touch(const Request& request, int set) {
    if (request.kind == Request::Kind::write) return write(request, set);
    const std::uint64_t line = request.sector / sectors_per_line;
    Lookup lookup{Outcome::miss};
    int way = find(line, set);
    if (way == none && (way = allocate(line, set, lookup)) == none) return lookup;
    tags_[way].used = ++uses_;
    Sector& sector = lines_[way][request.sector % sectors_per_line];
    if (sector.readable || sector.waiters > 0) lookup.outcome = Outcome::hit;
    if (request.kind == Request::Kind::atomic) mark_written(way, sector, request.bytes);
    sector.readable = true;
    return lookup;
}

void Cache::list(std::vector<ResidentLine>& lines) const {
    for (std::size_t way = 0; way < tags_.size(); ++way) {
        if (tags_[way].used == 0) continue;
        unsigned bits = 0;
        for (int part = 0; part < sectors_per_line; ++part) {
            const Sector& sector = lines_[way][part];
            const bool readable = sector.readable || sector.waiters > 0;
            bits |= (readable | (sector.written != 0) << 4 | (sector.written == ~0u) << 8) << part;
        }
        lines.push_back({uses_ - tags_[way].used, tags_[way].line, bits});
    }
}

int Cache::find(std::uint64_t line, int set) {
    if (tags_.empty()) {
        tags_.assign(static_cast<std::size_t>(ways_) * limits_.sets, {~0ull, 0, false, false});
        lines_.reset(new Line[tags_.size()]);
        fingerprints_.resize(tags_.size());
    }
    const std::uint8_t* const first = fingerprints_.data();
    for (int way = set * ways_, end = way + ways_;; ++way) {
        const void* match = std::memchr(first + way, fingerprint(line), end - way);
        if (match == nullptr) return none;
        way = static_cast<int>(static_cast<const std::uint8_t*>(match) - first);
        if (tags_[way].line == line) return way;
    }
}

// Gives the line the place of the one least recently used. Lines that await a fill must stay.
int Cache::allocate(std::uint64_t line, int set, Lookup& lookup) {
    const auto oldest = [&](bool spare_written, bool& any_awaited) {
        int found = none;
        std::uint64_t used = ~0ull;
        for (int way = set * ways_; way < (set + 1) * ways_ && used != 0; ++way) {
            const Tag& tag = tags_[way];
            any_awaited |= tag.awaited;
            if (tag.used >= used || tag.awaited || (spare_written && tag.written)) continue;
            found = way;
            used = tag.used;
        }
        return found;
    };
    bool any_awaited = false;
    int way = oldest(written_lines_ < kept_written_lines_, any_awaited);
    // With no fill to come, waiting for a clean line would never end.
    if (way == none && !any_awaited) way = oldest(false, any_awaited);
    if (way == none) return none;

    if (tags_[way].written) {
        --written_lines_;
        for (const Sector& sector : lines_[way]) lookup.dirty_sectors_evicted += sector.written != 0;
        lookup.evicted_sector = tags_[way].line * sectors_per_line;
    }
    tags_[way] = {line, 0, false, false};
    lines_[way].fill({0, none, 0, false});
    fingerprints_[way] = fingerprint(line);
    return way;
}

void Cache::mark_written(int way, Sector& sector, std::uint32_t bytes) {
    sector.written |= bytes;
    written_lines_ += !tags_[way].written;
    tags_[way].written = true;
}

}  // namespace timing
