#include "launch.hpp"

#include <algorithm>
#include <cstdio>
#include <string>

#include "bits.hpp"

namespace gcl::emulator {
namespace {

constexpr uint64_t kWindowBytes = 1 << 24;  // of the shared and the local address window
constexpr int kTimeSlice = 4096;            // lets a warp spin on a flag that another sets

Fault bad_access(const char* what, uint64_t address, int thread, FaultKind kind = FaultKind::ILLEGAL_ADDRESS) {
  char text[160];
  std::snprintf(text, sizeof text, "makes thread %d access 0x%llx, %s", thread, (unsigned long long)address, what);
  return Fault(kind, text);
}

uint64_t read(const uint8_t* place, int bytes) {
  uint64_t value = 0;
  if (bytes == 4) std::memcpy(&value, place, 4);
  else std::memcpy(&value, place, bytes);
  return value;
}

}  // namespace

Launch::Launch(const Program& program, Memory& memory, const Shape& shape)
    : values(program.instructions.size()),
      program_(program),
      memory_(memory),
      shape_(shape),
      block_count_(uint64_t(shape.grid[0]) * shape.grid[1] * shape.grid[2]),
      threads_(shape.block[0] * shape.block[1] * shape.block[2]),
      common_(program.common.size()),
      warps_((threads_ + kLanes - 1) / kLanes),
      shared_(shape.shared_bytes) {
  for (size_t i = 0; i < common_.size(); ++i) common_[i].fill(program.common[i]);
  const uint32_t width = shape.block[0], height = shape.block[1];
  for (size_t index = 0; index < warps_.size(); ++index) {
    Warp& warp = warps_[index];
    warp.index = index;
    warp.rows.resize(program.warp_rows);
    const uint32_t first = index * kLanes;
    fill(warp.rows[int(Input::LANE)], [&](int lane) { return lane; });
    fill(warp.rows[int(Input::THREAD_X)], [&](int lane) { return (first + lane) % width; });
    fill(warp.rows[int(Input::THREAD_Y)], [&](int lane) { return (first + lane) / width % height; });
    fill(warp.rows[int(Input::THREAD_Z)], [&](int lane) { return (first + lane) / width / height; });
  }
  for (const Step& step : program.prologue) {
    access(step, warps_[0], 1);
    Row& constant = row(warps_[0], step.result);
    constant.fill(uint64_t(constant[0]));
  }
}

Batch Launch::run(uint64_t instructions) {
  Batch batch;
  for (const uint64_t end = warp_instructions + instructions; !finished() && warp_instructions < end; ++next_block_) {
    start_block();
    try {
      run_block();
    } catch (const Fault& fault) {
      fault_kind = fault.kind;
      throw;
    }
    if (recording_) collect(batch);
  }
  return batch;
}

void Launch::start_block() {
  recording_ = shape_.record_stride && next_block_ % shape_.record_stride == 0;
  keeping_values_ = shape_.record_stride && next_block_ % shape_.value_stride == 0;
  block_deadline_ = warp_instructions + shape_.block_instruction_limit;
  std::fill(shared_.begin(), shared_.end(), 0);
  for (Warp& warp : warps_) {
    const uint32_t lanes = std::min<uint32_t>(kLanes, threads_ - warp.index * kLanes);
    warp.paths.reset(~Mask(0) >> (kLanes - lanes));
    warp.records.clear();
    warp.addresses.clear();
    warp.votes = 0;
    warp.rows[int(Input::BLOCK_X)].fill(next_block_ % shape_.grid[0]);
    warp.rows[int(Input::BLOCK_Y)].fill(next_block_ / shape_.grid[0] % shape_.grid[1]);
    warp.rows[int(Input::BLOCK_Z)].fill(next_block_ / shape_.grid[0] / shape_.grid[1]);
  }
}

void Launch::run_block() {
  for (;;) {
    bool progressed = false, alive = false, all_arrived = true;
    for (Warp& warp : warps_) {
      progressed |= run_warp(warp);
      alive |= warp.paths.alive() != 0;
      all_arrived &= warp.paths.waiting(Wait::BLOCK) == warp.paths.alive();
    }
    if (!alive) return;
    if (all_arrived) release_block();
    else if (!progressed) throw Fault(FaultKind::HANG, "deadlocks: its threads wait at different barriers");
  }
}

void Launch::release_block() {
  uint64_t votes = 0, voters = 0;
  for (Warp& warp : warps_) {
    votes += __builtin_popcount(warp.votes);
    voters += __builtin_popcount(warp.paths.alive());
  }
  for (Warp& warp : warps_) {
    warp.rows[int(Input::VOTES)].fill(votes);
    warp.rows[int(Input::VOTERS)].fill(voters);
    warp.votes = 0;
    warp.paths.release(Wait::BLOCK, warp.paths.alive());
  }
}

bool Launch::run_warp(Warp& warp) {
  int executed = 0;
  yielded_ = false;
  for (Path* path; executed < kTimeSlice && !yielded_ && (path = warp.paths.runnable()); ++executed) {
    if (path->instruction >= program_.instructions.size()) throw Fault(FaultKind::BAD_JUMP, "jumps outside the kernel");
    const Instruction& current = program_.instructions[instruction = path->instruction++];
    Mask active = path->lanes;
    if (current.guard >= 0) active &= nonzero_lanes(warp.rows[current.guard]) ^ (current.guard_negated ? ~Mask(0) : 0);
    if (++warp_instructions > block_deadline_)
      throw Fault(FaultKind::HANG, "is still running after the limit of " + std::to_string(shape_.block_instruction_limit) +
                  " warp instructions in one block");
    thread_instructions += __builtin_popcount(active);
    if (recording_) warp.records.push_back({instruction, active, 0});
    if (!active) continue;
    for (int32_t step = current.first_step; step < current.end_step; ++step)
      execute(program_.steps[step], warp, active);
    if (keeping_values_ && current.destination >= 0 && values[instruction].size() < shape_.values_per_instruction)
      for_lanes(active, [&](int lane) { values[instruction].push_back(warp.rows[current.destination][lane]); });
  }
  if (executed == kTimeSlice && warp.paths.runnable()) warp.paths.yield();
  return executed > 0;
}

void Launch::execute(const Step& step, Warp& warp, Mask active) {
  Row& result = row(warp, step.result);
  const Row &a = row(warp, step.a), &b = row(warp, step.b);
  if (step.op < Op::WIDEN) return integer_step(step, active, a, b, row(warp, step.c), result);
  if (step.op < Op::WRITE) return float_step(step, a, b, row(warp, step.c), result);
  Paths& paths = warp.paths;
  switch (step.op) {
    case Op::WRITE:
      if (~active) return for_lanes(active, [&](int lane) { result[lane] = uint32_t(a[lane]); });
      for (int lane = 0; lane < kLanes; ++lane) result[lane] = uint32_t(a[lane]);
      return;
    case Op::WRITE_UNIFORM: return result.fill(uint32_t(a[__builtin_ctz(active)]));
    case Op::ALIVE: return result.fill(paths.alive());
    case Op::PATH: return result.fill(paths.runnable()->lanes);
    case Op::BRANCH: return paths.branch(active & nonzero_lanes(a), b);
    case Op::EXIT:
      // A simulator retires the lanes of an EXIT's mask, so it names only those that leave.
      thread_instructions -= __builtin_popcount(active & ~nonzero_lanes(a));
      if (recording_) warp.records.back().mask &= nonzero_lanes(a);
      return paths.exit(active & nonzero_lanes(a));
    case Op::READ_BARRIER: return result.fill(paths.barrier(step.mode));
    case Op::SET_BARRIER: paths.barrier(step.mode) = a[__builtin_ctz(active)]; return;
    case Op::JOIN: return paths.wait(active, Wait::BARRIER, step.mode);
    case Op::JOIN_LANES: {
      Mask awaited = 0;
      for_lanes(active, [&](int lane) { awaited |= a[lane]; });
      return paths.wait(active, Wait::LANES, awaited);
    }
    case Op::JOIN_BLOCK:
      warp.votes |= active & nonzero_lanes(a);
      paths.wait(active, Wait::BLOCK, 0);
      return merge_arrivals(warp, active);
    case Op::YIELD: yielded_ = true; return paths.yield();
    case Op::UNSUPPORTED: throw Fault(FaultKind::UNSUPPORTED, "");
    default: return access(step, warp, active);
  }
}

// A simulator counts a warp's arrival at each record of a barrier, so a diverged warp keeps only its latest.
void Launch::merge_arrivals(Warp& warp, Mask active) {
  const Mask arrived = warp.paths.waiting(Wait::BLOCK);
  if (arrived != active) --warp_instructions;
  if (!recording_) return;
  if (arrived != active) warp.records.erase(warp.records.begin() + warp.arrival);
  warp.records.back().mask = arrived;
  warp.arrival = warp.records.size() - 1;
}

// `a` holds addresses and the mode is the size in bytes.
void Launch::access(const Step& step, Warp& warp, Mask active) {
  Row& result = row(warp, step.result);
  const Row &a = row(warp, step.a), &b = row(warp, step.b), &c = row(warp, step.c);
  const int bytes = step.mode, first = warp.index * kLanes;
  const auto place = [&](int lane) { return locate(a[lane], bytes, first + lane); };
  switch (step.op) {
    case Op::RECORD:
      if (recording_) warp.records.back().addresses = __builtin_popcount(active);
      return for_lanes(active, [&](int lane) {
        if (a[lane] & (bytes - 1)) throw bad_access("which is misaligned", a[lane], first + lane, FaultKind::MISALIGNED);
        if (recording_) warp.addresses.push_back(a[lane]);
      });
    case Op::LOAD: return for_lanes(active, [&](int lane) { result[lane] = b[lane] ? read(place(lane), bytes) : 0; });
    case Op::STORE: return for_lanes(active, [&](int lane) { std::memcpy(place(lane), &b[lane], bytes); });
    case Op::ATOMIC:
      return for_lanes(active, [&](int lane) {
        result[lane] = read(place(lane), bytes);
        const uint64_t updated = combine(Combine(step.variant), bytes, result[lane], b[lane], c[lane]);
        std::memcpy(place(lane), &updated, bytes);
      });
    default: throw std::logic_error("not a memory step");
  }
}

uint8_t* Launch::locate(uint64_t address, int bytes, int thread) {
  if (const uint64_t offset = address - shape_.shared_base; offset < kWindowBytes) {
    if (offset + bytes > shared_.size()) throw bad_access("beyond the block's shared memory", offset, thread);
    return &shared_[offset];
  }
  if (const uint64_t offset = address - shape_.local_base; offset < kWindowBytes) {
    if (offset + bytes > shape_.stack_top || offset + shape_.stack_bytes < shape_.stack_top)
      throw bad_access("outside its stack", offset, thread);
    local_.resize(threads_ * shape_.stack_bytes);
    return &local_[(thread + 1) * shape_.stack_bytes - (shape_.stack_top - offset)];
  }
  if (uint8_t* place = memory_.find(address, bytes)) return place;
  throw bad_access("outside every allocation", address, thread);
}

void Launch::collect(Batch& batch) {
  for (const Warp& warp : warps_) {
    for (const Record& record : warp.records) {
      batch.instruction.push_back(record.instruction);
      batch.mask.push_back(record.mask);
      batch.address_offsets.push_back(batch.address_offsets.back() + record.addresses);
    }
    batch.addresses.insert(batch.addresses.end(), warp.addresses.begin(), warp.addresses.end());
    batch.warp_block.push_back(next_block_);
    batch.warp_index.push_back(warp.index);
    batch.warp_offsets.push_back(batch.mask.size());
  }
}

}  // namespace gcl::emulator
