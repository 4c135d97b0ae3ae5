// Heterogeneous relational graphs of warps, and their folding. graphs/graph.py explains the layout.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gcl::graphs {

constexpr int32_t kNone = -1;
constexpr int kOperands = 4;

enum Kind : int32_t { kInstruction, kReference, kRegister, kInput, kMemory };
enum Pattern : int32_t { kNoPattern, kUniform, kContiguous, kStrided, kIrregular };
enum Column {
  kKind, kOpcode, kPosition, kLanes, kWidth, kSectors, kLines, kConflicts, kPattern, kValues,
  kDistance, kInFlight, kAlignment, kColumns
};
enum Slot { kControl, kLeft, kRight, kDestination = kLeft + kOperands, kSlots };

using Features = std::array<int32_t, kColumns>;
using Sources = std::array<int32_t, kSlots>;
using Neighbourhood = std::array<int32_t, kSlots + 1>;  // a node itself, then its sources

// One row of the table that graphs/build.py fills.
struct StaticInstruction {
  int64_t opcode, pc, width, shared, reads, writes, values, destination;
  int64_t sources[kOperands];
};

struct Trace {
  const StaticInstruction* table;
  size_t table_size;
  const int64_t* warp_offsets;
  size_t warp_count;
  const uint32_t* instruction;
  const uint32_t* mask;
  const int64_t* address_offsets;
  size_t record_count;
  const uint64_t* addresses;
  size_t address_count;
};

struct Graph {
  std::vector<Features> features;
  std::vector<Sources> sources;
  std::vector<int64_t> warp_offsets{0};
  std::vector<int64_t> warp_counts;
};

struct Folded {
  std::vector<Features> features;
  std::vector<std::vector<Neighbourhood>> rounds;
  std::vector<double> weights;
};

Graph build(const Trace& trace, int positions);

Folded fold(const Features* features, const Sources* sources, const double* weights, size_t node_count,
            int rounds);

}  // namespace gcl::graphs
