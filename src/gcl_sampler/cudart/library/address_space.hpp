// The memory that kernels can reach. It lies in one file in memory, which the emulator maps as well.
//
// Traces hold these addresses, so they depend on nothing but the order of the program's calls.
#pragma once

#include <map>
#include <optional>

#include "channel.hpp"

namespace gcl::cudart {

enum class MemoryKind {
  kDevice,
  kPinned,
  kManaged,
  kManagedVariable,
  kVariable,  // __device__ or __constant__ data, which the emulator keeps with its module
  kMirror,    // what kernels see of registered host memory
};

struct Allocation {
  uint64_t address;
  size_t size;
  MemoryKind kind;
  unsigned flags;
  char* original = nullptr;  // for a mirror: the registered memory that it stands for

  bool holds(uint64_t start, size_t bytes) const { return bytes <= size && start - address <= size - bytes; }
};

// Hands out the lowest range that is free.
class FirstFit {
 public:
  static constexpr size_t kAlignment = 512;

  FirstFit(uint64_t base, size_t size) : gaps_{{base, size}}, free_bytes_(size) {}
  std::optional<uint64_t> take(size_t size);
  void give_back(uint64_t address, size_t size);
  size_t free_bytes() const { return free_bytes_; }

 private:
  std::map<uint64_t, size_t> gaps_;
  size_t free_bytes_;
};

inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

class AddressSpace {
 public:
  // Both lie far from where Linux puts a program, its heap and its libraries.
  static constexpr uint64_t kDeviceBase = 0x4000'0000'0000, kHostVisibleBase = 0x2000'0000'0000;
  static constexpr size_t kRegionBytes = size_t{16} << 30;

  explicit AddressSpace(Channel& channel);
  int file() const { return file_; }
  // The size of device memory, and also that of host-visible memory.
  size_t capacity() const { return capacity_; }
  size_t free_device_bytes() const { return device_.free_bytes(); }

  // New memory holds zeros.
  cudaError_t allocate(void** pointer, size_t size, MemoryKind kind, unsigned flags = 0);
  void release(Allocation allocation);
  // Frees all but managed variables, whose addresses the program asks for only once.
  void release_all();
  void add_variable(uint64_t address, size_t size);

  // The program's own memory cannot be shared with the emulator, and its addresses change from run to run.
  // Kernels therefore use a mirror of it, which is filled before each launch and copied back after it.
  cudaError_t register_host(void* pointer, size_t size, unsigned flags);
  cudaError_t unregister_host(void* pointer);
  const Allocation* find_registered(const void* pointer) const;
  cudaError_t mirror(void** mirrored, const void* registered);
  void fill_mirrors();
  void copy_mirrors_back();

  const Allocation* find(const void* pointer) const;
  bool is_known(const void* pointer) const { return find(pointer) || find_registered(pointer); }

  // Where this process finds the bytes at an address, unless they belong to a module's variable.
  char* host_view(const void* pointer) const;

  // Each side is host memory or lies within one allocation.
  cudaError_t copy(void* destination, const void* source, size_t size);
  cudaError_t fill(void* destination, int value, size_t size);

 private:
  static bool in_region(uint64_t base, uint64_t address) { return address - base < kRegionBytes; }
  size_t file_offset(uint64_t address) const;
  bool is_accessible(const void* pointer, size_t size) const;
  bool is_variable(const void* pointer) const;

  Channel& channel_;
  size_t capacity_;
  int file_;
  char* device_view_;
  FirstFit device_{kDeviceBase, capacity_}, host_visible_{kHostVisibleBase, capacity_};
  std::map<uint64_t, Allocation> allocations_, registered_;
  std::map<uint64_t, uint64_t> mirrors_;  // by the address of the registered range
};

}  // namespace gcl::cudart
