#include "core/launch.hpp"

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "core/protocol.hpp"

namespace gcl {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

}  // namespace

std::string_view base_opcode(std::string_view opcode) { return opcode.substr(0, opcode.find('.')); }

bool is_warpgroup_product(std::string_view opcode) { return base_opcode(opcode).find("GMMA") != opcode.npos; }

std::uint32_t access_width(std::string_view opcode) {
  for (auto dot = opcode.find('.'); dot != opcode.npos; dot = opcode.find('.', dot + 1)) {
    auto modifier = base_opcode(opcode.substr(dot + 1));
    if (!modifier.empty() && modifier.front() == 'U') modifier.remove_prefix(1);
    std::uint32_t bits = 0;
    const char* end = modifier.data() + modifier.size();
    const auto parsed = std::from_chars(modifier.data(), end, bits);
    // At least 1, because 0 would mean that there is no address.
    if (parsed.ec == std::errc{} && parsed.ptr == end) return std::max(1u, bits / 8);
  }
  return 4;
}

Access l2_access(const Instruction& instruction) {
  if (instruction.width == 0) return {};
  const auto base = base_opcode(instruction.opcode);
  const bool atomic = is_one_of(base, {"ATOM", "ATOMG", "RED", "REDG"});
  return {atomic || is_one_of(base, {"LD", "LDG", "LDGSTS"}), atomic || is_one_of(base, {"ST", "STG"}),
          is_one_of(base, {"LD", "ST", "ATOM"})};
}

bool has_result(const Instruction& instruction) {
  if (instruction.destinations.empty() || instruction.destinations[0] >= kZeroRegister) return false;
  // These read their first operand, and warpgroup products write theirs some time later.
  const auto base = base_opcode(instruction.opcode);
  return !is_one_of(base, {"BAR", "BRX", "CALL", "JMX", "NANOSLEEP", "R2B", "RET", "WARPSYNC"}) &&
         !is_warpgroup_product(base);
}

std::uint32_t site_flags(const Instruction& instruction) {
  return (instruction.width ? kSiteHasAddress : 0) | (l2_access(instruction) ? kSiteReachesL2 : 0);
}

}  // namespace gcl
