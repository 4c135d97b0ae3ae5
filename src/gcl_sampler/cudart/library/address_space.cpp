#include "address_space.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace gcl::cudart {

std::optional<uint64_t> FirstFit::take(size_t size) {
  if (size > free_bytes_) return std::nullopt;
  size = round_up(size, kAlignment);
  for (const auto [address, length] : gaps_) {
    if (length < size) continue;
    gaps_.erase(address);
    if (length > size) gaps_[address + size] = length - size;
    free_bytes_ -= size;
    return address;
  }
  return std::nullopt;
}

void FirstFit::give_back(uint64_t address, size_t size) {
  size = round_up(size, kAlignment);
  free_bytes_ += size;
  if (const auto next = gaps_.extract(address + size)) size += next.mapped();
  if (auto previous = gaps_.lower_bound(address); previous != gaps_.begin()) {
    --previous;
    if (previous->first + previous->second == address) {
      previous->second += size;
      return;
    }
  }
  gaps_[address] = size;
}

AddressSpace::AddressSpace(Channel& channel) : channel_(channel), file_(memfd_create("gpu", MFD_CLOEXEC)) {
  const auto map = [&](uint64_t wanted, size_t offset) {
    void* view = mmap(pointer_to(wanted), kRegionBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, offset);
    if (view == MAP_FAILED || (wanted && view != pointer_to(wanted))) {
      stop_program("cannot reserve addresses for the emulated GPU's memory; `ulimit -v` may be too low");
    }
    // A core dump would fill in every page.
    madvise(view, kRegionBytes, MADV_DONTDUMP);
    return static_cast<char*>(view);
  };
  if (ftruncate(file_, 2 * kRegionBytes)) stop_program("cannot create the emulated GPU's memory");
  // Device memory is mapped elsewhere, so host code that follows a device pointer crashes, as it does on a GPU.
  device_view_ = map(0, file_offset(kDeviceBase));
  map(kHostVisibleBase, file_offset(kHostVisibleBase));
}

size_t AddressSpace::file_offset(uint64_t address) {
  return in_region(kDeviceBase, address) ? address - kDeviceBase : address - kHostVisibleBase + kRegionBytes;
}

cudaError_t AddressSpace::allocate(void** pointer, size_t size, MemoryKind kind, unsigned flags) {
  if (!pointer) return cudaErrorInvalidValue;
  *pointer = nullptr;
  if (!size) return cudaSuccess;
  const auto address = (kind == MemoryKind::kDevice ? device_ : host_visible_).take(size);
  if (!address) return cudaErrorMemoryAllocation;
  allocations_[*address] = {*address, size, kind, flags};
  channel_.ask(Request::kMap, {*address, size, file_offset(*address)});
  *pointer = pointer_to(*address);
  return cudaSuccess;
}

void AddressSpace::release(Allocation allocation) {
  const uint64_t address = allocation.address;
  channel_.ask(Request::kUnmap, {address});
  // The hole reads as zeros and takes no memory.
  const size_t size = round_up(allocation.size, FirstFit::kAlignment);
  if (fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, file_offset(address), size)) {
    std::memset(host_view(pointer_to(address)), 0, size);
  }
  (allocation.kind == MemoryKind::kDevice ? device_ : host_visible_).give_back(address, allocation.size);
  allocations_.erase(address);
}

void AddressSpace::release_all() {
  for (const auto& [address, allocation] : std::map(allocations_)) {
    if (allocation.kind != MemoryKind::kVariable) release(allocation);
  }
  allocations_.clear();
}

void AddressSpace::add_variable(uint64_t address, size_t size) {
  allocations_[address] = {address, size, MemoryKind::kVariable, 0};
}

const Allocation* AddressSpace::find(const void* pointer) const {
  auto after = allocations_.upper_bound(address_of(pointer));
  if (after == allocations_.begin()) return nullptr;
  const Allocation& allocation = (--after)->second;
  return allocation.holds(address_of(pointer), 1) ? &allocation : nullptr;
}

bool AddressSpace::is_variable(const void* pointer) const {
  const Allocation* allocation = find(pointer);
  return allocation && allocation->kind == MemoryKind::kVariable;
}

bool AddressSpace::is_device_only(const void* pointer) const {
  return in_region(kDeviceBase, address_of(pointer)) || is_variable(pointer);
}

bool AddressSpace::is_accessible(const void* pointer, size_t size) const {
  const uint64_t address = address_of(pointer);
  if (const Allocation* allocation = find(pointer)) return allocation->holds(address, size);
  return pointer && !in_region(kDeviceBase, address) && !in_region(kHostVisibleBase, address);
}

char* AddressSpace::host_view(const void* pointer) const {
  const uint64_t address = address_of(pointer);
  return in_region(kDeviceBase, address) ? device_view_ + file_offset(address)
                                         : static_cast<char*>(pointer_to(address));
}

cudaError_t AddressSpace::copy(void* destination, const void* source, size_t size) {
  if (!is_accessible(destination, size) || !is_accessible(source, size)) return cudaErrorInvalidValue;
  std::string fetched;
  std::string_view bytes(host_view(source), size);
  if (is_variable(source)) bytes = fetched = channel_.ask(Request::kRead, {address_of(source), size}).bytes;
  if (is_variable(destination)) {
    channel_.ask(Request::kWrite, {address_of(destination)}, bytes);
  } else {
    std::memmove(host_view(destination), bytes.data(), size);
  }
  return cudaSuccess;
}

cudaError_t AddressSpace::fill(void* destination, int value, size_t size) {
  if (!find(destination) || !is_accessible(destination, size)) return cudaErrorInvalidValue;
  if (is_variable(destination)) return copy(destination, std::string(size, value).data(), size);
  std::memset(host_view(destination), value, size);
  return cudaSuccess;
}

}  // namespace gcl::cudart
