#include "core/recording.hpp"

#include <algorithm>
#include <cstring>

namespace gcl {
namespace {

constexpr int kWarpBits = 8;
constexpr std::uint64_t kMostFootprintBytes = 64 << 20;

// A record while it waits in the store. The text of its addresses follows it.
struct __attribute__((packed)) Entry {
  const Site* site;
  std::uint32_t mask;
  std::uint32_t active;
  std::uint16_t address_size;
};

std::vector<Entry> unpack(const std::string& bytes) {
  std::vector<Entry> entries;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Entry) + entries.back().address_size) {
    std::memcpy(&entries.emplace_back(), bytes.data() + at, sizeof(Entry));
  }
  return entries;
}

// An EXIT can have a second predicate besides its guard. The simulator aborts if a lane outlives its EXIT.
void repair_exit_masks(std::vector<Entry>& entries) {
  std::uint32_t later_lanes = 0;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->site->is_exit) entry->mask &= ~later_lanes;
    later_lanes |= entry->mask;
  }
}

// Whether the warp began again after an EXIT, as a kernel in the body of a graph's `while` node does.
bool starts_again(const std::vector<Entry>& entries) {
  return std::adjacent_find(entries.begin(), entries.end(), [&](const Entry& before, const Entry& after) {
           return before.site->is_exit && after.site == entries[0].site && after.active == entries[0].active;
         }) != entries.end();
}

}  // namespace

Counts Counts::of(const Tally& tally) {
  Counts counts;
  for (const auto& stripe : tally.stripes) {
    counts.warp_instructions += stripe.warp_instructions;
    counts.thread_instructions += stripe.thread_instructions;
    counts.accesses += stripe.accesses;
    counts.tickets_end = std::max<std::uint64_t>(counts.tickets_end, stripe.tickets_end);
  }
  return counts;
}

Recording::Recording(Launch launch, std::uint64_t id, Word word, std::string path)
    : launch_(std::move(launch)),
      id_(id),
      word_(word),
      path_(std::move(path)),
      store_(partial_name(path_ + ".spill")),
      footprint_(kMostFootprintBytes) {}

void Recording::begin_warp(std::uint64_t block, std::uint32_t warp, std::uint64_t length) {
  if (!file_) file_.emplace(path_, launch_);
  file_->begin_warp(block, warp, length);
}

void Recording::add(const Site& site, const Packet& packet) {
  if (packet.site & kSiteIsResult) return values_.add(site.instruction.pc, packet);
  if ((word_ & kFootprint) && site.access && !footprint_.is_full()) footprint_.add(launch_, site, packet);
  if (packet.site & kSiteIsElsewhere) return;
  ++record_count_;
  counts_barrier_threads_ |= site.instruction.barrier_threads != 0;
  const std::string_view addresses = site.instruction.width ? addresses_.format(packet) : std::string_view();
  if (file_) return append_record(file_->next_record(), site, packet.mask, addresses, is_whole() ? nullptr : &packet.active);
  const Entry entry{&site, packet.mask, packet.active, static_cast<std::uint16_t>(addresses.size())};
  entry_.assign(reinterpret_cast<const char*>(&entry), sizeof entry).append(addresses);
  store_.append(std::uint64_t{packet.block} << kWarpBits | packet.warp, entry_);
}

std::string Recording::extra_header(const Counts& counts) const {
  if (is_whole()) return values_.header_line();
  const bool has_footprint = (word_ & kFootprint) && counts.accesses <= kMostAccesses;
  return "-gcl one sm = 1\n-gcl warp instructions = " + std::to_string(counts.warp_instructions) +
         "\n-gcl thread instructions = " + std::to_string(counts.thread_instructions) + "\n" +
         (has_footprint ? footprint_.header_line() : "") + values_.header_line();
}

void Recording::write(const Counts& counts) {
  if (counts.warp_instructions == 0) throw UnsoundRecording("it ran no instrumented instruction");
  if (is_whole() && record_count_ != counts.warp_instructions) {
    throw UnsoundRecording("the GPU counted " + std::to_string(counts.warp_instructions) +
                           " instructions, but " + std::to_string(record_count_) + " arrived");
  }
  if (!file_) write_gathered();

  // Only the hardware knows how many blocks one SM was dealt.
  const std::uint64_t stride = is_whole() ? 1 : word_ >> 32;
  if (is_whole() || !(word_ & kHardwareSm)) {
    const std::uint64_t expected = (launch_.block_count() + stride - 1) / stride;
    if (file_->whole_blocks() != expected) {
      throw UnsoundRecording(std::to_string(file_->whole_blocks()) + " of " + std::to_string(expected) +
                             " blocks arrived whole");
    }
  }
  file_->commit(header_text(launch_, id_, counts_barrier_threads_, counts.header_lines + extra_header(counts)));
}

void Recording::write_gathered() {
  file_.emplace(path_, launch_);
  std::uint64_t block = 0;
  std::vector<std::string> warps;
  store_.drain([&](WarpStore::Key key, std::string entries) {
    const std::uint64_t warp = key & ((1 << kWarpBits) - 1);
    if (key >> kWarpBits >= launch_.block_count() || warp >= launch_.block_warps()) {
      throw UnsoundRecording("a warp outside its grid reported to it");
    }
    if (key >> kWarpBits != block) warps.clear();
    block = key >> kWarpBits;
    warps.push_back(std::move(entries));
    if (warps.size() < launch_.block_warps()) return;
    for (std::size_t index = 0; index < warps.size(); ++index) write_warp(block, index, warps[index]);
  });
}

void Recording::write_warp(std::uint64_t block, std::uint32_t warp, const std::string& bytes) {
  auto entries = unpack(bytes);
  if (starts_again(entries)) throw UnsoundRecording("it ran more than once, as in a conditional graph node");
  repair_exit_masks(entries);
  file_->begin_warp(block, warp, entries.size());
  const char* next = bytes.data();
  for (const Entry& entry : entries) {
    const std::string_view addresses(next + sizeof(Entry), entry.address_size);
    next = addresses.data() + addresses.size();
    const std::uint32_t active = entry.active;
    append_record(file_->next_record(), *entry.site, entry.mask, addresses, is_whole() ? nullptr : &active);
  }
}

}  // namespace gcl
