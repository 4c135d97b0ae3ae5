// What the host knows about instructions and launches without running them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gcl {

using Dim3 = std::array<std::uint32_t, 3>;

constexpr int kZeroRegister = 255;

struct Instruction {
  std::uint32_t pc = 0;
  std::string opcode;
  std::vector<int> destinations;
  std::vector<int> sources;
  std::uint32_t width = 0;  // bytes for each lane; 0 without a memory operand
  std::int64_t immediate = 0;
  std::string guard;  // such as "@!P0"; empty if there is none
  std::uint32_t barrier_threads = 0;  // how many a BAR waits for; 0 for the whole block
  bool ends_group = false;            // of a warpgroup product: it commits the group that it is in
};

struct Launch {
  std::string name;
  Dim3 grid{};
  Dim3 block{};
  std::uint32_t shared_bytes = 0;
  std::uint32_t registers = 0;
  std::uint32_t binary_version = 0;
  std::uint64_t stream = 0;
  std::uint64_t shared_base = 0;
  std::uint64_t local_base = 0;
  std::string extra_header;  // whole `-key = value` lines

  std::uint64_t block_count() const { return std::uint64_t{grid[0]} * grid[1] * grid[2]; }
  std::uint32_t block_warps() const { return (block[0] * block[1] * block[2] + 31) / 32; }
};

// How an instruction uses the memory behind the L2.
struct Access {
  bool reads = false;
  bool writes = false;
  bool generic = false;  // the address decides whether it is global

  explicit operator bool() const { return reads || writes; }
};

// "LDG" of "LDG.E.64".
std::string_view base_opcode(std::string_view opcode);

// HGMMA and its like.
bool is_warpgroup_product(std::string_view opcode);

// The bytes that each lane accesses, by the simulator's rule.
std::uint32_t access_width(std::string_view opcode);

Access l2_access(const Instruction& instruction);

// Whether the listed destination is a register that holds a result straight after the instruction.
bool has_result(const Instruction& instruction);

// The flags that go with an instruction's index to make its site.
std::uint32_t site_flags(const Instruction& instruction);

}  // namespace gcl
