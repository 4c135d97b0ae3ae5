// Executes a warp's instructions, a turn at a time.
#pragma once

#include <functional>

#include "block.hpp"

namespace gcl::emulator {

// Does the work of a function that a GPU's driver supplies, such as printf, for one thread.
using HostCall = std::function<uint64_t(uint64_t function, int thread, std::array<uint64_t, 4> arguments)>;

struct Policy {
  uint64_t values_per_instruction;
  uint64_t stray_load_bytes;  // a load at most this far from an allocation reads zeros instead of faulting
  uint64_t first_clock;
  HostCall host_call;
};

class Interpreter {
 public:
  Interpreter(const Program& program, const Memory& memory, Policy policy);

  // Runs the warp until it waits, yields or has had its share. False if it could not run at all.
  bool take_turn(Block& block, Warp& warp);
  // The bytes at a generic address, as a thread of the running block sees them.
  uint8_t* locate(uint64_t address, int size, int thread, Access access);

  uint64_t warp_instructions = 0, thread_instructions = 0, stray_loads = 0;
  std::vector<std::vector<int32_t>> values;  // by instruction
  uint32_t instruction = 0;                  // the latest to start
  bool has_effects = false;                  // set when anything changes, or may change, beyond the registers

 private:
  bool turn(Warp& warp);
  bool turn_with_avx2(Warp& warp);
  void execute(const Step& step, Warp& warp, Mask active);
  void state_step(const Step& step, Warp& warp, const Row& a, const Row& b, const Row& c, const Output& out);
  void locate_lanes(const Step& step, Warp& warp, const Row& addresses, Mask lanes, Row& places);
  void record(int size, Warp& warp, const Row& addresses, Mask active);
  void join_block(Warp& warp, Mask active, Mask votes, Meeting meeting);
  void keep_values(const Row& written, Mask active);
  Row& row(Warp& warp, int32_t index) { return index < 0 ? common_[~index] : warp.rows[index]; }

  const Program& program_;
  const Memory& memory_;
  const Policy policy_;
  Block* block_ = nullptr;
  bool has_yielded_ = false;
  std::vector<Row> common_;
  std::vector<Region> last_regions_;  // by instruction: the allocation that it last accessed
  Row scratch_{};
  // Where lanes that are switched off load from and store to.
  std::array<uint8_t, 16> zeros_{}, discarded_{};
};

}  // namespace gcl::emulator
