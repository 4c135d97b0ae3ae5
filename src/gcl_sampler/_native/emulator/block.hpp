// A block that is under way: its warps, its shared and local memory, and its barriers.
#pragma once

#include "log.hpp"
#include "memory.hpp"
#include "paths.hpp"

namespace gcl::emulator {

constexpr int kBlockBarriers = 16;

struct Shape {
  std::array<uint32_t, 3> grid, block;
  uint64_t shared_base, shared_bytes;
  uint64_t local_base, stack_top, stack_bytes;
  uint64_t sm_count;

  uint64_t block_count() const { return uint64_t(grid[0]) * grid[1] * grid[2]; }
  uint32_t block_threads() const { return block[0] * block[1] * block[2]; }
};

// A use of one of the block's barriers. With no number of threads, it awaits all that have not exited.
struct Meeting {
  uint32_t barrier = 0, threads = 0;
};

struct Warp {
  Warp(int index, int row_count, WarpLog log) : index(index), rows(row_count), log(std::move(log)) {}

  bool is_at_block_barrier() const { return paths.alive() && paths.waiting(Wait::BLOCK) == paths.alive(); }

  int index;
  Paths paths;
  std::vector<Row> rows;
  WarpLog log;
  Meeting meeting;
  Mask votes = 0;                // the lanes whose predicate held at that meeting
  WarpLog::Position arrival{};  // the record of the warp's arrival there
  bool is_counted = false;      // whether that meeting has counted the warp
  Mask passing = 0;             // lanes that have arrived at a barrier without waiting, ahead of the others
};

class Block {
 public:
  Block(const Shape& shape, int row_count, SpillFile& spill, size_t log_bytes);

  void start(uint64_t linear_index);
  bool is_alive() const;

  // After a warp's turn: counts it if it has reached a meeting of a given number of threads.
  void count_if_waiting(Warp& warp);
  void pass(Warp& warp, Mask lanes, Meeting meeting);
  // Releases the warps if all that are alive wait for the whole block, and says whether it did.
  bool release_if_all_wait();

  bool is_shared(uint64_t address) const { return address - shape_.shared_base < kWindowBytes; }
  bool is_local(uint64_t address) const { return address - shape_.local_base < kWindowBytes; }
  // The part of each window that a thread may use.
  Region shared() { return {shape_.shared_base, shared_.size(), shared_.data()}; }
  Region stack(int thread);

  uint64_t index = 0;
  bool is_recorded = false, keeps_values = false;
  std::vector<Warp> warps;

 private:
  static constexpr uint64_t kWindowBytes = 1 << 24;

  void count_arrival(Meeting meeting);
  template <typename Test>
  void release(Test is_released);

  const Shape& shape_;
  std::vector<uint8_t> shared_, local_;
  std::array<uint32_t, kBlockBarriers> arrived_threads_{};
};

}  // namespace gcl::emulator
