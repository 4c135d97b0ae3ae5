#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <cstring>

#include "launch.hpp"
#include "statistics.hpp"

namespace nb = nanobind;
using namespace nb::literals;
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

nb::tuple next_piece(Launch& launch, size_t records, bool whole_blocks) {
  Piece piece = launch.next_piece(records, whole_blocks);
  return nb::make_tuple(to_array(std::move(piece.warp_length)), to_array(std::move(piece.warp_block)),
                        to_array(std::move(piece.warp_index)), to_array(std::move(piece.warp_offsets)),
                        to_array(std::move(piece.instruction)), to_array(std::move(piece.mask)),
                        to_array(std::move(piece.address_offsets)), to_array(std::move(piece.addresses)));
}

std::map<uint32_t, Statistics> statistics_by_pc(Launch& launch) {
  std::map<uint32_t, Statistics> by_pc;
  auto& values = launch.interpreter.values;
  for (size_t instruction = 0; instruction < values.size(); ++instruction) {
    if (values[instruction].empty()) continue;
    by_pc[instruction * kInstructionBytes] = statistics_of(std::move(values[instruction]));
  }
  return by_pc;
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
  GCL_ENUM(Access, GCL_ACCESSES)
  GCL_ENUM(Element, GCL_ELEMENTS)
  GCL_ENUM(Input, GCL_INPUTS)
  GCL_ENUM(FaultKind, GCL_FAULT_KINDS)
  nb::exception<Fault>(m, "Fault");
  nb::exception<SpillError>(m, "SpillError");

  nb::class_<Memory>(m, "Memory")
      .def(nb::init<>())
      .def("allocate", &Memory::allocate)
      .def("map",
           [](Memory& memory, uint64_t address, nb::handle buffer) {
             const auto view = view_of(buffer, PyBUF_WRITABLE);
             memory.map({address, uint64_t(view->len), static_cast<uint8_t*>(view->buf)}, view);
           })
      .def("release", &Memory::release)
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
      .def("__init__", [](Program* program, Table<int32_t> steps, Table<int32_t> instructions,
                          Table<int64_t> constants, Table<int32_t> products, Table<uint64_t> common, int32_t warp_rows) {
        new (program) Program{records_of<Step>(steps),       records_of<Instruction>(instructions),
                              records_of<Constant>(constants), records_of<Product>(products),
                              records_of<uint64_t>(common),  warp_rows};
      });

  using Dim3 = std::array<uint32_t, 3>;
  nb::class_<Shape>(m, "Shape")
      .def(nb::init<Dim3, Dim3, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t>(), "grid"_a, "block"_a,
           "shared_base"_a, "shared_bytes"_a, "local_base"_a, "stack_top"_a, "stack_bytes"_a, "sm_count"_a);
  nb::class_<Schedule>(m, "Schedule")
      .def(nb::init<uint64_t, bool, uint64_t, uint64_t, std::string>(), "record_stride"_a, "is_cooperative"_a,
           "wave_instruction_limit"_a, "log_bytes"_a, "spill_directory"_a);
  nb::class_<Policy>(m, "Policy")
      .def(nb::init<uint64_t, uint64_t, uint64_t, HostCall>(), "values_per_instruction"_a, "stray_load_bytes"_a,
           "first_clock"_a, "host_call"_a);

  nb::class_<Launch>(m, "Launch")
      .def(nb::init<const Program&, const Memory&, const Shape&, Schedule, Policy>(), nb::keep_alive<1, 2>(),
           nb::keep_alive<1, 3>())
      .def("next_piece", next_piece)
      .def("take_statistics", statistics_by_pc)
      .def("read",
           [](Launch& launch, int thread, uint64_t address, int size) {
             return nb::bytes(launch.interpreter.locate(address, size, thread, Access::STORE), size);
           })
      .def_prop_ro("finished", &Launch::finished)
      .def_ro("block", &Launch::running_block)
      .def_ro("fault_kind", &Launch::fault_kind)
      .def_prop_ro("instruction", [](Launch& launch) { return launch.interpreter.instruction; })
      .def_prop_ro("stray_loads", [](Launch& launch) { return launch.interpreter.stray_loads; })
      .def_prop_ro("warp_instructions", [](Launch& launch) { return launch.interpreter.warp_instructions; })
      .def_prop_ro("thread_instructions", [](Launch& launch) { return launch.interpreter.thread_instructions; });
}
