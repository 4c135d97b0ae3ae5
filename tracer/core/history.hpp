// The lines of global memory that all SMs touched most recently, from which a sample's L2 is primed.
#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>

#include "core/encode.hpp"
#include "core/output.hpp"

namespace gcl {

class History {
 public:
  explicit History(std::uint64_t capacity_bytes);

  void add(const Launch& launch, const Site& site, const Packet& packet);
  // In the format that traces/touched.py reads.
  void write(CompressedFile& file) const;

 private:
  struct Line {
    std::uint64_t number;
    std::uint32_t read_sectors = 0;
    std::uint32_t written_bytes[4] = {};  // a bit for each byte of each sector

    std::uint64_t sector_bits() const;
  };

  Line& touch(std::uint64_t number);

  std::uint64_t capacity_lines_;
  std::list<Line> lines_;  // oldest first
  std::unordered_map<std::uint64_t, std::list<Line>::iterator> places_;
};

}  // namespace gcl
