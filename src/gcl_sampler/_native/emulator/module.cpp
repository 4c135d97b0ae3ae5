#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>

#include <algorithm>
#include <cstring>

#include "launch.hpp"

namespace nb = nanobind;
using namespace gcl::emulator;

namespace {

template <typename T>
using Table = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

template <typename Record, typename T>
std::vector<Record> records_of(const Table<T>& table) {
  std::vector<Record> records(table.nbytes() / sizeof(Record));
  if (!records.empty()) std::memcpy(records.data(), table.data(), records.size() * sizeof(Record));
  return records;
}

template <typename T>
nb::object to_array(std::vector<T>&& values) {
  auto* owned = new std::vector<T>(std::move(values));
  nb::capsule owner(owned, [](void* held) noexcept { delete static_cast<std::vector<T>*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, T>(owned->data(), {owned->size()}, owner));
}

uint8_t* allocated(Memory& memory, uint64_t address, uint64_t bytes) {
  if (uint8_t* place = memory.find(address, bytes)) return place;
  throw nb::index_error("outside every allocation");
}

nb::tuple run(Launch& launch, uint64_t instructions) {
  Batch batch = launch.run(instructions);
  return nb::make_tuple(to_array(std::move(batch.warp_block)), to_array(std::move(batch.warp_index)),
                        to_array(std::move(batch.warp_offsets)), to_array(std::move(batch.instruction)),
                        to_array(std::move(batch.mask)), to_array(std::move(batch.address_offsets)),
                        to_array(std::move(batch.addresses)));
}

nb::tuple values(Launch& launch) {
  std::vector<uint32_t> pcs;
  std::vector<int32_t> all;
  for (size_t instruction = 0; instruction < launch.values.size(); ++instruction) {
    all.insert(all.end(), launch.values[instruction].begin(), launch.values[instruction].end());
    pcs.resize(all.size(), instruction * kInstructionBytes);
  }
  return nb::make_tuple(to_array(std::move(pcs)), to_array(std::move(all)));
}

}  // namespace

#define GCL_VALUE(name) .value(#name, Enum::name)
#define GCL_ENUM(Type, LIST)                                      \
  {                                                               \
    using Enum = Type;                                            \
    nb::enum_<Enum>(m, #Type, nb::is_arithmetic()) LIST(GCL_VALUE); \
  }

NB_MODULE(_emulator, m) {
  GCL_ENUM(Op, GCL_OPS)
  GCL_ENUM(Format, GCL_FORMATS)
  GCL_ENUM(Rounding, GCL_ROUNDINGS)
  GCL_ENUM(Combine, GCL_COMBINES)
  GCL_ENUM(Input, GCL_INPUTS)
  nb::exception<Fault>(m, "Fault");

  nb::class_<Memory>(m, "Memory")
      .def(nb::init<>())
      .def("allocate", &Memory::allocate)
      .def("write",
           [](Memory& memory, uint64_t address, nb::bytes data) {
             if (data.size()) std::memcpy(allocated(memory, address, data.size()), data.data(), data.size());
           })
      .def("read", [](Memory& memory, uint64_t address, uint64_t bytes) {
        return bytes ? nb::bytes(allocated(memory, address, bytes), bytes) : nb::bytes("");
      });

  nb::class_<Program>(m, "Program")
      .def("__init__", [](Program* program, Table<int32_t> steps, Table<int32_t> prologue,
                          Table<int32_t> instructions, Table<uint64_t> common, int32_t warp_rows) {
        new (program) Program{records_of<Step>(steps), records_of<Step>(prologue),
                              records_of<Instruction>(instructions), records_of<uint64_t>(common), warp_rows};
      });

  nb::class_<Launch>(m, "Launch")
      .def(
          "__init__",
          [](Launch* launch, const Program& program, Memory& memory, std::array<uint32_t, 3> grid,
             std::array<uint32_t, 3> block, std::array<uint64_t, 2> shared, std::array<uint64_t, 3> local,
             std::array<uint64_t, 2> strides, std::array<uint64_t, 2> limits) {
            new (launch) Launch(program, memory,
                                {grid, block, shared[0], shared[1], local[0], local[1], local[2], strides[0],
                                 strides[1], limits[0], limits[1]});
          },
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("run", run)
      .def("values", values)
      .def_prop_ro("finished", &Launch::finished)
      .def_prop_ro("block", &Launch::block)
      .def_ro("instruction", &Launch::instruction)
      .def_ro("warp_instructions", &Launch::warp_instructions)
      .def_ro("thread_instructions", &Launch::thread_instructions);
}
