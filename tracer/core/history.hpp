// The global memory that all SMs touched most recently: before a sample, to prime its L2, or in one launch.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <unordered_map>
#include <vector>

#include "core/encode.hpp"
#include "core/output.hpp"

namespace gcl {

class History {
 public:
  explicit History(std::uint64_t capacity_bytes);

  void add(const Launch& launch, const Site& site, const Packet& packet);
  // In the format that traces/touched.py reads.
  void write(CompressedFile& file) const;
  bool is_full() const { return lines_.size() == capacity_lines_; }
  // As traces/one_sm.py reads it. Empty if lines may have been forgotten, or if it would be too long.
  std::string header_line() const;

 private:
  using Run = std::array<std::uint64_t, 3>;  // first line, lines, sector bits

  struct Line {
    std::uint64_t number;
    std::uint32_t read_sectors = 0;
    std::uint32_t written_bytes[4] = {};  // a bit for each byte of each sector

    std::uint64_t sector_bits() const;
  };

  static std::vector<Run> runs_of(const std::list<Line>& lines);
  Line& touch(std::uint64_t number);

  std::uint64_t capacity_lines_;
  std::list<Line> lines_;  // oldest first
  std::unordered_map<std::uint64_t, std::list<Line>::iterator> places_;
};

}  // namespace gcl
