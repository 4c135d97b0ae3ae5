#include "interpreter.hpp"

#include <cstdio>

#include "integers.hpp"
#include "matrices.hpp"

namespace gcl::emulator {
namespace {

constexpr int kTimeSlice = 4096;  // lets a warp spin on a flag that another sets

[[noreturn]] __attribute__((noinline)) void bad_access(const char* what, uint64_t address, int thread,
                                                       FaultKind kind = FaultKind::ILLEGAL_ADDRESS) {
  char text[160];
  std::snprintf(text, sizeof text, "makes thread %d access 0x%llx, %s", thread, (unsigned long long)address, what);
  throw Fault(kind, text);
}

// Calls the function with an unsigned integer of this many bytes.
template <typename Function>
void with_size(int size, Function function) {
  if (size == 4) return function(uint32_t());
  if (size == 8) return function(uint64_t());
  return size == 2 ? function(uint16_t()) : function(uint8_t());
}

template <typename Word>
Word load(uint64_t place) {
  Word word;
  std::memcpy(&word, reinterpret_cast<const void*>(place), sizeof word);
  return word;
}

template <typename Word>
void store(uint64_t place, Word word) {
  std::memcpy(reinterpret_cast<void*>(place), &word, sizeof word);
}

}  // namespace

Interpreter::Interpreter(const Program& program, const Memory& memory, Policy policy)
    : values(program.instructions.size()),
      program_(program),
      memory_(memory),
      policy_(std::move(policy)),
      common_(program.common.size()),
      last_regions_(program.instructions.size()) {
  for (size_t i = 0; i < common_.size(); ++i) common_[i].fill(program.common[i]);
  for (const Constant& constant : program.constants) {
    uint64_t value = 0;
    if (const uint8_t* place = memory.find(constant.address, constant.size)) std::memcpy(&value, place, constant.size);
    common_[~constant.row].fill(value);
  }
}

__attribute__((noinline)) uint8_t* Interpreter::locate(uint64_t address, int size, int thread, Access access) {
  const bool is_shared = block_->is_shared(address), is_local = block_->is_local(address);
  const Region region = is_shared ? block_->shared() : is_local ? block_->stack(thread) : memory_.below(address);
  if (region.holds(address, size)) return region.at(address);
  const uint64_t reach = policy_.stray_load_bytes;
  if (access < Access::STORE && reach && !is_local && (is_shared || memory_.is_near(address, reach))) {
    ++stray_loads;
    return zeros_.data();
  }
  if (is_shared) bad_access("beyond the block's shared memory", address - region.address, thread);
  if (is_local) bad_access("outside its stack", address & 0xffffff, thread);
  bad_access("outside every allocation", address, thread);
}

// Turns addresses into places in the host's memory. Nearly always, all lanes use the region of the first.
inline void Interpreter::locate_lanes(const Step& step, Warp& warp, const Row& addresses, Mask lanes, Row& places) {
  const auto access = Access(step.variant);
  const uint64_t size = step.mode, unused = uint64_t(access < Access::STORE ? zeros_.data() : discarded_.data());
  if (!lanes) return places.fill(unused);
  const uint64_t first = addresses[__builtin_ctz(lanes)];
  const bool is_local = block_->is_local(first);
  Region region;
  if (block_->is_shared(first)) {
    region = block_->shared();
  } else if (is_local) {
    region = block_->stack(warp.index * kLanes);
  } else {
    Region& last = last_regions_[instruction];
    region = last.holds(first, size) ? last : last = memory_.below(first);
  }
  const uint64_t last_offset = region.size - size, start = uint64_t(region.bytes);
  const uint64_t outside = any_bits([&](int lane) {
    const uint64_t offset = addresses[lane] - region.address;
    return (offset | (last_offset - offset)) & ones_in(lanes, lane);
  });
  fill(places, [&](int lane) { return blend(ones_in(lanes, lane), addresses[lane] - region.address + start, unused); });
  if (outside >> 63) {
    for_lanes(lanes, [&](int lane) {
      places[lane] = uint64_t(locate(addresses[lane], size, warp.index * kLanes + lane, access));
    });
  } else if (is_local) {
    fill(places, [&](int lane) { return places[lane] + (lane * region.size & ones_in(lanes, lane)); });
  }
}

inline void Interpreter::record(int size, Warp& warp, const Row& addresses, Mask active) {
  const auto misalignment = [&](int lane) { return addresses[lane] & (size - 1) & ones_in(active, lane); };
  if (any_bits(misalignment)) {
    const int lane = __builtin_ctz(lanes_where(misalignment));
    bad_access("which is misaligned", addresses[lane], warp.index * kLanes + lane, FaultKind::MISALIGNED);
  }
  if (block_->is_recorded) warp.log.add_addresses(addresses);
}

// A simulator counts a warp's arrival at each record of a barrier, so a diverged warp keeps only its latest.
inline void Interpreter::join_block(Warp& warp, Mask active, Mask votes, Meeting meeting) {
  warp.votes |= votes;
  warp.meeting = meeting;
  warp.paths.wait(active, Wait::BLOCK, 0);
  const Mask arrived = warp.paths.waiting(Wait::BLOCK);
  if (arrived != active) --warp_instructions;
  if (!block_->is_recorded) return;
  if (arrived != active) warp.log.remove(warp.arrival);
  warp.log.last_mask() = arrived;
  warp.arrival = warp.log.last_position();
}

inline void Interpreter::state_step(const Step& step, Warp& warp, const Row& a, const Row& b, const Row& c,
                                    const Output& out) {
  Paths& paths = warp.paths;
  const Mask active = out.active;
  const int first = __builtin_ctz(active), mode = step.mode;
  const uint64_t offset = step.variant;
  const auto meeting = [&] { return Meeting{uint32_t(b[first] % kBlockBarriers), uint32_t(c[first])}; };
  const auto fragment = [&](int32_t index) { return Fragment{&row(warp, index), index >= 0}; };
  switch (step.op) {
    // In these five, the mode is a size in bytes. LOAD, STORE and ATOMIC take the places that LOCATE found.
    case Op::RECORD: return record(mode, warp, a, active);
    case Op::LOCATE: {
      const bool is_optional =
          Access(step.variant) == Access::OPTIONAL_LOAD || Access(step.variant) == Access::OPTIONAL_STORE;
      return locate_lanes(step, warp, a, is_optional ? active & nonzero_lanes(b) : active, out.row);
    }
    case Op::LOAD:
      return with_size(mode, [&](auto word) { out.all([&](int i) { return load<decltype(word)>(a[i] + offset); }); });
    case Op::STORE:
      has_effects = true;
      return with_size(mode, [&](auto word) {
        for (int i = 0; i < kLanes; ++i) store<decltype(word)>(a[i] + offset, b[i]);
      });
    case Op::ATOMIC:
      return with_size(mode, [&](auto word) {
        out.active_only([&](int i) {
          const auto old = load<decltype(word)>(a[i]);
          store(a[i], word = combine(Combine(step.variant), sizeof word, old, b[i], c[i]));
          has_effects |= word != old;
          return old;
        });
      });
    case Op::BROADCAST: return out.same(a[first]);
    case Op::MATRIX:  // the variant is the first row of the result
      return multiply_matrices(program_.products[mode], fragment(step.a), fragment(step.b), fragment(step.c),
                               &warp.rows[step.variant]);
    case Op::CLOCK: has_effects = true; return out.same(policy_.first_clock + warp_instructions);
    case Op::ALIVE: return out.same(paths.alive());
    case Op::PATH: return out.same(paths.runnable()->lanes);
    case Op::BRANCH: {
      const Mask taken = active & nonzero_lanes(a);
      if (!taken) return;
      const uint64_t target = b[__builtin_ctz(taken)];
      const bool agree = !any_bits([&](int lane) { return (b[lane] ^ target) & ones_in(taken, lane); });
      return agree && taken == paths.runnable()->lanes ? paths.jump(target) : paths.branch(taken, b);
    }
    case Op::EXIT: {
      // A simulator retires the lanes of an EXIT's mask, so it names only those that leave.
      const Mask leaving = active & nonzero_lanes(a);
      thread_instructions -= __builtin_popcount(active & ~leaving);
      if (block_->is_recorded) warp.log.last_mask() = leaving;
      return paths.exit(leaving);
    }
    case Op::READ_BARRIER: return out.same(paths.barrier(mode));
    case Op::SET_BARRIER: paths.barrier(mode) = a[first]; return;
    case Op::JOIN: return paths.wait(active, Wait::BARRIER, mode);
    case Op::JOIN_LANES:
      return paths.wait(active, Wait::LANES, any_bits([&](int lane) { return a[lane] & ones_in(active, lane); }));
    case Op::JOIN_APART:  // lanes that await different masks go on separately
      for (Mask rest = active; rest;) {
        const uint64_t awaited = a[__builtin_ctz(rest)];
        paths.wait(rest, Wait::LANES, awaited);
        rest &= lanes_where([&](int lane) { return a[lane] != awaited; });
      }
      return;
    case Op::JOIN_BLOCK: return join_block(warp, active, active & nonzero_lanes(a), meeting());
    case Op::ARRIVE: has_effects = true; return block_->pass(warp, active, meeting());
    case Op::YIELD: has_yielded_ = true; return paths.yield();
    case Op::HOST_CALL: {  // in the lanes where c is set; b is the first register of the arguments
      if (!(active & nonzero_lanes(c))) return;
      const Fragment words = fragment(step.b);
      has_effects = true;
      out.active_only([&](int i) -> uint64_t {
        if (!c[i]) return 0;
        const auto argument = [&](int number) { return words[2 * number][i] | words[2 * number + 1][i] << 32; };
        return policy_.host_call(a[i], warp.index * kLanes + i, {argument(0), argument(1), argument(2), argument(3)});
      });
      // The call may have freed an allocation.
      return std::fill(last_regions_.begin(), last_regions_.end(), Region{});
    }
    case Op::TRAP: throw Fault(FaultKind::TRAP, "stops the kernel, as `__trap()` or a failed check does");
    default: throw Fault(FaultKind::UNSUPPORTED, "");
  }
}

inline void Interpreter::execute(const Step& step, Warp& warp, Mask active) {
  Row& result = row(warp, step.result);
  const Row &a = row(warp, step.a), &b = row(warp, step.b), &c = row(warp, step.c);
  const bool is_register = step.result >= 0, is_partial = is_register && active != kAllLanes;
  const Output out{is_partial ? scratch_ : result, is_register ? UINT32_MAX : UINT64_MAX, active};
  if (step.op < Op::WIDEN) integer_step(step, a, b, c, out);
  else if (step.op < Op::LOAD) float_step(step, a, b, c, out);
  else state_step(step, warp, a, b, c, out);
  if (is_partial) fill(result, [&](int lane) { return blend(ones_in(active, lane), scratch_[lane], result[lane]); });
}

__attribute__((noinline)) void Interpreter::keep_values(const Row& written, Mask active) {
  std::array<int32_t, kLanes> words;
  int count = 0;
  for_lanes(active, [&](int lane) { words[count++] = written[lane]; });
  values[instruction].insert(values[instruction].end(), words.begin(), words.begin() + count);
}

inline bool Interpreter::turn(Warp& warp) {
  const bool is_recorded = block_->is_recorded, keeps_values = block_->keeps_values;
  const Instruction* const instructions = program_.instructions.data();
  const size_t instruction_count = program_.instructions.size();
  const Step* const steps = program_.steps.data();
  int executed = 0;
  has_yielded_ = false;
  for (Path* path; executed < kTimeSlice && !has_yielded_ && (path = warp.paths.runnable()); ++executed) {
    if (path->instruction >= instruction_count) throw Fault(FaultKind::BAD_JUMP, "jumps outside the kernel");
    const Instruction& current = instructions[instruction = path->instruction++];
    Mask active = path->lanes;
    if (current.guard >= 0) active &= nonzero_lanes(warp.rows[current.guard]) ^ (current.guard_negated ? kAllLanes : 0);
    ++warp_instructions;
    thread_instructions += __builtin_popcount(active);
    if (is_recorded) warp.log.add(instruction, active);
    if (!active) continue;
    for (int32_t step = current.first_step; step < current.end_step; ++step) execute(steps[step], warp, active);
    if (keeps_values && current.destination >= 0 && values[instruction].size() < policy_.values_per_instruction) {
      keep_values(warp.rows[current.destination], active);
    }
  }
  if (executed == kTimeSlice && warp.paths.runnable()) warp.paths.yield();
  return executed > 0;
}

#ifdef __x86_64__
// The same code, with all that it calls, compiled a second time for the vector units of the last decade.
__attribute__((target("avx2,fma,bmi,bmi2,popcnt"), flatten)) bool Interpreter::turn_with_avx2(Warp& warp) {
  return turn(warp);
}
#endif

bool Interpreter::take_turn(Block& block, Warp& warp) {
  block_ = &block;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    return turn_with_avx2(warp);
  }
#endif
  return turn(warp);
}

}  // namespace gcl::emulator
