// Runs a launch block by block, and records what each warp executes.
#pragma once

#include "memory.hpp"
#include "warp.hpp"

namespace gcl::emulator {

struct Shape {
  std::array<uint32_t, 3> grid, block;
  uint64_t shared_base, shared_bytes;
  uint64_t local_base, stack_top, stack_bytes;
  uint64_t record_stride;  // blocks 0, stride, 2 stride... are recorded; none for 0
  uint64_t value_stride;   // likewise, the blocks whose destination values are kept
  uint64_t values_per_instruction, block_instruction_limit;
};

// The columns of Python's Records.
struct Batch {
  std::vector<int64_t> warp_block, warp_offsets{0}, address_offsets{0};
  std::vector<int32_t> warp_index;
  std::vector<uint32_t> instruction, mask;
  std::vector<uint64_t> addresses;
};

class Launch {
 public:
  Launch(const Program& program, Memory& memory, const Shape& shape);

  bool finished() const { return next_block_ == block_count_; }
  // Whole blocks, until about this many instructions have run.
  Batch run(uint64_t instructions);

  uint64_t warp_instructions = 0, thread_instructions = 0;
  std::vector<std::vector<int32_t>> values;  // by instruction
  // Where execution stands, for a Fault's message.
  uint32_t instruction = 0;
  FaultKind fault_kind = FaultKind::UNSUPPORTED;
  uint64_t block() const { return next_block_; }

 private:
  struct Record {
    uint32_t instruction;
    Mask mask;
    uint32_t addresses;
  };
  struct Warp {
    int index;
    Paths paths;
    std::vector<Row> rows;
    std::vector<Record> records;
    std::vector<uint64_t> addresses;
    Mask votes;      // at the block's barrier
    size_t arrival;  // that barrier's record
  };

  void start_block();
  void run_block();
  bool run_warp(Warp& warp);
  void release_block();
  void collect(Batch& batch);
  void execute(const Step& step, Warp& warp, Mask active);
  void merge_arrivals(Warp& warp, Mask active);
  void access(const Step& step, Warp& warp, Mask active);
  uint8_t* locate(uint64_t address, int bytes, int thread);
  Row& row(Warp& warp, int32_t index) { return index < 0 ? common_[~index] : warp.rows[index]; }

  const Program& program_;
  Memory& memory_;
  const Shape shape_;
  const uint64_t block_count_;
  const uint32_t threads_;
  uint64_t next_block_ = 0, block_deadline_ = 0;
  bool recording_ = false, keeping_values_ = false, yielded_ = false;
  std::vector<Row> common_;
  std::vector<Warp> warps_;
  std::vector<uint8_t> shared_, local_;
};

}  // namespace gcl::emulator
