// Device memory: separate allocations, so that an access outside them is caught.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace gcl::emulator {

class Memory {
 public:
  void allocate(uint64_t address, uint64_t bytes) { allocations_[address].resize(bytes); }

  // The bytes at an address, or null unless one allocation holds them all.
  uint8_t* find(uint64_t address, uint64_t bytes) {
    if (uint8_t* found = within(last_, address, bytes)) return found;
    auto after = allocations_.upper_bound(address);
    if (after == allocations_.begin()) return nullptr;
    last_ = &*--after;
    return within(last_, address, bytes);
  }

 private:
  using Allocations = std::map<uint64_t, std::vector<uint8_t>>;

  static uint8_t* within(Allocations::value_type* allocation, uint64_t address, uint64_t bytes) {
    if (!allocation) return nullptr;
    const uint64_t offset = address - allocation->first, size = allocation->second.size();
    return offset <= size && bytes <= size - offset ? allocation->second.data() + offset : nullptr;
  }

  Allocations allocations_;
  Allocations::value_type* last_ = nullptr;
};

}  // namespace gcl::emulator
