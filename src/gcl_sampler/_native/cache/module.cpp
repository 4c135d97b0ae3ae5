// A fully associative LRU cache of sectored lines, driven by the runs of gpu.l2.Footprint.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include <bitset>
#include <list>
#include <unordered_map>
#include <vector>

namespace nb = nanobind;

namespace {

using Runs = nb::ndarray<const uint64_t, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu>;

uint64_t sectors(uint64_t bits) { return std::bitset<4>(bits).count(); }

template <typename Visit>
void for_each_line(const Runs& runs, Visit visit) {
    for (size_t run = 0; run < runs.shape(0); ++run)
        for (uint64_t offset = 0; offset < runs(run, 1); ++offset) visit(runs(run, 0) + offset, runs(run, 2));
}

class Cache {
public:
    explicit Cache(size_t capacity_lines) : capacity_(capacity_lines) {}

    std::tuple<uint64_t, uint64_t, uint64_t, uint64_t, uint64_t> touch(const Runs& runs) {
        uint64_t read_hits = 0, read_misses = 0, write_hits = 0, write_misses = 0, write_backs = 0;
        for_each_line(runs, [&](uint64_t number, uint64_t bits) {
            const auto [entry, is_new] = index_.try_emplace(number);
            if (is_new)
                entry->second = lines_.insert(lines_.end(), Line{number, 0, 0});
            else
                lines_.splice(lines_.end(), lines_, entry->second);
            Line& line = lines_.back();
            const uint64_t read = bits & 15, written = bits >> 4 & 15, filled = bits >> 8 & 15;
            read_hits += sectors(read & line.readable);
            read_misses += sectors(read & ~line.readable);
            write_hits += sectors(written & (line.readable | line.dirty | read));
            write_misses += sectors(written & ~(line.readable | line.dirty | read));
            // A write fetches nothing, so a sector written in part must still come from DRAM to be read.
            line.readable |= read | filled;
            line.dirty |= written;
            if (lines_.size() > capacity_) {
                write_backs += sectors(lines_.front().dirty);
                index_.erase(lines_.front().number);
                lines_.pop_front();
            }
        });
        return {read_hits, read_misses, write_hits, write_misses, write_backs};
    }

    nb::bytes contents() const {
        std::vector<uint64_t> rows;
        for (const Line& line : lines_) append(rows, line);
        return nb::bytes(rows.data(), rows.size() * sizeof(uint64_t));
    }

    nb::bytes resident(const Runs& runs) const {
        std::vector<uint64_t> rows;
        for_each_line(runs, [&](uint64_t number, uint64_t) {
            if (const auto entry = index_.find(number); entry != index_.end()) append(rows, *entry->second);
        });
        return nb::bytes(rows.data(), rows.size() * sizeof(uint64_t));
    }

private:
    struct Line {
        uint64_t number, readable, dirty;
    };

    static void append(std::vector<uint64_t>& rows, const Line& line) {
        const uint64_t bits = line.readable | line.dirty << 4 | (line.readable & line.dirty) << 8;
        const size_t size = rows.size();
        if (size && rows[size - 3] + rows[size - 2] == line.number && rows[size - 1] == bits)
            ++rows[size - 2];
        else
            rows.insert(rows.end(), {line.number, 1, bits});
    }

    size_t capacity_;
    std::list<Line> lines_;  // least recently used first
    std::unordered_map<uint64_t, std::list<Line>::iterator> index_;
};

}  // namespace

NB_MODULE(_cache, module) {
    nb::class_<Cache>(module, "Cache")
        .def(nb::init<size_t>())
        .def("touch", &Cache::touch, nb::call_guard<nb::gil_scoped_release>())
        .def("contents", &Cache::contents)
        .def("resident", &Cache::resident);
}
