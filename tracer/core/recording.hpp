// One launch's packets on their way to its trace file.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "core/encode.hpp"
#include "core/history.hpp"
#include "core/trace_file.hpp"
#include "core/values.hpp"
#include "core/warp_store.hpp"

namespace gcl {

// A whole launch's totals, as the device counted them.
struct Counts {
  std::uint64_t warp_instructions = 0;
  std::uint64_t thread_instructions = 0;
  std::uint64_t tickets_end = 0;
  std::uint64_t accesses = 0;
  std::string header_lines{};  // what else the device has to say, as whole `-key = value` lines

  static Counts of(const Tally& tally);
};

// What arrived cannot be the launch that was announced. No file is better than a wrong one.
struct UnsoundRecording : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Recording {
 public:
  // `word` is the launch word, which says which blocks to expect.
  Recording(Launch launch, std::uint64_t id, Word word, std::string path);

  // Once this is used, packets must come in the order of the trace. Otherwise they are gathered first.
  void begin_warp(std::uint64_t block, std::uint32_t warp, std::uint64_t length);
  // `site` must outlive the recording.
  void add(const Site& site, const Packet& packet);
  WarpStore& store() { return store_; }
  void write(const Counts& counts);

 private:
  bool is_whole() const { return word_ & kEverything; }
  std::string extra_header(const Counts& counts) const;
  void write_gathered();
  void write_warp(std::uint64_t block, std::uint32_t warp, const std::string& entries);

  Launch launch_;
  std::uint64_t id_;
  Word word_;
  std::string path_;
  WarpStore store_;
  std::optional<TraceFile> file_;
  AddressFormatter addresses_;
  Values values_;
  History footprint_;
  std::uint64_t record_count_ = 0;
  bool counts_barrier_threads_ = false;
  std::string entry_;  // reused, to spare an allocation for each record
};

}  // namespace gcl
