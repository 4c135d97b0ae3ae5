// Runs a launch wave by wave, and hands out what each warp executed.
// A wave is the blocks that are under way together: one, or all of a cooperative launch.
#pragma once

#include "interpreter.hpp"

namespace gcl::emulator {

struct Schedule {
  uint64_t record_stride;  // blocks 0, stride, 2 stride... are recorded; none for 0
  bool is_cooperative;
  uint64_t wave_instruction_limit;
  uint64_t log_bytes;  // what a wave's logs may hold in memory
  std::string spill_directory;
};

// Tells when a wave has come back to a state that it was in before, and so can never end.
class CycleDetector {
 public:
  void reset(uint64_t now);
  // To be called between rounds. `now` counts warp instructions.
  bool repeats(const std::vector<Block>& wave, uint64_t now);

 private:
  uint64_t next_snapshot_ = 0, interval_ = 0;
  std::vector<std::pair<Paths, std::vector<Row>>> snapshot_;
};

class Launch {
 public:
  Launch(const Program& program, const Memory& memory, const Shape& shape, Schedule schedule, Policy policy);

  bool finished() const { return next_block_ == shape_.block_count() && phase_ == Phase::IDLE; }
  // About this many records, and with `whole_blocks` as many more as complete a block. It returns fewer,
  // or none, when the launch ends or has run for a while, so that the caller can be interrupted.
  Piece next_piece(size_t records, bool whole_blocks);

  Interpreter interpreter;
  uint64_t running_block = 0;
  FaultKind fault_kind = FaultKind::UNSUPPORTED;

 private:
  enum class Phase { IDLE, RUNNING, DRAINING };

  void start_wave();
  void run_round();
  void drain_warp(Piece& piece, size_t limit);

  const Shape shape_;
  const Schedule schedule_;
  SpillFile spill_;
  std::vector<Block> wave_;
  Phase phase_ = Phase::IDLE;
  uint64_t next_block_ = 0, deadline_ = 0;
  size_t drained_warps_ = 0;
  CycleDetector cycles_;
};

}  // namespace gcl::emulator
