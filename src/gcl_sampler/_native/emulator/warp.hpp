// Divergence within a warp: groups of lanes that each have their own PC, and the barriers that rejoin them.
#pragma once

#include "program.hpp"

namespace gcl::emulator {

enum class Wait { NONE, BARRIER, LANES, BLOCK };

struct Path {
  uint32_t instruction;
  Mask lanes;
  Wait wait = Wait::NONE;
  uint32_t awaited = 0;  // a convergence barrier's number, or a mask of lanes
};

class Paths {
 public:
  void reset(Mask lanes);

  // The path to run next, or null when all wait or have exited. Only it may be changed below.
  Path* runnable();
  Mask alive() const { return alive_; }
  Mask waiting(Wait wait) const;
  Mask& barrier(int number) { return barriers_.at(number); }

  void branch(Mask taken, const Row& target_bytes);
  void exit(Mask lanes);
  void wait(Mask lanes, Wait wait, uint32_t awaited);
  void yield();
  void release(Wait wait, Mask lanes);

 private:
  bool release_complete();

  std::vector<Path> paths_;  // the running one is last
  std::array<Mask, 16> barriers_;
  Mask alive_ = 0;
  int yields_ = 0;
};

}  // namespace gcl::emulator
