#include "paths.hpp"

#include <algorithm>

namespace gcl::emulator {
namespace {

// Lanes that spin this long may be waiting for those held at a convergence barrier, as with a lock.
constexpr int kPatience = 32;

// A stable sort that, unlike the library's, allocates nothing.
template <typename Iterator, typename Key>
void sort_by(Iterator first, Iterator end, Key key) {
  for (auto next = first; next != end; ++next) {
    for (auto at = next; at != first && key(*at) < key(at[-1]); --at) std::iter_swap(at, at - 1);
  }
}

}  // namespace

void Paths::reset(Mask lanes) {
  paths_.assign(1, {0, lanes});
  barriers_.fill(0);
  alive_ = lanes;
  yields_ = 0;
}

Mask Paths::waiting(Wait wait) const {
  Mask lanes = 0;
  for (const Path& path : paths_) lanes |= path.wait == wait ? path.lanes : 0;
  return lanes;
}

uint32_t Paths::instruction_at(uint64_t bytes) {
  if (bytes % kInstructionBytes || bytes >> 32) throw Fault(FaultKind::BAD_JUMP, "jumps outside the kernel");
  return bytes / kInstructionBytes;
}

Path* Paths::choose_path() {
  paths_.erase(std::remove_if(paths_.begin(), paths_.end(), [](const Path& path) { return !path.lanes; }),
               paths_.end());
  while (release_complete()) {
  }
  const auto ready =
      std::find_if(paths_.rbegin(), paths_.rend(), [](const Path& path) { return path.wait == Wait::NONE; });
  if (ready == paths_.rend()) return nullptr;
  std::rotate(ready.base() - 1, ready.base(), paths_.end());
  return &paths_.back();
}

bool Paths::release_complete() {
  for (const Path& path : paths_) {
    if (path.wait != Wait::BARRIER && path.wait != Wait::LANES) continue;
    const bool by_barrier = path.wait == Wait::BARRIER;
    const Mask expected = (by_barrier ? barriers_[path.awaited] : path.awaited) & alive_;
    Mask arrived = path.lanes;
    for (const Path& other : paths_) {
      const bool same = by_barrier ? other.awaited == path.awaited : (other.lanes & expected) != 0;
      if (other.wait == path.wait && same) arrived |= other.lanes;
    }
    if (expected & ~arrived) continue;
    if (by_barrier) barriers_[path.awaited] = 0;
    release(path.wait, arrived);
    return true;
  }
  return false;
}

void Paths::release(Wait wait, Mask lanes) {
  const auto is_released = [&](const Path& path) { return path.wait == wait && (path.lanes & lanes); };
  sort_by(paths_.begin(), paths_.end(), is_released);
  const auto first = std::find_if(paths_.begin(), paths_.end(), is_released);
  auto end = first;
  for (auto path = first; path != paths_.end(); ++path) {
    const auto twin =
        std::find_if(first, end, [&](const Path& other) { return other.instruction == path->instruction; });
    if (twin != end) twin->lanes |= path->lanes;
    else *end++ = {path->instruction, path->lanes};
  }
  paths_.erase(end, paths_.end());
  yields_ = 0;
}

void Paths::branch(Mask taken, const Row& target_bytes) {
  const size_t first = paths_.size() - 1;
  if (!(paths_.back().lanes &= ~taken)) paths_.pop_back();
  while (taken) {
    const uint64_t target = target_bytes[__builtin_ctz(taken)];
    const Mask lanes = lanes_where([&](int lane) { return target_bytes[lane] == target; });
    paths_.push_back({instruction_at(target), lanes & taken});
    taken &= ~lanes;
  }
  if (paths_.size() - first == 1) return;
  // As in traces from real GPUs, the side with fewer lanes goes first, and on a tie the one that falls through.
  std::reverse(paths_.begin() + first, paths_.end());
  sort_by(paths_.begin() + first, paths_.end(), [](const Path& path) { return -__builtin_popcount(path.lanes); });
}

void Paths::exit(Mask lanes) {
  paths_.back().lanes &= ~lanes;
  alive_ &= ~lanes;
}

void Paths::wait(Mask lanes, Wait wait, uint32_t awaited) {
  paths_.back().lanes &= ~lanes;
  paths_.push_back({paths_.back().instruction, lanes, wait, awaited});
}

void Paths::yield() {
  std::rotate(paths_.begin(), paths_.end() - 1, paths_.end());
  if (++yields_ < kPatience) return;
  for (const Path& path : paths_)
    if (path.wait == Wait::BARRIER) barriers_[path.awaited] &= ~path.lanes;
  release(Wait::BARRIER, alive_);
}

}  // namespace gcl::emulator
