// The tracer's own session (tracer/core), fed from records in memory instead of from a GPU.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "core/session.hpp"

namespace nb = nanobind;

namespace {

template <typename Number>
using Column = nb::ndarray<const Number, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Variables = std::map<std::string, std::string>;

gcl::Environment environment_of(const Variables& variables) {
  return [variables](const char* name) -> std::optional<std::string> {
    const auto found = variables.find(name);
    return found == variables.end() ? std::nullopt : std::optional(found->second);
  };
}

// Does for one launch at a time what the probes and the driver do on a GPU.
class Recorder {
 public:
  Recorder(const Variables& variables, nb::callable compress)
      : settings_(environment_of(variables)), session_(settings_, 0, [compress](std::string_view bytes) {
          const auto stream = nb::cast<nb::bytes>(compress(nb::bytes(bytes.data(), bytes.size())));
          return std::string(stream.c_str(), stream.size());
        }) {
    if (!gcl::Directory(settings_.directory).claim(settings_.run)) {
      throw std::runtime_error("another process is tracing into " + settings_.directory);
    }
  }

  gcl::Session& session() { return session_; }

  bool begin(gcl::Launch launch) {
    word_ = session_.begin(std::move(launch));
    accesses_ = 0;
    return word_ != 0;
  }

  void feed(const std::vector<std::uint32_t>& sites, Column<std::int64_t> warp_block,
            Column<std::int32_t> warp_index, Column<std::int64_t> warp_offsets, Column<std::uint32_t> instruction,
            Column<std::uint32_t> mask, Column<std::int64_t> address_offsets, Column<std::uint64_t> addresses) {
    require(word_ && warp_index.size() == warp_block.size() && warp_offsets.size() == warp_block.size() + 1 &&
            mask.size() == instruction.size() && address_offsets.size() == instruction.size() + 1);
    gcl::Packet packet{};
    packet.handle = word_ % gcl::kHandles;
    for (std::size_t warp = 0; warp < warp_block.size(); ++warp) {
      packet.block = warp_block(warp);
      packet.warp = warp_index(warp);
      const bool wants_all = (word_ & gcl::kEverything) || is_selected(packet.block);
      const std::size_t end = warp_offsets(warp + 1);
      require(end <= instruction.size());
      for (std::size_t record = warp_offsets(warp); record < end; ++record) {
        packet.site = sites.at(instruction(record));
        packet.active = packet.mask = mask(record);
        if (!wants_all && !wants_access(packet)) continue;
        std::size_t next = address_offsets(record);
        for (auto lanes = packet.site & gcl::kSiteHasAddress ? packet.mask : 0; lanes; lanes &= lanes - 1) {
          require(next < addresses.size());
          packet.lanes[__builtin_ctz(lanes)] = addresses(next++);
        }
        require(next == static_cast<std::size_t>(address_offsets(record + 1)));
        session_.consume(&packet, 1);
      }
    }
  }

  void end(std::uint64_t warp_instructions, std::uint64_t thread_instructions) {
    require(word_);
    session_.end(std::exchange(word_, 0), {warp_instructions, thread_instructions, 0, accesses_});
  }

 private:
  static void require(bool holds) {
    if (!holds) throw std::invalid_argument("the records are inconsistent, or no launch has begun");
  }

  // Blocks are dealt to the SMs in turn.
  bool is_selected(std::uint32_t block) const {
    return (word_ & gcl::kOneSm) && block % settings_.sm_count == settings_.hardware_sm.value_or(0);
  }

  bool wants_access(gcl::Packet& packet) {
    if (!(packet.site & gcl::kSiteReachesL2) || !packet.mask) return false;
    if (!(word_ & gcl::kFootprint)) return word_ & gcl::kAccesses;
    packet.site |= gcl::kSiteIsElsewhere;
    return accesses_++ < gcl::kMostAccesses;
  }

  gcl::Settings settings_;
  gcl::Session session_;
  gcl::Word word_ = 0;
  gcl::Word accesses_ = 0;
};

}  // namespace

NB_MODULE(_tracer, module) {
  module.attr("XZ_PRESET") = gcl::kXzPreset;
  module.attr("MOST_ACCESSES") = gcl::kMostAccesses;
  module.def("rank", [] { return gcl::rank_of(gcl::process_environment); });
  nb::class_<Recorder>(module, "Recorder")
      .def(nb::init<const Variables&, nb::callable>())
      .def("add_instruction",
           [](Recorder& self, std::uint32_t pc, std::string opcode, std::vector<int> destinations,
              std::vector<int> sources, std::uint32_t width, std::int64_t immediate) {
             return self.session().add_instruction({pc, opcode, destinations, sources, width, immediate, ""});
           })
      .def("begin",
           [](Recorder& self, std::string name, gcl::Dim3 grid, gcl::Dim3 block, std::uint32_t shared_bytes,
              std::uint32_t registers, std::uint32_t binary_version, std::uint64_t stream,
              std::uint64_t shared_base, std::uint64_t local_base, std::string extra_header) {
             return self.begin({name, grid, block, shared_bytes, registers, binary_version, stream, shared_base,
                                local_base, extra_header});
           })
      .def("records_next_launch", [](Recorder& self) { return self.session().records_next_launch(); })
      .def("feed", &Recorder::feed)
      .def("end", &Recorder::end)
      .def("close", [](Recorder& self) { self.session().close(); });
}
