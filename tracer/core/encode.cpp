#include "core/encode.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>

namespace gcl {
namespace {

constexpr int kFirstUniformRegister = 256;

// Writes backwards from `end`, and returns the first digit.
char* write_hex(char* end, std::uint64_t number, int least_digits) {
  for (; number || least_digits > 0; number >>= 4, --least_digits) *--end = "0123456789abcdef"[number & 15];
  return end;
}

void append_hex(std::string& text, std::uint64_t number, int least_digits) {
  char digits[16];
  text.append(write_hex(std::end(digits), number, least_digits), std::end(digits));
}

void append_decimal(std::string& text, std::int64_t number) {
  char digits[21] = {' '};
  text.append(digits, std::to_chars(digits + 1, digits + sizeof digits, number).ptr - digits);
}

void append_registers(std::string& text, const std::vector<int>& registers) {
  append_decimal(text, registers.size());
  for (const int number : registers) {
    text += number < kFirstUniformRegister ? " R" : " UR";
    text += std::to_string(number % kFirstUniformRegister);
  }
}

std::string address_text(std::uint64_t address) {
  std::string text = "0x";
  append_hex(text, address, 16);
  return text;
}

}  // namespace

Site::Site(Instruction described)
    : instruction(std::move(described)),
      access(l2_access(instruction)),
      is_exit(base_opcode(instruction.opcode) == "EXIT") {
  append_hex(text, instruction.pc, 4);
  mask_place = text.size() + 1;
  text += " ffffffff";
  append_registers(text, instruction.destinations);
  text += " " + instruction.opcode;
  append_registers(text, instruction.sources);
  const bool is_product = is_warpgroup_product(instruction.opcode);
  if (is_product) append_decimal(text, instruction.ends_group);
  append_decimal(text, instruction.width);
  address_place = text.size();
  append_decimal(text, instruction.immediate);
  // Readers know that a product has its flag by the second immediate.
  if (is_product || instruction.barrier_threads) append_decimal(text, instruction.barrier_threads);
  if (instruction.barrier_threads) text += " NoVal";
  text += " \n";
}

std::string dim3_text(const Dim3& size) {
  return "(" + std::to_string(size[0]) + "," + std::to_string(size[1]) + "," + std::to_string(size[2]) + ")";
}

std::string header_text(const Launch& launch, std::uint64_t id, bool counts_barrier_threads,
                        const std::string& extra) {
  using std::to_string;
  return "-kernel name = " + launch.name +                                 //
         "\n-kernel id = " + to_string(id) +                               //
         "\n-grid dim = " + dim3_text(launch.grid) +                       //
         "\n-block dim = " + dim3_text(launch.block) +                     //
         "\n-shmem = " + to_string(launch.shared_bytes) +                  //
         "\n-nregs = " + to_string(launch.registers) +                     //
         "\n-binary version = " + to_string(launch.binary_version) +       //
         "\n-cuda stream id = " + to_string(launch.stream) +               //
         "\n-shmem base_addr = " + address_text(launch.shared_base) +      //
         "\n-local mem base_addr = " + address_text(launch.local_base) +   //
         "\n-accelsim tracer version = " + (counts_barrier_threads ? "6" : "5") +  //
         "\n-enable lineinfo = 0\n" + launch.extra_header + extra +
         "\n#traces format = pc mask destinations opcode sources width addresses immediate\n\n";
}

void AddressFormatter::Pattern::describe(std::uint32_t new_mask, const Steps& new_steps) {
  mask = new_mask;
  steps = new_steps;
  const int count = __builtin_popcount(mask) - 1;
  const bool is_even = std::count(steps.begin(), steps.begin() + count, steps[0]) == count;
  // The simulator takes a stride only for an unbroken run of lanes, and reads it into an int.
  const std::uint32_t run = mask >> __builtin_ctz(mask);
  is_strided = count > 0 && is_even && (run & (run + 1)) == 0 && steps[0] >= std::numeric_limits<int>::min() &&
               steps[0] <= std::numeric_limits<int>::max();
  char* next = text + kLongestStart;
  for (int step = 0; step < (is_strided ? 1 : count); ++step) {
    *next++ = ' ';
    next = std::to_chars(next, std::end(text), steps[step]).ptr;
  }
  end = next - text;
}

std::string_view AddressFormatter::format(const Packet& packet) {
  if (packet.mask == 0) return " 1 0x0 0";
  const Word first = packet.lanes[__builtin_ctz(packet.mask)];
  Steps steps;
  if (packet.mask == UINT32_MAX) {
    for (std::size_t lane = 0; lane < steps.size(); ++lane) steps[lane] = packet.lanes[lane + 1] - packet.lanes[lane];
  } else {
    steps.fill(0);
    auto step = steps.begin();
    Word previous = first;
    for (std::uint32_t lanes = packet.mask; lanes &= lanes - 1;) {
      *step++ = packet.lanes[__builtin_ctz(lanes)] - previous;
      previous = packet.lanes[__builtin_ctz(lanes)];
    }
  }
  const std::uint64_t key = packet.mask + 3 * Word(steps[0]) + 5 * Word(steps[3]) + 7 * Word(steps[7]) + 11 * Word(steps[15]);
  patterns_.resize(kPatterns);
  Pattern& pattern = patterns_[(key * 0x9e37'79b9'7f4a'7c15 >> 40) % kPatterns];
  if (pattern.mask != packet.mask || pattern.steps != steps) pattern.describe(packet.mask, steps);
  char* const start = write_hex(pattern.text + kLongestStart, first, 1) - 5;
  std::memcpy(start, pattern.is_strided ? " 1 0x" : " 2 0x", 5);
  return {start, std::size_t(pattern.text + pattern.end - start)};
}

void append_record(std::string& text, const Site& site, std::uint32_t mask, std::string_view addresses,
                   const std::uint32_t* active) {
  const std::size_t start = text.size();
  if (addresses.empty()) {
    text += site.text;
  } else {
    const std::string_view fixed = site.text;
    text.append(fixed.substr(0, site.address_place)).append(addresses).append(fixed.substr(site.address_place));
  }
  if (mask != UINT32_MAX) write_hex(&text[start + site.mask_place + 8], mask, 8);
  if (active && !site.instruction.guard.empty()) {
    text.pop_back();
    text.append(site.instruction.guard).push_back(' ');
    append_hex(text, *active, 8);
    text += " \n";
  }
}

}  // namespace gcl
