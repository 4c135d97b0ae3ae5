#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <stdexcept>

#include "graph.hpp"

namespace nb = nanobind;
using namespace gcl::graphs;

namespace {

template <typename T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <typename T, int Columns>
using Matrix = nb::ndarray<const T, nb::shape<-1, Columns>, nb::c_contig, nb::device::cpu>;

template <typename T>
nb::object to_numpy(std::vector<T>&& values) {
  auto* owned = new std::vector<T>(std::move(values));
  nb::capsule owner(owned, [](void* pointer) noexcept { delete static_cast<std::vector<T>*>(pointer); });
  return nb::cast(nb::ndarray<nb::numpy, T>(owned->data(), {owned->size()}, owner));
}

template <size_t Columns>
nb::object to_numpy(std::vector<std::array<int32_t, Columns>>&& rows) {
  using Rows = std::vector<std::array<int32_t, Columns>>;
  auto* owned = new Rows(std::move(rows));
  nb::capsule owner(owned, [](void* pointer) noexcept { delete static_cast<Rows*>(pointer); });
  return nb::cast(nb::ndarray<nb::numpy, int32_t>(owned->data(), {owned->size(), Columns}, owner));
}

nb::tuple build_graph(Matrix<int64_t, sizeof(StaticInstruction) / sizeof(int64_t)> table,
                      Vector<int64_t> warp_offsets, Vector<uint32_t> instruction, Vector<uint32_t> mask,
                      Vector<int64_t> address_offsets, Vector<uint64_t> addresses, int positions) {
  if (warp_offsets.size() == 0 || mask.size() != instruction.size() ||
      address_offsets.size() != instruction.size() + 1)
    throw std::invalid_argument("the records' columns differ in length");
  const Trace trace{reinterpret_cast<const StaticInstruction*>(table.data()),
                    table.shape(0),
                    warp_offsets.data(),
                    warp_offsets.size() - 1,
                    instruction.data(),
                    mask.data(),
                    address_offsets.data(),
                    instruction.size(),
                    addresses.data(),
                    addresses.size()};
  Graph graph;
  {
    nb::gil_scoped_release released;
    graph = build(trace, positions);
  }
  return nb::make_tuple(to_numpy(std::move(graph.features)), to_numpy(std::move(graph.sources)),
                        to_numpy(std::move(graph.warp_offsets)), to_numpy(std::move(graph.warp_counts)));
}

nb::tuple fold_graph(Matrix<int32_t, kColumns> features, Matrix<int32_t, kSlots> sources,
                     Vector<double> weights, int rounds) {
  if (sources.shape(0) != weights.size() || features.shape(0) != weights.size())
    throw std::invalid_argument("the graph's columns differ in length");
  Folded folded;
  {
    nb::gil_scoped_release released;
    folded = fold(reinterpret_cast<const Features*>(features.data()),
                  reinterpret_cast<const Sources*>(sources.data()), weights.data(), weights.size(), rounds);
  }
  nb::list neighbourhoods;
  for (auto& round : folded.rounds) neighbourhoods.append(to_numpy(std::move(round)));
  return nb::make_tuple(to_numpy(std::move(folded.features)), neighbourhoods,
                        to_numpy(std::move(folded.weights)));
}

}  // namespace

NB_MODULE(_graphs, m) {
  m.def("build", &build_graph);
  m.def("fold", &fold_graph);
}
