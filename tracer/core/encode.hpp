// Accel-Sim's grouped trace text, version 5.
#pragma once

#include <cstdint>
#include <string>

#include "core/launch.hpp"
#include "core/protocol.hpp"

namespace gcl {

// An instruction, with all that its records need worked out once.
struct Site {
  explicit Site(Instruction instruction);

  Instruction instruction;
  Access access;
  bool is_exit;
  std::string before_mask;
  std::string after_mask;
  std::string after_addresses;
};

// `extra` is whole `-key = value` lines.
std::string header_text(const Launch& launch, std::uint64_t id, const std::string& extra);

// "(x,y,z)"
std::string dim3_text(const Dim3& size);

// Appends the address mode and the addresses of the packet's lanes, in the shortest form that holds them.
void append_addresses(std::string& text, const Packet& packet);

// Appends one record. With `active`, a guarded one ends in its guard and the lanes that reached it.
void append_record(std::string& text, const Site& site, std::uint32_t mask, std::string_view addresses,
                   const std::uint32_t* active);

}  // namespace gcl
