// The tracer's own session (tracer/core), fed from records in memory instead of from a GPU.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "core/session.hpp"
#include "core/xz.hpp"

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
  explicit Recorder(const Variables& variables) : settings_(environment_of(variables)), session_(settings_, 0) {
    if (!gcl::Directory(settings_.directory).claim(settings_.run)) {
      throw std::runtime_error("another process is tracing into " + settings_.directory);
    }
  }

  gcl::Session& session() { return session_; }

  bool begin(gcl::Launch launch) {
    word_ = session_.begin(std::move(launch));
    accesses_ = 0;
    records_due_ = 0;
    return word_ != 0;
  }

  // Takes the columns of Records, in the order of the trace. A warp may go on from one call to the next.
  void feed(Column<std::uint32_t> sites, Column<std::int64_t> warp_length, Column<std::int64_t> warp_block,
            Column<std::int32_t> warp_index, Column<std::int64_t> warp_offsets, Column<std::uint32_t> instruction,
            Column<std::uint32_t> mask, Column<std::int64_t> address_offsets, Column<std::uint64_t> addresses) {
    const std::size_t warps = warp_block.size(), records = instruction.size(), address_count = addresses.size();
    const std::size_t site_count = sites.size();
    require(word_ && warp_length.size() == warps && warp_index.size() == warps && warp_offsets.size() == warps + 1 &&
            mask.size() == records && address_offsets.size() == records + 1);
    for (std::size_t warp = 0; warp < warps; ++warp) {
      const std::uint32_t block = warp_block(warp), index = warp_index(warp);
      const std::size_t start = warp_offsets(warp), end = warp_offsets(warp + 1);
      const bool wants_all = (word_ & gcl::kEverything) || is_selected(block);
      if (records_due_ == 0) {
        records_due_ = warp_length(warp);
        if (wants_all) session_.begin_warp(word_, block, index, records_due_);
      }
      require(start <= end && end <= records && end - start <= records_due_);
      records_due_ -= end - start;
      for (std::size_t record = start; record < end; ++record) {
        require(instruction.data()[record] < site_count);
        gcl::Packet& packet = packets_[packet_count_];
        packet.site = sites.data()[instruction.data()[record]];
        packet.active = packet.mask = mask.data()[record];
        if (!wants_all && !wants_access(packet)) continue;
        packet.handle = word_ % gcl::kHandles;
        packet.block = block;
        packet.warp = index;
        const std::size_t first = address_offsets.data()[record], last = address_offsets.data()[record + 1];
        require(first <= last && last <= address_count);
        spread(addresses.data() + first, last - first, packet);
        if (++packet_count_ == packets_.size()) send_packets();
      }
      send_packets();
    }
  }

  void cancel() { session_.cancel(std::exchange(word_, 0)); }

  void end(std::uint64_t warp_instructions, std::uint64_t thread_instructions, const std::string& extra_header) {
    require(word_);
    session_.end(std::exchange(word_, 0), {warp_instructions, thread_instructions, 0, accesses_, extra_header});
  }

 private:
  static void require(bool holds) {
    if (!holds) throw std::invalid_argument("the records are inconsistent, or no launch has begun");
  }

  // Gives the packet's active lanes their addresses.
  static void spread(const std::uint64_t* addresses, std::size_t count, gcl::Packet& packet) {
    if (!(packet.site & gcl::kSiteHasAddress)) return require(count == 0);
    if (count == gcl::kLanes && packet.mask == UINT32_MAX) return void(std::copy_n(addresses, count, packet.lanes));
    require(count == std::size_t(__builtin_popcount(packet.mask)));
    for (auto lanes = packet.mask; lanes; lanes &= lanes - 1) packet.lanes[__builtin_ctz(lanes)] = *addresses++;
  }

  void send_packets() { session_.consume(packets_.data(), std::exchange(packet_count_, 0)); }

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
  std::uint64_t records_due_ = 0;  // of the current warp
  std::array<gcl::Packet, 32> packets_{};
  std::size_t packet_count_ = 0;
};

}  // namespace

NB_MODULE(_tracer, module) {
  module.def("compress_xz", [](nb::bytes text) {
    const std::string stream = gcl::compress_xz({text.c_str(), text.size()});
    return nb::bytes(stream.data(), stream.size());
  });
  module.def("check_kernel_pattern", [](const std::string& text) { const gcl::KernelPattern checked(text); });
  module.attr("MOST_ACCESSES") = gcl::kMostAccesses;
  module.def(
      "rank",
      [](const std::optional<Variables>& variables) {
        return gcl::rank_of(variables ? environment_of(*variables) : gcl::process_environment);
      },
      nb::arg("variables") = nb::none());
  nb::class_<Recorder>(module, "Recorder")
      .def(nb::init<const Variables&>())
      .def("add_instruction",
           [](Recorder& self, std::uint32_t pc, std::string opcode, std::vector<int> destinations,
              std::vector<int> sources, std::uint32_t width, std::int64_t immediate) {
             return self.session().add_instruction({pc, opcode, destinations, sources, width, immediate, ""});
           })
      .def("begin",
           [](Recorder& self, std::string name, gcl::Dim3 grid, gcl::Dim3 block, std::uint32_t shared_bytes,
              std::uint32_t registers, std::uint32_t binary_version, std::uint64_t stream,
              std::uint64_t shared_base, std::uint64_t local_base) {
             return self.begin({name, grid, block, shared_bytes, registers, binary_version, stream, shared_base,
                                local_base, ""});
           })
      .def("records_next_launch", [](Recorder& self) { return self.session().records_next_launch(); })
      .def("leaves_out", [](Recorder& self, const std::string& name) { return self.session().leaves_out(name); })
      .def("set_profiling", [](Recorder& self, bool on) { self.session().set_profiling(on); })
      .def("cancel", &Recorder::cancel)
      .def("feed", &Recorder::feed)
      .def("end", &Recorder::end)
      .def("close", [](Recorder& self) { self.session().close(); });
}
