// Gathers each warp's bytes as they arrive interleaved, and gives them back warp by warp.
// What does not fit in memory goes to disk in sorted runs, which are merged at the end.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gcl {

class WarpStore {
 public:
  using Key = std::uint64_t;

  explicit WarpStore(std::string spill_path) : spill_path_(std::move(spill_path)) {}
  WarpStore(const WarpStore&) = delete;
  WarpStore& operator=(const WarpStore&) = delete;
  ~WarpStore();

  void append(Key warp, std::string_view bytes);
  std::size_t bytes_in_memory() const { return bytes_in_memory_; }
  void spill();
  // Calls `visit` once for each warp, in the order of their keys, and empties the store.
  void drain(const std::function<void(Key, std::string)>& visit);

 private:
  std::vector<Key> sorted_keys() const;
  void merge_runs(const std::function<void(Key, std::string)>& visit);

  std::string spill_path_;
  std::unordered_map<Key, std::string> warps_;
  std::size_t bytes_in_memory_ = 0;
  std::vector<std::uint64_t> run_offsets_{0};  // where each run starts, and the last one ends
};

}  // namespace gcl
