// The lane machine's instruction set. Python lowers each SASS instruction to a few of these steps, each of
// which works on whole rows: one 64-bit value for every lane of a warp.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace gcl::emulator {

constexpr uint32_t kInstructionBytes = 16;

// clang-format off
#define GCL_INTEGER_OPS(X) \
  X(MOVE) X(ADD) X(SUBTRACT) X(MULTIPLY) X(MULTIPLY_ADD) X(AND) X(OR) X(XOR) X(SHIFT_LEFT) X(SHIFT_RIGHT) \
  X(SHIFT_SIGNED) X(LESS) X(EQUAL) X(COMPARE_WORDS) X(SELECT) X(EXTEND) X(PAIR) X(COUNT_BITS) X(HIGHEST_BIT) \
  X(REVERSE) X(TABLE) X(PERMUTE) X(FLUSH) X(GATHER) X(BALLOT) X(MATCH) X(REDUCE)
#define GCL_FLOAT_OPS(X) \
  X(WIDEN) X(NARROW) X(FMA) X(FMA_SINGLE) X(COMPARE) X(ROUND) X(FROM_SIGNED) X(FROM_UNSIGNED) X(TO_SIGNED) \
  X(TO_UNSIGNED) X(RECIPROCAL) X(SQRT) X(EXP2) X(LOG2) X(SIN) X(TANH)
#define GCL_STATE_OPS(X) \
  X(LOAD) X(LOCATE) X(RECORD) X(STORE) X(ATOMIC) X(BROADCAST) X(MATRIX) X(CLOCK) X(ALIVE) X(PATH) X(BRANCH) \
  X(EXIT) X(READ_BARRIER) X(SET_BARRIER) X(JOIN) X(JOIN_LANES) X(JOIN_APART) X(JOIN_BLOCK) X(ARRIVE) X(YIELD) X(HOST_CALL) \
  X(TRAP) X(UNSUPPORTED)
#define GCL_OPS(X) GCL_INTEGER_OPS(X) GCL_FLOAT_OPS(X) GCL_STATE_OPS(X)
#define GCL_FORMATS(X) X(F16) X(BF16) X(F32) X(F64) X(E4M3) X(E5M2)
#define GCL_ROUNDINGS(X) X(NEAREST) X(DOWN) X(UP) X(ZERO)
#define GCL_COMBINES(X) \
  X(ADD) X(MIN) X(MAX) X(MIN_SIGNED) X(MAX_SIGNED) X(AND) X(OR) X(XOR) X(EXCH) X(CAS) X(INC) X(DEC) \
  X(ADD_FLOAT) X(ADD_HALVES) X(ARRIVE)
// What LOCATE is for. An optional access skips the lanes whose second operand is zero, and they read zeros.
#define GCL_ACCESSES(X) X(LOAD) X(OPTIONAL_LOAD) X(STORE) X(OPTIONAL_STORE)
// The numbers that tensor cores multiply and add.
#define GCL_ELEMENTS(X) \
  X(F16) X(BF16) X(TF32) X(F32) X(F64) X(S32) X(S8) X(U8) X(S4) X(U4) X(BIT) X(E4M3) X(E5M2)
// The first rows of every warp, which the machine fills.
#define GCL_INPUTS(X) \
  X(LANE) X(WARP) X(THREAD_X) X(THREAD_Y) X(THREAD_Z) X(BLOCK_X) X(BLOCK_Y) X(BLOCK_Z) X(SM) \
  X(SHARED_BYTES) X(VOTES) X(VOTERS)
#define GCL_FAULT_KINDS(X) X(ILLEGAL_ADDRESS) X(MISALIGNED) X(BAD_JUMP) X(TRAP) X(ASSERT) X(HANG) X(UNSUPPORTED)
// clang-format on

#define GCL_NAME(name) name,
enum class Op : int32_t { GCL_OPS(GCL_NAME) };
enum class Format : int32_t { GCL_FORMATS(GCL_NAME) };
enum class Rounding : int32_t { GCL_ROUNDINGS(GCL_NAME) };
enum class Combine : int32_t { GCL_COMBINES(GCL_NAME) };
enum class Access : int32_t { GCL_ACCESSES(GCL_NAME) };
enum class Element : int32_t { GCL_ELEMENTS(GCL_NAME) };
enum class Input : int32_t { GCL_INPUTS(GCL_NAME) };
enum class FaultKind : int32_t { GCL_FAULT_KINDS(GCL_NAME) };
#undef GCL_NAME

// Row i >= 0 belongs to the warp; row ~i is common to all warps (literals, constants and temporaries).
// A result in a warp's row is a register's: it is cut to 32 bits, and only the active lanes receive it.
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

// An operand in a constant bank, which is read into a common row once, when a launch starts.
struct Constant {
  int64_t row, address, size;
};

// What a MATRIX step computes: (rows x depth) times (depth x 8), added to (rows x 8).
struct Product {
  int32_t rows, depth;
  Element left, right, sum;
  int32_t saturates;  // an integer sum is clamped instead of wrapping
  int32_t differs;    // bits are combined by XOR instead of AND
};

struct Program {
  std::vector<Step> steps;
  std::vector<Instruction> instructions;
  std::vector<Constant> constants;
  std::vector<Product> products;
  std::vector<uint64_t> common;  // each common row's first value
  int32_t warp_rows;
};

// What stops a kernel. Python adds the place.
struct Fault : std::runtime_error {
  Fault(FaultKind kind, const std::string& cause) : std::runtime_error(cause), kind(kind) {}
  FaultKind kind;
};

}  // namespace gcl::emulator
