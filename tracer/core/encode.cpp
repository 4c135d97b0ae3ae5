#include "core/encode.hpp"

#include <charconv>
#include <limits>

namespace gcl {
namespace {

constexpr int kFirstUniformRegister = 256;

void append_hex(std::string& text, std::uint64_t number, std::ptrdiff_t least_digits) {
  char digits[16];
  const auto count = std::to_chars(digits, digits + sizeof digits, number, 16).ptr - digits;
  if (count < least_digits) text.append(least_digits - count, '0');
  text.append(digits, count);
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
  append_hex(before_mask, instruction.pc, 4);
  before_mask += ' ';
  append_registers(after_mask, instruction.destinations);
  after_mask += " " + instruction.opcode;
  append_registers(after_mask, instruction.sources);
  append_decimal(after_mask, instruction.width);
  append_decimal(after_addresses, instruction.immediate);
  after_addresses += ' ';
}

std::string dim3_text(const Dim3& size) {
  return "(" + std::to_string(size[0]) + "," + std::to_string(size[1]) + "," + std::to_string(size[2]) + ")";
}

std::string header_text(const Launch& launch, std::uint64_t id, const std::string& extra) {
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
         "\n-accelsim tracer version = 5\n-enable lineinfo = 0\n" + launch.extra_header + extra +
         "\n#traces format = pc mask destinations opcode sources width addresses immediate\n\n";
}

void append_addresses(std::string& text, const Packet& packet) {
  if (packet.mask == 0) {
    text += " 1 0x0 0";
    return;
  }
  const int first = __builtin_ctz(packet.mask);
  std::int64_t steps[kLanes];
  int step_count = 0;
  bool even = true;
  Word previous = packet.lanes[first];
  for (std::uint32_t lanes = packet.mask & (packet.mask - 1); lanes; lanes &= lanes - 1) {
    const Word address = packet.lanes[__builtin_ctz(lanes)];
    steps[step_count] = static_cast<std::int64_t>(address - previous);
    even = even && steps[step_count] == steps[0];
    ++step_count;
    previous = address;
  }
  // The simulator takes a stride only for an unbroken run of lanes, and reads it into an int.
  const std::uint32_t run = packet.mask >> first;
  const bool strided = step_count > 0 && even && (run & (run + 1)) == 0 &&
                       steps[0] >= std::numeric_limits<int>::min() && steps[0] <= std::numeric_limits<int>::max();
  text += strided ? " 1 0x" : " 2 0x";
  append_hex(text, packet.lanes[first], 1);
  for (int step = 0; step < (strided ? 1 : step_count); ++step) append_decimal(text, steps[step]);
}

void append_record(std::string& text, const Site& site, std::uint32_t mask, std::string_view addresses,
                   const std::uint32_t* active) {
  text += site.before_mask;
  append_hex(text, mask, 8);
  text.append(site.after_mask).append(addresses).append(site.after_addresses);
  if (active && !site.instruction.guard.empty()) {
    text.append(site.instruction.guard).push_back(' ');
    append_hex(text, *active, 8);
    text += ' ';
  }
  text += '\n';
}

}  // namespace gcl
