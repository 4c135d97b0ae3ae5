#include "block.hpp"

#include <algorithm>

namespace gcl::emulator {

Block::Block(const Shape& shape, int row_count, SpillFile& spill, size_t log_bytes)
    : shape_(shape), shared_(shape.shared_bytes) {
  const uint32_t width = shape.block[0], height = shape.block[1];
  const int warp_count = (shape.block_threads() + kLanes - 1) / kLanes;
  for (int number = 0; number < warp_count; ++number) {
    auto& rows = warps.emplace_back(number, row_count, WarpLog(spill, log_bytes / warp_count)).rows;
    const uint32_t first = number * kLanes;
    rows[int(Input::WARP)].fill(number);
    rows[int(Input::SHARED_BYTES)].fill(shape.shared_bytes);
    fill(rows[int(Input::LANE)], [&](int lane) { return lane; });
    fill(rows[int(Input::THREAD_X)], [&](int lane) { return (first + lane) % width; });
    fill(rows[int(Input::THREAD_Y)], [&](int lane) { return (first + lane) / width % height; });
    fill(rows[int(Input::THREAD_Z)], [&](int lane) { return (first + lane) / width / height; });
  }
}

void Block::start(uint64_t linear_index) {
  index = linear_index;
  arrived_threads_.fill(0);
  std::fill(shared_.begin(), shared_.end(), 0);
  const auto [columns, rows, layers] = shape_.grid;
  const uint64_t x = index % columns, y = index / columns % rows, z = index / columns / rows;
  for (Warp& warp : warps) {
    const uint32_t lanes = std::min<uint32_t>(kLanes, shape_.block_threads() - warp.index * kLanes);
    warp.paths.reset(kAllLanes >> (kLanes - lanes));
    warp.log.clear();
    warp.votes = warp.passing = 0;
    warp.rows[int(Input::BLOCK_X)].fill(x);
    warp.rows[int(Input::BLOCK_Y)].fill(y);
    warp.rows[int(Input::BLOCK_Z)].fill(z);
    warp.rows[int(Input::SM)].fill(index % shape_.sm_count);
  }
}

bool Block::is_alive() const {
  return std::any_of(warps.begin(), warps.end(), [](const Warp& warp) { return warp.paths.alive(); });
}

Region Block::stack(int thread) {
  const uint64_t size = shape_.stack_bytes;
  local_.resize(warps.size() * kLanes * size);
  return {shape_.local_base + shape_.stack_top - size, size, &local_[thread * size]};
}

template <typename Test>
void Block::release(Test is_released) {
  uint64_t votes = 0, voters = 0;
  for (Warp& warp : warps) {
    if (!is_released(warp)) continue;
    votes += __builtin_popcount(warp.votes);
    voters += __builtin_popcount(warp.paths.alive());
  }
  for (Warp& warp : warps) {
    if (!is_released(warp)) continue;
    warp.rows[int(Input::VOTES)].fill(votes);
    warp.rows[int(Input::VOTERS)].fill(voters);
    warp.votes = 0;
    warp.is_counted = false;
    warp.paths.release(Wait::BLOCK, warp.paths.alive());
  }
}

bool Block::release_if_all_wait() {
  for (const Warp& warp : warps) {
    if (warp.paths.alive() && (warp.meeting.threads || !warp.is_at_block_barrier())) return false;
  }
  release([](const Warp& warp) { return warp.paths.alive() != 0; });
  return true;
}

void Block::count_if_waiting(Warp& warp) {
  if (!warp.meeting.threads || warp.is_counted || !warp.is_at_block_barrier()) return;
  warp.is_counted = true;
  count_arrival(warp.meeting);
}

void Block::pass(Warp& warp, Mask lanes, Meeting meeting) {
  if (warp.paths.alive() & ~(warp.passing |= lanes)) return;
  warp.passing = 0;
  count_arrival(meeting);
}

// A warp counts as 32 threads, however many it has left.
void Block::count_arrival(Meeting meeting) {
  uint32_t& arrived = arrived_threads_[meeting.barrier];
  if ((arrived += kLanes) < meeting.threads) return;
  arrived = 0;
  release([&](const Warp& warp) { return warp.is_counted && warp.meeting.barrier == meeting.barrier; });
}

}  // namespace gcl::emulator
