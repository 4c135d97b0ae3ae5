// The lane machine's instruction set. Python lowers each SASS instruction to a few of these steps, each of
// which works on whole rows: one 64-bit value for every lane of a warp.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace gcl::emulator {

constexpr int kLanes = 32;
constexpr uint32_t kInstructionBytes = 16;
using Row = std::array<uint64_t, kLanes>;
using Mask = uint32_t;

// clang-format off
#define GCL_INTEGER_OPS(X) \
  X(ADD) X(SUBTRACT) X(MULTIPLY) X(AND) X(OR) X(XOR) X(SHIFT_LEFT) X(SHIFT_RIGHT) X(SHIFT_SIGNED) \
  X(LESS) X(EQUAL) X(SELECT) X(EXTEND) X(PAIR) X(COUNT_BITS) X(HIGHEST_BIT) X(REVERSE) X(TABLE) \
  X(GATHER) X(BALLOT) X(MATCH) X(REDUCE)
#define GCL_FLOAT_OPS(X) \
  X(WIDEN) X(NARROW) X(FMA) X(COMPARE) X(ROUND) X(FROM_SIGNED) X(FROM_UNSIGNED) X(TO_SIGNED) X(TO_UNSIGNED) \
  X(RECIPROCAL) X(SQRT) X(EXP2) X(LOG2) X(SIN) X(TANH)
#define GCL_STATE_OPS(X) \
  X(WRITE) X(WRITE_UNIFORM) X(RECORD) X(LOAD) X(STORE) X(ATOMIC) X(ALIVE) X(PATH) X(BRANCH) X(EXIT) \
  X(READ_BARRIER) X(SET_BARRIER) X(JOIN) X(JOIN_LANES) X(JOIN_BLOCK) X(YIELD) X(UNSUPPORTED)
#define GCL_OPS(X) GCL_INTEGER_OPS(X) GCL_FLOAT_OPS(X) GCL_STATE_OPS(X)
#define GCL_FORMATS(X) X(F16) X(BF16) X(F32) X(F64)
#define GCL_ROUNDINGS(X) X(NEAREST) X(DOWN) X(UP) X(ZERO)
#define GCL_COMBINES(X) \
  X(ADD) X(MIN) X(MAX) X(MIN_SIGNED) X(MAX_SIGNED) X(AND) X(OR) X(XOR) X(EXCH) X(CAS) X(INC) X(DEC) X(ADD_FLOAT)
#define GCL_FAULT_KINDS(X) X(ILLEGAL_ADDRESS) X(MISALIGNED) X(BAD_JUMP) X(TRAP) X(ASSERT) X(HANG) X(UNSUPPORTED)
// The first rows of every warp, which the machine fills.
#define GCL_INPUTS(X) \
  X(LANE) X(THREAD_X) X(THREAD_Y) X(THREAD_Z) X(BLOCK_X) X(BLOCK_Y) X(BLOCK_Z) X(VOTES) X(VOTERS)
// clang-format on

#define GCL_NAME(name) name,
enum class Op : int32_t { GCL_OPS(GCL_NAME) };
enum class Format : int32_t { GCL_FORMATS(GCL_NAME) };
enum class Rounding : int32_t { GCL_ROUNDINGS(GCL_NAME) };
enum class Combine : int32_t { GCL_COMBINES(GCL_NAME) };
enum class Input : int32_t { GCL_INPUTS(GCL_NAME) };
enum class FaultKind : int32_t { GCL_FAULT_KINDS(GCL_NAME) };
#undef GCL_NAME

// Row i >= 0 belongs to the warp; row ~i is common to all warps (literals, constants and temporaries).
struct Step {
  Op op;
  int32_t result, a, b, c;
  int32_t mode, variant;
};

struct Instruction {
  int32_t first_step, end_step;
  int32_t guard;  // a row, or -1 for none
  int32_t guard_negated;
  int32_t destination;  // the row whose values are reported, or -1
};

struct Program {
  std::vector<Step> steps;
  std::vector<Step> prologue;  // once a launch: loads constant-bank operands into common rows
  std::vector<Instruction> instructions;
  std::vector<uint64_t> common;  // each common row's first value
  int32_t warp_rows;
};

// What stops a kernel. The block adds the place.
struct Fault : std::runtime_error {
  Fault(FaultKind kind, const std::string& cause) : std::runtime_error(cause), kind(kind) {}
  FaultKind kind;
};

template <typename Visit>
void for_lanes(Mask mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(__builtin_ctz(mask));
}

inline Mask nonzero_lanes(const Row& row) {
  Mask mask = 0;
  for (int lane = 0; lane < kLanes; ++lane) mask |= Mask(row[lane] != 0) << lane;
  return mask;
}

// The result is never one of the operands.
void integer_step(const Step& step, Mask active, const Row& a, const Row& b, const Row& c, Row& result);
void float_step(const Step& step, const Row& a, const Row& b, const Row& c, Row& result);
uint64_t combine(Combine how, int bytes, uint64_t old, uint64_t operand, uint64_t expected);

}  // namespace gcl::emulator
