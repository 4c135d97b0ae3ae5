// Two LRU caches of sectored lines, one fully associative and one with sets, driven by the runs of gpu.l2.Footprint.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <bitset>
#include <list>
#include <unordered_map>
#include <vector>

#include "timing/addresses.hpp"

namespace nb = nanobind;

namespace {

using Runs = nb::ndarray<const uint64_t, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu>;

uint64_t sectors(uint64_t bits) { return std::bitset<4>(bits).count(); }

template <typename Visit>
void for_each_line(const Runs& runs, Visit visit) {
    for (size_t run = 0; run < runs.shape(0); ++run)
        for (uint64_t offset = 0; offset < runs(run, 1); ++offset) visit(runs(run, 0) + offset, runs(run, 2));
}

// Sectors, in the order of gpu.l2.Traffic.
struct Traffic {
    uint64_t read_hits = 0, read_misses = 0, write_hits = 0, write_misses = 0, write_backs = 0;

    auto as_tuple() const { return std::tuple(read_hits, read_misses, write_hits, write_misses, write_backs); }
};

struct Line {
    uint64_t number, readable, dirty;

    void touch(uint64_t bits, Traffic& traffic) {
        const uint64_t read = bits & 15, written = bits >> 4 & 15, filled = bits >> 8 & 15;
        traffic.read_hits += sectors(read & readable);
        traffic.read_misses += sectors(read & ~readable);
        traffic.write_hits += sectors(written & (readable | dirty | read));
        traffic.write_misses += sectors(written & ~(readable | dirty | read));
        // A write fetches nothing, so a sector written in part must still come from DRAM to be read.
        readable |= read | filled;
        dirty |= written;
    }
};

void append(std::vector<uint64_t>& rows, const Line& line) {
    const uint64_t bits = line.readable | line.dirty << 4 | (line.readable & line.dirty) << 8;
    const size_t size = rows.size();
    if (size && rows[size - 3] + rows[size - 2] == line.number && rows[size - 1] == bits)
        ++rows[size - 2];
    else
        rows.insert(rows.end(), {line.number, 1, bits});
}

class Cache {
public:
    explicit Cache(size_t capacity_lines) : capacity_(capacity_lines) {}

    auto touch(const Runs& runs) {
        Traffic traffic;
        for_each_line(runs, [&](uint64_t number, uint64_t bits) {
            const auto [entry, is_new] = index_.try_emplace(number);
            if (is_new)
                entry->second = lines_.insert(lines_.end(), Line{number, 0, 0});
            else
                lines_.splice(lines_.end(), lines_, entry->second);
            lines_.back().touch(bits, traffic);
            if (lines_.size() > capacity_) {
                traffic.write_backs += sectors(lines_.front().dirty);
                index_.erase(lines_.front().number);
                lines_.pop_front();
            }
        });
        return traffic.as_tuple();
    }

    nb::bytes contents() const {
        std::vector<uint64_t> rows;
        for (const Line& line : lines_) append(rows, line);
        return nb::bytes(rows.data(), rows.size() * sizeof(uint64_t));
    }

private:
    size_t capacity_;
    std::list<Line> lines_;  // least recently used first
    std::unordered_map<uint64_t, std::list<Line>::iterator> index_;
};

// Only the fields that place a line are filled in. `layout` is a gpu.l2.L2Layout.
timing::Machine machine_with(nb::handle layout) {
    timing::Machine machine{};
    machine.l2_slices = nb::cast<int>(layout.attr("slices"));
    machine.hashed_slices = nb::cast<bool>(layout.attr("hashed_slices"));
    machine.l2.sets = nb::cast<int>(layout.attr("sets"));
    machine.l2.hashed_sets = nb::cast<bool>(layout.attr("hashed_sets"));
    machine.dram_channels = nb::cast<int>(layout.attr("channels"));
    machine.channel_shift = nb::cast<int>(layout.attr("channel_shift"));
    machine.bank_mask = nb::cast<uint64_t>(layout.attr("bank_mask"));
    return machine;
}

class SetCache {
public:
    explicit SetCache(nb::handle layout)
        : machine_(machine_with(layout)),
          addresses_(machine_),
          ways_(nb::cast<size_t>(layout.attr("ways"))),
          sets_(size_t(machine_.l2_slices) * machine_.l2.sets) {}
    SetCache(const SetCache&) = delete;

    auto touch(const Runs& runs) {
        Traffic traffic;
        for_each_line(runs, [&](uint64_t number, uint64_t bits) {
            std::vector<Way>& set = sets_[set_of(number)];
            auto way = std::find_if(set.begin(), set.end(), [&](const Way& each) { return each.line.number == number; });
            if (way == set.end()) {
                way = set.size() < ways_ ? set.emplace(set.end()) : std::min_element(set.begin(), set.end());
                traffic.write_backs += sectors(way->line.dirty);
                way->line = {number, 0, 0};
            }
            way->used = ++uses_;
            way->line.touch(bits, traffic);
        });
        return traffic.as_tuple();
    }

    nb::bytes contents() const {
        std::vector<Way> ways;
        for (const std::vector<Way>& set : sets_) ways.insert(ways.end(), set.begin(), set.end());
        std::sort(ways.begin(), ways.end());
        std::vector<uint64_t> rows;
        for (const Way& way : ways) append(rows, way.line);
        return nb::bytes(rows.data(), rows.size() * sizeof(uint64_t));
    }

    nb::bytes sets_of(nb::ndarray<const uint64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu> lines) const {
        std::vector<int64_t> sets(lines.size());
        for (size_t place = 0; place < sets.size(); ++place) sets[place] = set_of(lines(place));
        return nb::bytes(sets.data(), sets.size() * sizeof(int64_t));
    }

private:
    struct Way {
        Line line;
        uint64_t used;

        bool operator<(const Way& other) const { return used < other.used; }
    };

    int64_t set_of(uint64_t line) const {
        const uint64_t sector = line * timing::sectors_per_line;
        return int64_t(addresses_.slice(sector)) * machine_.l2.sets + addresses_.l2_set(sector);
    }

    timing::Machine machine_;
    timing::AddressMap addresses_;
    size_t ways_;
    std::vector<std::vector<Way>> sets_;  // of all slices
    uint64_t uses_ = 0;
};

}  // namespace

NB_MODULE(_cache, module) {
    nb::class_<Cache>(module, "Cache")
        .def(nb::init<size_t>())
        .def("touch", &Cache::touch, nb::call_guard<nb::gil_scoped_release>())
        .def("contents", &Cache::contents);
    nb::class_<SetCache>(module, "SetCache")
        .def(nb::init<nb::handle>())
        .def("touch", &SetCache::touch, nb::call_guard<nb::gil_scoped_release>())
        .def("contents", &SetCache::contents)
        .def("sets_of", &SetCache::sets_of);
}
