#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <system_error>

#include "format.hpp"
#include "regroup.hpp"
#include "summary.hpp"

namespace nb = nanobind;
using namespace gcl;

namespace {

template <typename T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T>
nb::object to_array(std::vector<T> values) {
    auto* owned = new std::vector<T>(std::move(values));
    nb::capsule owner(owned, [](void* pointer) noexcept { delete static_cast<std::vector<T>*>(pointer); });
    return nb::cast(nb::ndarray<nb::numpy, T, nb::ndim<1>>(owned->data(), {owned->size()}, owner));
}

template <typename Container>
nb::bytes to_bytes(const Container& values) {
    return nb::bytes(values.data(), values.size() * sizeof(values[0]));
}

nb::tuple to_arrays(Columns&& columns) {
    return nb::make_tuple(to_array(std::move(columns.warp_block)), to_array(std::move(columns.warp_index)),
                          to_array(std::move(columns.warp_offsets)), to_array(std::move(columns.instruction)),
                          to_array(std::move(columns.mask)), to_array(std::move(columns.address_offsets)),
                          to_array(std::move(columns.addresses)));
}

nb::tuple to_tuple(const Registers& registers) {
    nb::list numbers;
    for (uint16_t number : registers) numbers.append(number);
    return nb::tuple(numbers);
}

template <typename Reader>
nb::class_<Reader> bind_reader(nb::module_& module, const char* name) {
    return nb::class_<Reader>(module, name)
        .def("feed",
             [](Reader& reader, const nb::bytes& data, size_t start) {
                 const std::string_view text = std::string_view(data.c_str(), data.size()).substr(start);
                 nb::gil_scoped_release unlocked;
                 reader.scanner.feed(text);
             })
        .def("finish", &Reader::finish, nb::call_guard<nb::gil_scoped_release>())
        .def_prop_ro("line", [](const Reader& reader) { return reader.scanner.line(); })
        .def("instructions", [](const Reader& reader, size_t start) {
            const auto& instructions = reader.scanner.instructions();
            nb::list rows;
            for (size_t index = start; index < instructions.size(); ++index) {
                const Instruction& one = instructions[index];
                rows.append(nb::make_tuple(one.pc, one.opcode, to_tuple(one.destinations), to_tuple(one.sources), one.width,
                                           one.immediate));
            }
            return rows;
        });
}

// Each instruction comes as its PC, its opcode, its text before the addresses, whether it has any, and its text after them.
using InstructionText = std::tuple<uint64_t, std::string, std::string, bool, std::string>;

nb::bytes format_records(const Shape& shape, const std::vector<InstructionText>& instructions, Column<int64_t> warp_block,
                         Column<int32_t> warp_index, Column<int64_t> warp_offsets, Column<uint32_t> instruction,
                         Column<uint32_t> mask, Column<int64_t> address_offsets, Column<uint64_t> addresses) {
    const auto require = [](bool holds, const char* rule) {
        if (!holds) throw std::invalid_argument(rule);
    };
    const size_t warps = warp_block.size(), records = instruction.size();
    require(warp_index.size() == warps && warp_offsets.size() == warps + 1 && mask.size() == records &&
                address_offsets.size() == records + 1,
            "the columns of Records must agree in length");
    std::string text;
    {
        nb::gil_scoped_release unlocked;
        for (size_t warp = 0; warp < warps; ++warp) {
            const auto first = size_t(warp_offsets(warp)), last = size_t(warp_offsets(warp + 1));
            require(first <= last && last <= records, "warp_offsets must ascend within the records");
            if (warp == 0 || warp_block(warp) != warp_block(warp - 1)) append_block_start(text, shape, uint64_t(warp_block(warp)));
            append_warp_start(text, uint64_t(warp_index(warp)), last - first);
            for (size_t record = first; record < last; ++record) {
                const auto& [pc, opcode, before, has_addresses, after] = instructions.at(instruction(record));
                append_pc_and_mask(text, pc, mask(record));
                text += before;
                const auto from = size_t(address_offsets(record)), to = size_t(address_offsets(record + 1));
                require(from <= to && to <= addresses.size(), "address_offsets must ascend within the addresses");
                const bool one_for_each_lane = to - from == size_t(has_addresses ? lane_count(mask(record)) : 0);
                if (!one_for_each_lane && opcode_traits(opcode).bulk_copy) {
                    append_bulk_addresses(text, addresses.data() + from, to - from);
                } else if (has_addresses) {
                    require(one_for_each_lane, "a memory record must have one address for each active lane");
                    append_addresses(text, mask(record), addresses.data() + from, to - from);
                }
                text += after;
            }
            if (warp + 1 == warps || warp_block(warp) != warp_block(warp + 1)) append_block_end(text);
        }
    }
    return to_bytes(text);
}

}  // namespace

NB_MODULE(_scan, module) {
    nb::exception<Damage>(module, "Damage");
    nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
        try {
            std::rethrow_exception(thrown);
        } catch (const std::system_error& error) {
            errno = error.code().value();
            PyErr_SetFromErrno(PyExc_OSError);
        }
    });

    module.attr("LATENCIES") = kLatencies;
    module.attr("SLICE_COUNTS") = Crowding::kSliceCounts;
    module.attr("EVEN_SKEW") = Crowding::kEven;

    nb::class_<Shape>(module, "Shape").def(nb::init<std::array<uint64_t, 3>, uint32_t, bool, bool, uint64_t, uint64_t>());

    bind_reader<Collector>(module, "Collector").def(nb::init<const Shape&, uint64_t>()).def("take", [](Collector& collector) {
        nb::list batches;
        for (Columns& columns : collector.take()) batches.append(to_arrays(std::move(columns)));
        return batches;
    });

    bind_reader<Regrouper>(module, "Regrouper")
        .def(nb::init<const Shape&, uint64_t, bool, int, size_t>())
        .def("take", [](Regrouper& regrouper) { return to_bytes(regrouper.take()); });

    bind_reader<Summariser>(module, "Summariser")
        .def(nb::init<const Shape&, uint64_t, uint64_t>())
        .def_prop_ro("simulable", [](const Summariser& summary) { return summary.scanner.simulable(); })
        .def("counters", [](const Summariser& summary) { return to_bytes(summary.counters); })
        .def("basic_block_vector", [](const Summariser& summary) { return to_bytes(summary.basic_block_vector()); })
        .def("footprint", [](const Summariser& summary) { return to_bytes(summary.footprint.runs()); })
        .def("opcode_counts", &Summariser::opcode_counts)
        .def("warp_digests", [](const Summariser& summary) { return to_bytes(summary.representative.warp_digests()); })
        .def("representative", [](const Summariser& summary) {
            return to_arrays(summary.representative.columns(summary.scanner.instructions()));
        });

    module.def("format_records", &format_records);
}
