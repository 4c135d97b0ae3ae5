// Accel-Sim's grouped trace text.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/launch.hpp"
#include "core/protocol.hpp"

namespace gcl {

// An instruction, with all that its records need worked out once.
struct Site {
  explicit Site(Instruction instruction);

  Instruction instruction;
  Access access;
  bool is_exit;
  std::string text;  // of a record on all lanes, without its addresses
  std::size_t mask_place, address_place;
};

// `extra` is whole `-key = value` lines. Accel-Sim 2.0 reads a barrier's thread count only in version 6, so a
// launch with one says that version. It takes records that end after their first immediate there too.
std::string header_text(const Launch& launch, std::uint64_t id, bool counts_barrier_threads, const std::string& extra);

// "(x,y,z)"
std::string dim3_text(const Dim3& size);

// Writes the address mode and the addresses of a packet's lanes, in the shortest form that holds them.
class AddressFormatter {
 public:
  // The text is valid until the next call.
  std::string_view format(const Packet& packet);

 private:
  using Steps = std::array<std::int64_t, kLanes - 1>;
  static constexpr std::size_t kPatterns = 32;
  static constexpr std::size_t kLongestText = 22 * kLanes;
  static constexpr std::size_t kLongestStart = 21;  // the mode and the first address

  // A loop's accesses mostly keep their steps from lane to lane, so the text of the latest ones is kept.
  struct Pattern {
    std::uint32_t mask = 0;
    Steps steps{};
    bool is_strided = false;
    std::size_t end = 0;
    char text[kLongestText];  // the steps begin at kLongestStart

    void describe(std::uint32_t new_mask, const Steps& new_steps);
  };

  std::vector<Pattern> patterns_;  // by a hash of the steps
};

// Appends one record. With `active`, a guarded one ends in its guard and the lanes that reached it.
void append_record(std::string& text, const Site& site, std::uint32_t mask, std::string_view addresses,
                   const std::uint32_t* active);

}  // namespace gcl
