#include "core/warp_store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <queue>
#include <tuple>

#include "core/output.hpp"

namespace gcl {
namespace {

// A run is a series of pieces: this, and then the bytes.
struct Piece {
  WarpStore::Key warp;
  std::uint64_t size;
};

constexpr std::size_t kBytesPerMapEntry = 96;
constexpr std::size_t kWriteBytes = 1 << 20;

}  // namespace

WarpStore::~WarpStore() { ::unlink(spill_path_.c_str()); }

void WarpStore::append(Key warp, std::string_view bytes) {
  const auto [entry, is_new] = warps_.try_emplace(warp);
  entry->second += bytes;
  bytes_in_memory_ += bytes.size() + (is_new ? kBytesPerMapEntry : 0);
}

std::vector<WarpStore::Key> WarpStore::sorted_keys() const {
  std::vector<Key> keys;
  for (const auto& warp : warps_) keys.push_back(warp.first);
  std::sort(keys.begin(), keys.end());
  return keys;
}

void WarpStore::spill() {
  if (warps_.empty()) return;
  // Opened afresh each time, because a graph can have more launches under way than a process has descriptors.
  File file(spill_path_, O_WRONLY | O_CREAT | (run_offsets_.size() == 1 ? O_TRUNC : O_APPEND));
  std::uint64_t end = run_offsets_.back();
  std::string pending;
  for (const Key key : sorted_keys()) {
    const std::string& bytes = warps_[key];
    const Piece piece{key, bytes.size()};
    pending.append(reinterpret_cast<const char*>(&piece), sizeof piece).append(bytes);
    end += sizeof piece + piece.size;
    if (pending.size() >= kWriteBytes) {
      file.write(pending);
      pending.clear();
    }
  }
  file.write(pending);
  file.close();
  run_offsets_.push_back(end);
  warps_.clear();
  bytes_in_memory_ = 0;
}

void WarpStore::drain(const std::function<void(Key, std::string)>& visit) {
  if (run_offsets_.size() > 1) {
    spill();
    merge_runs(visit);
    run_offsets_.resize(1);
  }
  for (const Key key : sorted_keys()) visit(key, std::move(warps_[key]));
  warps_.clear();
  bytes_in_memory_ = 0;
}

void WarpStore::merge_runs(const std::function<void(Key, std::string)>& visit) {
  const File file(spill_path_, O_RDONLY);
  // Warp, run, offset of the bytes, size. Ordering by run within a warp keeps its pieces in time order.
  using Cursor = std::tuple<Key, std::size_t, std::uint64_t, std::uint64_t>;
  std::priority_queue<Cursor, std::vector<Cursor>, std::greater<>> cursors;
  const auto seek = [&](std::size_t run, std::uint64_t offset) {
    if (offset == run_offsets_[run + 1]) return;
    Piece piece;
    file.read_at(offset, &piece, sizeof piece);
    cursors.emplace(piece.warp, run, offset + sizeof piece, piece.size);
  };
  for (std::size_t run = 0; run + 1 < run_offsets_.size(); ++run) seek(run, run_offsets_[run]);

  while (!cursors.empty()) {
    const Key warp = std::get<0>(cursors.top());
    std::string bytes;
    while (!cursors.empty() && std::get<0>(cursors.top()) == warp) {
      const auto [key, run, offset, size] = cursors.top();
      cursors.pop();
      bytes.resize(bytes.size() + size);
      file.read_at(offset, bytes.data() + bytes.size() - size, size);
      seek(run, offset + size);
    }
    visit(warp, std::move(bytes));
  }
}

}  // namespace gcl
