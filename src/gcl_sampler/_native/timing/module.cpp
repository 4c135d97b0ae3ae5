#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "device.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace timing;

namespace {

template <typename T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T>
Column<T> column(nb::handle records, const char* name) {
    return nb::cast<Column<T>>(records.attr(name));
}

bool are_offsets(const Column<std::int64_t>& offsets, std::size_t rows, std::size_t end) {
    const std::int64_t* first = offsets.data();
    return offsets.size() == rows + 1 && first[0] >= 0 && std::is_sorted(first, first + rows + 1) &&
           static_cast<std::size_t>(first[rows]) <= end;
}

void make_instruction(Instruction* place, Unit unit, Action action, Space space, int latency, int interval, int width,
                      int open_groups, std::vector<unsigned> destinations, std::vector<unsigned> sources) {
    RegisterSet registers;
    for (unsigned& reg : destinations) registers.set(reg %= register_count);
    for (const unsigned reg : sources) registers.set(reg % register_count);
    std::sort(sources.begin(), sources.end());
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
    new (place) Instruction{unit, action, space, latency, interval, std::clamp(width, 1, sector_bytes), open_groups,
                            std::move(destinations), std::move(sources), registers};
}

// `item` is (instructions not given before, each record's index among all given so far, records).
void append(Program& program, nb::handle item, const Launch& launch, const Machine& machine) {
    for (nb::handle added : nb::object(item[0])) program.instructions.push_back(nb::cast<const Instruction&>(added));
    const auto instruction = nb::cast<Column<std::uint32_t>>(item[1]);
    const nb::object records = item[2];
    const auto warp_block = column<std::int64_t>(records, "warp_block");
    const auto warp_index = column<std::int32_t>(records, "warp_index");
    const auto warp_offsets = column<std::int64_t>(records, "warp_offsets");
    const auto mask = column<std::uint32_t>(records, "mask");
    const auto address_offsets = column<std::int64_t>(records, "address_offsets");
    const auto addresses = column<std::uint64_t>(records, "addresses");
    if (warp_index.size() != warp_block.size() || mask.size() != instruction.size() ||
        !are_offsets(warp_offsets, warp_block.size(), instruction.size()) ||
        !are_offsets(address_offsets, instruction.size(), addresses.size()))
        throw std::invalid_argument("the records' columns do not fit together");

    nb::gil_scoped_release released;
    program.append({warp_block.size(), warp_block.data(), warp_index.data(), warp_offsets.data(), instruction.data(),
                    mask.data(), address_offsets.data(), addresses.data()},
                   launch, machine);
}

// A table with `width` columns.
template <typename T>
nb::object to_numpy(std::vector<T> cells, std::size_t width) {
    auto* owned = new std::vector<T>(std::move(cells));
    nb::capsule owner(owned, [](void* cells) noexcept { delete static_cast<std::vector<T>*>(cells); });
    return nb::cast(nb::ndarray<nb::numpy, T>(owned->data(), {owned->size() / width, width}, owner));
}

nb::object to_numpy(const std::vector<ReasonCycles>& rows) {
    std::vector<std::int64_t> cells;
    for (const ReasonCycles& row : rows) cells.insert(cells.end(), row.begin(), row.end());
    return to_numpy(std::move(cells), reason_count);
}

nb::dict to_python(const Counters& counters) {
    nb::dict counts;
    counts["cycles"] = counters.cycles;
    counts["thread_instructions"] = counters.thread_instructions;
    counts["warp_instructions"] = counters.warp_instructions;
    counts["l1_accesses"] = counters.l1_accesses;
    counts["l1_misses"] = counters.l1_misses;
    counts["l2_accesses"] = counters.l2_accesses;
    counts["l2_misses"] = counters.l2_misses;
    counts["dram_reads"] = counters.dram_reads;
    counts["dram_writes"] = counters.dram_writes;
    return counts;
}

nb::list to_python(std::vector<Snapshot> course, int warps_per_block) {
    nb::list snapshots;
    for (Snapshot& each : course) {
        each.counters.cycles = each.time;
        const nb::object l2 = each.has_l2 ? to_numpy(std::move(each.l2), 1) : nb::none();
        // On average, an access that is under way is halfway through its trip.
        const Cycle trip = 2 * each.unanswered_cycles / std::max<std::int64_t>(1, each.unanswered);
        snapshots.append(nb::make_tuple(to_python(each.counters), each.counters.thread_instructions - each.in_flight,
                                        trip, each.blocks_dealt, to_numpy(std::move(each.blocks), 2),
                                        to_numpy(std::move(each.positions), warps_per_block), l2));
    }
    return snapshots;
}

nb::dict to_python(Outcome outcome, const Launch& launch) {
    const Counters& counters = outcome.counters;
    const Recorder& recorder = outcome.recorder;
    std::vector<std::int64_t> tasks, milestones;
    for (const Task& task : recorder.tasks) {
        tasks.insert(tasks.end(), {static_cast<int>(task.kind), task.parent, task.index, task.sm, task.start,
                                   task.milestones.back().time, static_cast<std::int64_t>(task.milestones.size())});
        for (const Milestone& m : task.milestones)
            milestones.insert(milestones.end(), {m.time, static_cast<int>(m.reason), m.instruction, m.cause});
    }
    nb::dict result;
    result["counters"] = to_python(counters);
    result["busy_sm_cycles"] = counters.busy_sm_cycles;
    result["slot_wait_cycles"] = recorder.slot_wait_cycles;
    result["bin_cycles"] = recorder.bin_cycles;
    result["totals"] = to_numpy(recorder.totals);
    result["timeline"] = to_numpy(recorder.timeline);
    result["tasks"] = to_numpy(std::move(tasks), 7);
    result["milestones"] = to_numpy(std::move(milestones), 4);
    nb::list skips;
    for (const Skip& skip : outcome.history.skips)
        skips.append(nb::make_tuple(to_python(skip.measured.work), skip.measured.error, to_python(skip.work),
                                    skip.warp_cycles, skip.later_pace));
    result["skips"] = skips;
    result["skipped_executions"] = to_numpy(std::move(outcome.history.skipped_executions), 1);
    result["course"] = to_python(std::move(outcome.history.course), launch.warps_per_block);
    return result;
}

// Copies the attribute of the same name.
#define READ(field) target.field = nb::cast<decltype(target.field)>(source.attr(#field))

CacheLimits read_cache(nb::handle source) {
    CacheLimits target{};
    READ(sets), READ(hashed_sets), READ(outstanding), READ(merged), READ(miss_queue);
    return target;
}

DramTiming read_dram(nb::handle source) {
    DramTiming target{};
    READ(banks), READ(bank_groups), READ(ccd), READ(ccdl), READ(rrd), READ(rcd), READ(ras), READ(rp), READ(rc);
    READ(cl), READ(wl), READ(cdlr), READ(wr), READ(rtpl);
    return target;
}

Machine read_machine(nb::handle source) {
    Machine target{};
    target.l1 = read_cache(source.attr("l1"));
    target.l2 = read_cache(source.attr("l2"));
    target.dram = read_dram(source.attr("dram"));
    READ(sm_count), READ(warps_per_sm), READ(launch_latency), READ(schedulers), READ(greedy), READ(collectors);
    READ(register_banks), READ(register_reads), READ(shared_latency), READ(shared_banks);
    READ(l1_latency), READ(l1_banks), READ(l1_written_percent);
    READ(link_rate), READ(link_input_buffer), READ(link_output_buffer);
    READ(l2_rate), READ(l2_slices), READ(l2_slice_lines), READ(l2_latency), READ(hashed_slices);
    READ(dram_rate), READ(dram_channels), READ(dram_latency), READ(dram_burst_bytes), READ(dram_burst_cycles);
    READ(dram_queue), READ(dram_in_flight), READ(dram_reorders), READ(dram_row_bus);
    READ(channel_shift), READ(bank_mask), READ(row_mask);
    return target;
}

nb::dict run(Device& device, const Launch& launch, const Detail& detail, const Manner& manner, nb::iterable batches) {
    nb::iterator batch = nb::iter(batches);
    bool first = true;
    const auto read = [&](Program& program) {
        nb::gil_scoped_acquire acquired;
        if (!std::exchange(first, false)) ++batch;
        if (batch == nb::iterator::sentinel()) return false;
        append(program, *batch, launch, device.machine());
        return true;
    };
    Outcome outcome = [&] {
        nb::gil_scoped_release released;
        return device.run(launch, detail, manner, read);
    }();
    return to_python(std::move(outcome), launch);
}

// `runs` is as gpu.l2.Footprint holds them.
void warm(Device& device, nb::ndarray<const std::uint64_t, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu> runs) {
    for (std::size_t run = 0; run < runs.shape(0); ++run) {
        const std::uint64_t first = runs(run, 0), count = runs(run, 1), bits = runs(run, 2);
        for (std::uint64_t line = first; line < first + count; ++line)
            device.preload(line, bits & 15, bits >> 4 & 15, bits >> 8 & 15);
    }
}

}  // namespace

NB_MODULE(_timing, m) {
    m.attr("MAX_SHARED_BANKS") = max_shared_banks;
    nb::enum_<Unit>(m, "Unit")
        .value("INTEGER", Unit::integer)
        .value("FP32", Unit::fp32)
        .value("FP64", Unit::fp64)
        .value("SPECIAL", Unit::special)
        .value("BRANCH", Unit::branch)
        .value("TEXTURE", Unit::texture)
        .value("TENSOR", Unit::tensor)
        .value("UNIFORM", Unit::uniform)
        .value("MEMORY", Unit::memory);
    nb::enum_<Action>(m, "Action")
        .value("COMPUTE", Action::compute)
        .value("BARRIER", Action::barrier)
        .value("FENCE", Action::fence)
        .value("LOAD", Action::load)
        .value("UNCACHED_LOAD", Action::uncached_load)
        .value("STORE", Action::store)
        .value("ATOMIC", Action::atomic)
        .value("ASYNC_COPY", Action::async_copy)
        .value("ASYNC_COMMIT", Action::async_commit)
        .value("ASYNC_WAIT", Action::async_wait);
    nb::enum_<Space>(m, "Space")
        .value("NONE", Space::none)
        .value("GLOBAL", Space::global)
        .value("LOCAL", Space::local)
        .value("SHARED", Space::shared)
        .value("GENERIC", Space::generic);

    nb::class_<Instruction>(m, "Instruction")
        .def("__init__", &make_instruction, "unit"_a, "action"_a, "space"_a, "latency"_a, "interval"_a, "width"_a,
             "open_groups"_a, "destinations"_a, "sources"_a);
    nb::class_<Launch>(m, "Launch")
        .def(nb::init<std::int64_t, int, int, int, std::uint64_t, std::uint64_t>(), "blocks"_a, "warps_per_block"_a,
             "resident_blocks"_a, "l1_lines"_a, "shared_base"_a, "local_base"_a);
    nb::class_<Detail>(m, "Detail").def(nb::init<int, int, int>(), "warps"_a, "milestones_per_warp"_a, "bins"_a);
    nb::class_<Manner>(m, "Manner")
        .def(nb::init<bool>(), "keeps_course"_a)
        .def(
            "fast_forward",
            [](Manner& manner, std::int64_t warp_instructions, std::function<double(double)> detailed_share,
               double tolerance, double busy_dram_rate) {
                manner.busy_dram_rate = busy_dram_rate;
                manner.tolerance = tolerance;
                manner.warp_instructions = warp_instructions;
                manner.detailed_share = std::move(detailed_share);
            },
            "warp_instructions"_a, "detailed_share"_a, "tolerance"_a, "busy_dram_rate"_a);
    nb::class_<Device>(m, "Device")
        .def("__init__", [](Device* device, nb::handle machine) { new (device) Device(read_machine(machine)); })
        .def("warm", &warm, "runs"_a)
        .def("l2_contents", [](const Device& device) { return to_numpy(device.l2_contents(), 1); })
        .def("run", &run, "launch"_a, "detail"_a, "manner"_a, "batches"_a);
}
