// Writes the blocks of a grouped trace in order, and puts its header in front at the end.
#pragma once

#include <cstdint>
#include <string>

#include "core/encode.hpp"
#include "core/output.hpp"

namespace gcl {

class TraceFile {
 public:
  TraceFile(const std::string& path, const Launch& launch);

  // A block's warps must follow one another, and `length` records must follow each.
  void begin_warp(std::uint64_t block, std::uint32_t warp, std::uint64_t length);
  // The text to append one record to.
  std::string& next_record() { return file_.buffer(); }
  std::uint64_t whole_blocks() const { return whole_blocks_; }
  void commit(std::string_view header);

 private:
  CompressedFile file_;
  Dim3 grid_;
  std::uint32_t block_warps_;
  std::uint64_t whole_blocks_ = 0;
  const char* warp_ending_ = "";
};

}  // namespace gcl
