#include "launch.hpp"

#include <utility>

namespace gcl::emulator {
namespace {

constexpr uint64_t kInstructionsBetweenReturns = 1 << 22;
constexpr uint64_t kInstructionsBeforeSuspicion = 1 << 18;

}  // namespace

void CycleDetector::reset(uint64_t now) {
  snapshot_.clear();
  interval_ = kInstructionsBeforeSuspicion;
  next_snapshot_ = now + interval_;
}

// Brent's method: the snapshot is renewed at doubling intervals, until one is longer than the cycle.
bool CycleDetector::repeats(const std::vector<Block>& wave, uint64_t now) {
  bool is_same = !snapshot_.empty();
  auto earlier = snapshot_.begin();
  for (const Block& block : wave) {
    for (auto warp = block.warps.begin(); is_same && warp != block.warps.end(); ++warp, ++earlier) {
      is_same = earlier->first == warp->paths && earlier->second == warp->rows;
    }
  }
  if (is_same || now < next_snapshot_) return is_same;
  snapshot_.clear();
  for (const Block& block : wave) {
    for (const Warp& warp : block.warps) snapshot_.emplace_back(warp.paths, warp.rows);
  }
  next_snapshot_ = now + (interval_ *= 2);
  return false;
}

Launch::Launch(const Program& program, const Memory& memory, const Shape& shape, Schedule schedule, Policy policy)
    : interpreter(program, memory, std::move(policy)),
      shape_(shape),
      schedule_(std::move(schedule)),
      spill_(schedule_.spill_directory) {
  const uint64_t count = schedule_.is_cooperative ? shape.block_count() : 1;
  wave_.reserve(count);
  while (wave_.size() < count) wave_.emplace_back(shape_, program.warp_rows, spill_, schedule_.log_bytes / count);
}

Piece Launch::next_piece(size_t records, bool whole_blocks) try {
  Piece piece;
  if (schedule_.record_stride && !whole_blocks) piece.reserve(records);
  const uint64_t pause = interpreter.warp_instructions + kInstructionsBetweenReturns;
  const auto must_go_on = [&] { return whole_blocks && phase_ == Phase::DRAINING; };
  while (must_go_on() || (!finished() && piece.mask.size() < records && interpreter.warp_instructions < pause)) {
    if (phase_ == Phase::IDLE) start_wave();
    else if (phase_ == Phase::RUNNING) run_round();
    else drain_warp(piece, whole_blocks ? SIZE_MAX : records);
  }
  return piece;
} catch (const Fault& fault) {
  fault_kind = fault.kind;
  throw;
}

void Launch::start_wave() {
  const uint64_t stride = schedule_.record_stride;
  for (Block& block : wave_) {
    block.start(next_block_++);
    block.is_recorded = stride && block.index % stride == 0;
    block.keeps_values = stride && block.index % shape_.sm_count == 0;
  }
  spill_.clear();
  deadline_ = interpreter.warp_instructions + schedule_.wave_instruction_limit;
  cycles_.reset(interpreter.warp_instructions);
  drained_warps_ = 0;
  phase_ = Phase::RUNNING;
}

// Gives every warp of the wave one turn.
void Launch::run_round() {
  bool has_progressed = false, is_alive = false;
  for (Block& block : wave_) {
    for (Warp& warp : block.warps) {
      if (!warp.paths.alive()) continue;
      running_block = block.index;
      has_progressed |= interpreter.take_turn(block, warp);
      block.count_if_waiting(warp);
    }
    if (!block.is_alive()) continue;
    is_alive = true;
    has_progressed |= block.release_if_all_wait();
  }
  const uint64_t now = interpreter.warp_instructions;
  if (!is_alive) {
    phase_ = Phase::DRAINING;
  } else if (!has_progressed) {
    throw Fault(FaultKind::HANG, "deadlocks: its threads wait at different barriers");
  } else if (now > deadline_) {
    throw Fault(FaultKind::HANG, "is still running after the limit of " +
                                     std::to_string(schedule_.wave_instruction_limit) + " warp instructions in one block" +
                                     " (if it is no endless loop, raise GCL_SAMPLER_BLOCK_LIMIT)");
  } else if (std::exchange(interpreter.has_effects, false)) {
    cycles_.reset(now);
  } else if (cycles_.repeats(wave_, now)) {
    throw Fault(FaultKind::HANG, "is in an endless loop: nothing changes from one pass to the next");
  }
}

void Launch::drain_warp(Piece& piece, size_t limit) {
  const size_t block_warps = wave_[0].warps.size();
  Block& block = wave_[drained_warps_ / block_warps];
  Warp& warp = block.warps[drained_warps_ % block_warps];
  if (block.is_recorded) {
    warp.log.drain(piece, limit);
    piece.warp_block.push_back(block.index);
    piece.warp_index.push_back(warp.index);
    piece.warp_length.push_back(warp.log.length());
    piece.warp_offsets.push_back(piece.mask.size());
  }
  if (warp.log.is_drained() && ++drained_warps_ == wave_.size() * block_warps) phase_ = Phase::IDLE;
}

}  // namespace gcl::emulator
