// Device memory: separate allocations, so that an access outside them is caught.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <new>

namespace gcl::emulator {

// A range of device addresses and the host bytes behind it.
struct Region {
  uint64_t address = 0, size = 0;
  uint8_t* bytes = nullptr;

  bool holds(uint64_t start, uint64_t count) const {
    return start - address <= size && count <= size - (start - address);
  }
  uint8_t* at(uint64_t start) const { return bytes + (start - address); }
};

class Memory {
 public:
  // calloc leaves pages untouched until they are used. The 16 spare bytes are for a partial asynchronous
  // copy at the end of an allocation, which reads whole words and then masks them.
  void allocate(uint64_t address, uint64_t size) {
    void* bytes = std::calloc(size + 16, 1);
    if (!bytes) throw std::bad_alloc();
    map({address, size, static_cast<uint8_t*>(bytes)}, std::shared_ptr<void>(bytes, std::free));
  }

  // `owner` keeps the region's bytes alive.
  void map(const Region& region, std::shared_ptr<void> owner) {
    allocations_[region.address] = {region, std::move(owner)};
  }

  void release(uint64_t address) { allocations_.erase(address); }

  // The last allocation that starts at or below an address, or an empty region.
  Region below(uint64_t address) const {
    auto after = allocations_.upper_bound(address);
    return after == allocations_.begin() ? Region{} : (--after)->second.region;
  }

  // The bytes at an address, or null unless one allocation holds them all.
  uint8_t* find(uint64_t address, uint64_t size) const {
    const Region region = below(address);
    return region.holds(address, size) ? region.at(address) : nullptr;
  }

  bool is_near(uint64_t address, uint64_t distance) const {
    const Region region = below(address + distance);
    return region.bytes && address < region.address + region.size + distance;
  }

 private:
  struct Allocation {
    Region region;
    std::shared_ptr<void> owner;
  };

  std::map<uint64_t, Allocation> allocations_;
};

}  // namespace gcl::emulator
