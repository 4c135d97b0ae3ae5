// Divergence within a warp: groups of lanes that each have their own PC, and the barriers that rejoin them.
#pragma once

#include "program.hpp"
#include "rows.hpp"

namespace gcl::emulator {

enum class Wait { NONE, BARRIER, LANES, BLOCK };

struct Path {
  uint32_t instruction;
  Mask lanes;
  Wait wait = Wait::NONE;
  uint32_t awaited = 0;  // a convergence barrier's number, or a mask of lanes

  bool operator==(const Path& other) const {
    return instruction == other.instruction && lanes == other.lanes && wait == other.wait && awaited == other.awaited;
  }
};

class Paths {
 public:
  void reset(Mask lanes);

  // The path to run next, or null when all wait or have exited. Only it may be changed below.
  Path* runnable() {
    const bool goes_on = !paths_.empty() && paths_.back().lanes && paths_.back().wait == Wait::NONE;
    return goes_on ? &paths_.back() : choose_path();
  }
  Mask alive() const { return alive_; }
  Mask waiting(Wait wait) const;
  Mask& barrier(int number) { return barriers_.at(number); }

  void jump(uint64_t target_bytes) { paths_.back().instruction = instruction_at(target_bytes); }
  void branch(Mask taken, const Row& target_bytes);
  void exit(Mask lanes);
  void wait(Mask lanes, Wait wait, uint32_t awaited);
  void yield();
  void release(Wait wait, Mask lanes);

  bool operator==(const Paths& other) const {
    return paths_ == other.paths_ && barriers_ == other.barriers_ && yields_ == other.yields_;
  }

 private:
  static uint32_t instruction_at(uint64_t bytes);
  Path* choose_path();
  bool release_complete();

  std::vector<Path> paths_;  // the running one is last
  std::array<Mask, 16> barriers_;
  Mask alive_ = 0;
  int yields_ = 0;
};

}  // namespace gcl::emulator
