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

std::shared_ptr<Py_buffer> view_of(nb::handle buffer, int flags) {
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(buffer.ptr(), view.get(), flags) != 0) throw nb::python_error();
  return {view.release(), [](Py_buffer* held) {
            PyBuffer_Release(held);
            delete held;
          }};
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
  GCL_ENUM(FaultKind, GCL_FAULT_KINDS)
  nb::exception<Fault>(m, "Fault");

  nb::class_<Memory>(m, "Memory")
      .def(nb::init<>())
      .def("allocate", &Memory::allocate)
      .def("map",
           [](Memory& memory, uint64_t address, nb::handle buffer) {
             const auto view = view_of(buffer, PyBUF_WRITABLE);
             memory.map({address, uint64_t(view->len), static_cast<uint8_t*>(view->buf)}, view);
           })
      .def("release", &Memory::release)
      .def("below",
           [](Memory& memory, uint64_t address) {
             const Region region = memory.below(address);
             return nb::make_tuple(region.address, region.size);
           })
      .def("write",
           [](Memory& memory, uint64_t address, nb::handle buffer) {
             const auto view = view_of(buffer, PyBUF_SIMPLE);
             if (view->len) std::memmove(allocated(memory, address, view->len), view->buf, view->len);
           })
      .def("fill",
           [](Memory& memory, uint64_t address, uint8_t byte, uint64_t size) {
             if (size) std::memset(allocated(memory, address, size), byte, size);
           })
      .def("copy",
           [](Memory& memory, uint64_t target, uint64_t origin, uint64_t size) {
             if (size) std::memmove(allocated(memory, target, size), allocated(memory, origin, size), size);
           })
      .def("read", [](Memory& memory, uint64_t address, uint64_t size) {
        return size ? nb::bytes(allocated(memory, address, size), size) : nb::bytes("");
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
      .def_ro("fault_kind", &Launch::fault_kind)
      .def_ro("instruction", &Launch::instruction)
      .def_ro("warp_instructions", &Launch::warp_instructions)
      .def_ro("thread_instructions", &Launch::thread_instructions);
}
