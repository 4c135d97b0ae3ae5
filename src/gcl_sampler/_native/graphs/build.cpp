#include <algorithm>
#include <bitset>
#include <cmath>
#include <stdexcept>
#include <string>
#include <unordered_map>

#include "graph.hpp"

namespace gcl::graphs {
namespace {

constexpr int kWarpSize = 32;
constexpr int32_t kMaxOctaveLevel = 6;

// All that a record contributes to the graph. Warps with equal steps are built once.
struct Step {
  uint32_t instruction;
  int32_t location;  // which of the warp's distinct first addresses it touches
  uint8_t lanes, sectors, lines, conflicts;
  int16_t pattern, alignment;
};
static_assert(sizeof(Step) == 16, "steps are compared as bytes, so they may have no padding");

// 1 + the count in half-octaves, so 0 for none, 1 for one, 5 for four and 11 for 27 to 32.
uint8_t size_level(int count) {
  static const auto levels = [] {
    std::array<uint8_t, kWarpSize + 1> table{};
    for (int n = 1; n <= kWarpSize; ++n) table[n] = 1 + std::lround(2 * std::log2(n));
    return table;
  }();
  return levels[count];
}

int32_t ceil_log2(int64_t number) {
  int32_t level = 0;
  while (level < 16 && (int64_t{1} << level) < number) ++level;
  return level;
}

// 1 for one, 2 for two, 3 for three or four, and so on up to kMaxOctaveLevel.
int32_t octave_level(int64_t count) { return std::min(1 + ceil_log2(count), kMaxOctaveLevel); }

// Octaves, with none and all apart: 0, 1, 2, 3-4, 5-8, 9-16, 17-31, 32.
uint8_t lane_level(uint32_t mask) {
  if (mask == 0) return 0;
  if (mask == ~0u) return 7;
  return 1 + ceil_log2(std::bitset<kWarpSize>(mask).count());
}

Pattern pattern_of(const uint64_t* addresses, int count, int64_t width) {
  if (count == 1) return kUniform;
  const uint64_t stride = addresses[1] - addresses[0];
  for (int lane = 2; lane < count; ++lane)
    if (addresses[lane] - addresses[lane - 1] != stride) return kIrregular;
  if (stride == 0) return kUniform;
  return stride == static_cast<uint64_t>(width) ? kContiguous : kStrided;
}

int distinct_units(const uint64_t* sorted, int count, int shift) {
  int units = 1;
  for (int lane = 1; lane < count; ++lane) units += (sorted[lane] >> shift) != (sorted[lane - 1] >> shift);
  return units;
}

int bank_conflicts(const uint64_t* sorted, int count) {
  std::array<uint8_t, kWarpSize> words{};
  for (int lane = 0; lane < count; ++lane)
    if (lane == 0 || (sorted[lane] >> 2) != (sorted[lane - 1] >> 2)) ++words[(sorted[lane] >> 2) % kWarpSize];
  return *std::max_element(words.begin(), words.end());
}

// Lines that lie a multiple of a large power of two apart compete for one cache set and one memory channel.
int16_t line_alignment(const uint64_t* sorted, int count) {
  uint64_t gaps = 0;
  for (int lane = 1; lane < count; ++lane) gaps |= (sorted[lane] >> 7) - (sorted[0] >> 7);
  return gaps ? std::min(1 + __builtin_ctzll(gaps), kMaxOctaveLevel) : 0;
}

void describe_access(Step& step, const StaticInstruction& code, const uint64_t* addresses, int count) {
  step.pattern = pattern_of(addresses, count, code.width);
  std::array<uint64_t, kWarpSize> sorted;
  if (!std::is_sorted(addresses, addresses + count)) {
    std::sort(sorted.begin(), std::copy_n(addresses, count, sorted.begin()));
    addresses = sorted.data();
  }
  if (code.shared) {
    step.conflicts = size_level(bank_conflicts(addresses, count));
  } else {
    step.sectors = size_level(distinct_units(addresses, count, 5));
    step.lines = size_level(distinct_units(addresses, count, 7));
    step.alignment = line_alignment(addresses, count);
  }
}

void check(const Trace& trace) {
  const auto ascends_within = [](const int64_t* offsets, size_t count, size_t limit) {
    return offsets[0] >= 0 && std::is_sorted(offsets, offsets + count + 1) &&
           static_cast<size_t>(offsets[count]) <= limit;
  };
  if (!ascends_within(trace.warp_offsets, trace.warp_count, trace.record_count) ||
      !ascends_within(trace.address_offsets, trace.record_count, trace.address_count))
    throw std::invalid_argument("the records' offsets do not fit their columns");
  for (size_t record = 0; record < trace.record_count; ++record)
    if (trace.instruction[record] >= trace.table_size)
      throw std::invalid_argument("a record names an unknown instruction");
}

class Builder {
 public:
  Builder(const Trace& trace, int positions)
      : trace_(trace), table_(trace.table, trace.table + trace.table_size) {
    // Only executed code counts: the table may also hold what other blocks ran.
    int64_t last_pc = 1;
    for (size_t record = 0; record < trace.record_count; ++record)
      last_pc = std::max(last_pc, table_[trace.instruction[record]].pc);
    std::unordered_map<int64_t, int64_t> dense;
    const auto renumber = [&](int64_t& name) {
      if (name != kNone) name = dense.try_emplace(name, dense.size()).first->second;
    };
    for (StaticInstruction& code : table_) {
      position_.push_back(std::lround(positions * std::min(1.0, static_cast<double>(code.pc) / last_pc)));
      renumber(code.destination);
      for (int64_t& source : code.sources) renumber(source);
    }
    registers_.resize(dense.size());
    writes_.resize(dense.size());
  }

  Graph run() {
    std::unordered_map<std::string, size_t> built;
    for (size_t warp = 0; warp < trace_.warp_count; ++warp) {
      describe_warp(warp);
      if (steps_.empty()) continue;
      std::string key(reinterpret_cast<const char*>(steps_.data()), steps_.size() * sizeof(Step));
      const auto [entry, is_new] = built.try_emplace(std::move(key), graph_.warp_counts.size());
      if (is_new) add_warp();
      ++graph_.warp_counts[entry->second];
    }
    return std::move(graph_);
  }

 private:
  void describe_warp(size_t warp) {
    steps_.clear();
    location_of_.clear();
    for (int64_t record = trace_.warp_offsets[warp]; record < trace_.warp_offsets[warp + 1]; ++record) {
      Step step{trace_.instruction[record], kNone, lane_level(trace_.mask[record]), 0, 0, 0, kNoPattern, 0};
      const int64_t first = trace_.address_offsets[record];
      // A bulk tensor copy may list more addresses than a warp has lanes; its first ones describe it.
      if (const int count = std::min<int64_t>(trace_.address_offsets[record + 1] - first, kWarpSize)) {
        describe_access(step, table_[step.instruction], trace_.addresses + first, count);
        step.location = location_of_.try_emplace(trace_.addresses[first], location_of_.size()).first->second;
      }
      steps_.push_back(step);
    }
  }

  void add_warp() {
    std::fill(registers_.begin(), registers_.end(), kNone);
    memory_.assign(location_of_.size(), kNone);
    std::fill(writes_.begin(), writes_.end(), Write{});
    issued_ = loads_issued_ = loads_awaited_ = 0;
    int32_t previous = kNone;
    for (const Step& step : steps_) previous = add_step(step, previous);
    graph_.warp_offsets.push_back(graph_.features.size());
    graph_.warp_counts.push_back(0);
  }

  int32_t add_step(const Step& step, int32_t previous) {
    const StaticInstruction& code = table_[step.instruction];
    Sources sources = unlinked();
    sources[kControl] = previous;
    for (int operand = 0; operand < kOperands; ++operand)
      if (code.sources[operand] != kNone) sources[kLeft + operand] = latest(registers_[code.sources[operand]], kInput);
    if (code.width > 0) sources[kLeft] = add_reference(step, code, sources[kLeft]);

    Features features{kInstruction};
    features[kOpcode] = code.opcode;
    features[kPosition] = position_[step.instruction];
    features[kLanes] = step.lanes;
    describe_dependence(features, step, code);
    const int32_t instruction = add_node(features, sources);

    Sources result = unlinked();
    result[kDestination] = instruction;
    if (code.destination != kNone) {
      Features variable{kRegister};
      variable[kValues] = code.values;
      registers_[code.destination] = add_node(variable, result);
    }
    if (code.writes && step.location != kNone) memory_[step.location] = add_node({kMemory}, result);
    return instruction;
  }

  // These two features sum up dependences that reach further than the few hops that an encoder sees.
  void describe_dependence(Features& features, const Step& step, const StaticInstruction& code) {
    ++issued_;
    Write latest_write;
    for (const int64_t source : code.sources) {
      if (source == kNone) continue;
      latest_write.instruction = std::max(latest_write.instruction, writes_[source].instruction);
      latest_write.load = std::max(latest_write.load, writes_[source].load);
    }
    if (latest_write.instruction) features[kDistance] = octave_level(issued_ - latest_write.instruction);
    if (latest_write.load > loads_awaited_) {
      features[kInFlight] = octave_level(loads_issued_ - loads_awaited_);
      loads_awaited_ = loads_issued_;
    }
    const bool loads = code.reads && step.location != kNone;
    if (code.destination != kNone) writes_[code.destination] = {issued_, loads ? ++loads_issued_ : 0};
  }

  int32_t add_reference(const Step& step, const StaticInstruction& code, int32_t address_register) {
    Sources sources = unlinked();
    sources[kLeft] = address_register;
    if (code.reads && step.location != kNone) sources[kRight] = latest(memory_[step.location], kMemory);
    Features features{kReference};
    features[kWidth] = 1 + ceil_log2(code.width);
    features[kSectors] = step.sectors;
    features[kLines] = step.lines;
    features[kConflicts] = step.conflicts;
    features[kPattern] = step.pattern;
    features[kAlignment] = step.alignment;
    return add_node(features, sources);
  }

  // A variable read before any write gets a node without a producer.
  int32_t latest(int32_t& node, Kind kind) {
    if (node == kNone) node = add_node({kind}, unlinked());
    return node;
  }

  int32_t add_node(const Features& features, const Sources& sources) {
    graph_.features.push_back(features);
    graph_.sources.push_back(sources);
    return graph_.features.size() - 1;
  }

  static Sources unlinked() {
    Sources sources;
    sources.fill(kNone);
    return sources;
  }

  // Which of the warp's instructions, and which of its loads, wrote a register. Both count from 1.
  struct Write {
    int32_t instruction = 0, load = 0;
  };

  const Trace& trace_;
  std::vector<StaticInstruction> table_;
  std::vector<int32_t> position_, registers_, memory_;
  std::vector<Write> writes_;
  int32_t issued_ = 0, loads_issued_ = 0, loads_awaited_ = 0;
  std::vector<Step> steps_;
  std::unordered_map<uint64_t, int32_t> location_of_;
  Graph graph_;
};

}  // namespace

Graph build(const Trace& trace, int positions) {
  check(trace);
  return Builder(trace, positions).run();
}

}  // namespace gcl::graphs
