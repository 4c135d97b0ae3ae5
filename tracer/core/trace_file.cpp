#include "core/trace_file.hpp"

namespace gcl {

TraceFile::TraceFile(const std::string& path, const Launch& launch)
    : file_(path), grid_(launch.grid), block_warps_(launch.block_warps()) {}

void TraceFile::begin_warp(std::uint64_t block, std::uint32_t warp, std::uint64_t length) {
  using std::to_string;
  std::string& text = file_.buffer().append(warp_ending_);
  if (warp == 0) {
    const auto [columns, rows, layers] = grid_;
    text += "#BEGIN_TB\n\nthread block = " + to_string(block % columns) + "," + to_string(block / columns % rows) +
            "," + to_string(block / columns / rows) + "\n\n";
  }
  text.append("warp = ").append(to_string(warp)).append("\ninsts = ").append(to_string(length)) += '\n';
  const bool is_last = warp + 1 == block_warps_;
  warp_ending_ = is_last ? "\n#END_TB\n\n" : "\n";
  whole_blocks_ += is_last;
}

void TraceFile::commit(std::string_view header) {
  file_.write(warp_ending_);
  file_.commit(header);
}

}  // namespace gcl
