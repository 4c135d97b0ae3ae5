#include "core/history.hpp"

#include <algorithm>
#include <locale>
#include <sstream>

namespace gcl {
namespace {

constexpr std::uint64_t kLineBytes = 128;
constexpr std::uint64_t kSectorBytes = 32;
constexpr std::size_t kMostHeaderRuns = 1 << 14;
constexpr std::uint64_t kWindowBytes = 16 << 20;  // of shared and of local memory, in generic addresses

bool in_window(std::uint64_t address, std::uint64_t base) { return base && address - base < kWindowBytes; }

}  // namespace

History::History(std::uint64_t capacity_bytes)
    : capacity_lines_(std::max<std::uint64_t>(1, capacity_bytes / kLineBytes)) {}

std::uint64_t History::Line::sector_bits() const {
  std::uint64_t bits = read_sectors;
  for (int sector = 0; sector < 4; ++sector) {
    if (written_bytes[sector]) bits |= 0x10u << sector;
    if (written_bytes[sector] == UINT32_MAX) bits |= 0x100u << sector;
  }
  return bits;
}

History::Line& History::touch(std::uint64_t number) {
  if (!lines_.empty() && lines_.back().number == number) return lines_.back();
  const auto [place, is_new] = places_.try_emplace(number);
  if (is_new) {
    place->second = lines_.insert(lines_.end(), Line{number});
  } else {
    lines_.splice(lines_.end(), lines_, place->second);
  }
  if (lines_.size() > capacity_lines_) {
    places_.erase(lines_.front().number);
    lines_.pop_front();
  }
  return lines_.back();
}

void History::add(const Launch& launch, const Site& site, const Packet& packet) {
  const std::uint32_t width = site.instruction.width;
  const std::uint32_t bytes = width >= kSectorBytes ? UINT32_MAX : (1u << width) - 1;
  for (std::uint32_t lanes = packet.mask; lanes; lanes &= lanes - 1) {
    const std::uint64_t address = packet.lanes[__builtin_ctz(lanes)];
    if (site.access.generic && (in_window(address, launch.shared_base) || in_window(address, launch.local_base))) {
      continue;
    }
    Line& line = touch(address / kLineBytes);
    const auto sector = address % kLineBytes / kSectorBytes;
    if (site.access.reads) line.read_sectors |= 1u << sector;
    if (site.access.writes) line.written_bytes[sector] |= bytes << address % kSectorBytes;
  }
}

std::vector<History::Run> History::runs_of(const std::list<Line>& lines) {
  std::vector<Run> runs;
  for (const Line& line : lines) {
    const std::uint64_t bits = line.sector_bits();
    if (!runs.empty() && runs.back()[0] + runs.back()[1] == line.number && runs.back()[2] == bits) {
      ++runs.back()[1];
    } else {
      runs.push_back({line.number, 1, bits});
    }
  }
  return runs;
}

std::string History::header_line() const {
  if (is_full()) return "";
  auto lines = lines_;
  lines.sort([](const Line& left, const Line& right) { return left.number < right.number; });
  const auto runs = runs_of(lines);
  if (runs.size() > kMostHeaderRuns) return "";
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << "-gcl footprint =" << std::hex;
  std::uint64_t end = 0;
  for (const auto& [first, count, bits] : runs) {
    text << ' ' << first - end << ':' << count << ':' << bits;
    end = first + count;
  }
  return text.str() + "\n";
}

void History::write(CompressedFile& file) const {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");
  const auto runs = runs_of(lines_);
  file.write("gcl-touched 1 " + std::to_string(runs.size()) + "\n");
  file.write({reinterpret_cast<const char*>(runs.data()), runs.size() * sizeof runs[0]});
}

}  // namespace gcl
