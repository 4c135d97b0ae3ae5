#include "address_space.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace gcl::cudart {
namespace {

const Allocation* holder(const std::map<uint64_t, Allocation>& allocations, const void* pointer) {
  auto after = allocations.upper_bound(address_of(pointer));
  if (after == allocations.begin()) return nullptr;
  const Allocation& allocation = (--after)->second;
  return allocation.holds(address_of(pointer), 1) ? &allocation : nullptr;
}

// Batch systems often limit a process's addresses and the size of its files, and our memory counts as both.
size_t affordable_bytes() {
  rlimit addresses, file;
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_FSIZE, &file);
  const size_t bytes = std::min<size_t>({AddressSpace::kRegionBytes, addresses.rlim_cur / 8, file.rlim_cur / 2});
  return bytes / getpagesize() * getpagesize();
}

}  // namespace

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

AddressSpace::AddressSpace(Channel& channel)
    : channel_(channel), capacity_(affordable_bytes()), file_(memfd_create("gpu", MFD_CLOEXEC)) {
  const auto map = [&](uint64_t wanted, size_t offset) {
    void* view = mmap(pointer_to(wanted), capacity_, PROT_READ | PROT_WRITE, MAP_SHARED, file_, offset);
    if (view == MAP_FAILED || (wanted && view != pointer_to(wanted))) {
      stop_program("cannot reserve addresses for the emulated GPU's memory");
    }
    // A core dump would fill in every page.
    madvise(view, capacity_, MADV_DONTDUMP);
    return static_cast<char*>(view);
  };
  if (ftruncate(file_, 2 * capacity_)) stop_program("cannot create the emulated GPU's memory");
  // Device memory is mapped elsewhere, so host code that follows a device pointer crashes, as it does on a GPU.
  device_view_ = map(0, file_offset(kDeviceBase));
  map(kHostVisibleBase, file_offset(kHostVisibleBase));
}

size_t AddressSpace::file_offset(uint64_t address) const {
  return in_region(kDeviceBase, address) ? address - kDeviceBase : address - kHostVisibleBase + capacity_;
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
  const bool is_device = allocation.kind == MemoryKind::kDevice;
  if (fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, file_offset(address), size)) {
    std::memset(is_device ? host_view(pointer_to(address)) : pointer_to(address), 0, size);
  }
  (is_device ? device_ : host_visible_).give_back(address, allocation.size);
  allocations_.erase(address);
}

void AddressSpace::release_all() {
  for (const auto& [address, allocation] : std::map(allocations_)) {
    if (allocation.kind == MemoryKind::kVariable) {
      allocations_.erase(address);
    } else if (allocation.kind != MemoryKind::kManagedVariable) {
      release(allocation);
    }
  }
  registered_.clear();
  mirrors_.clear();
}

void AddressSpace::add_variable(uint64_t address, size_t size) {
  allocations_[address] = {address, size, MemoryKind::kVariable, 0};
}

cudaError_t AddressSpace::register_host(void* pointer, size_t size, unsigned flags) {
  const uint64_t address = address_of(pointer);
  if (!size || find(pointer) || !is_accessible(pointer, size)) return cudaErrorInvalidValue;
  const auto next = registered_.lower_bound(address);
  if (find_registered(pointer) || (next != registered_.end() && next->first - address < size)) {
    return cudaErrorHostMemoryAlreadyRegistered;
  }
  registered_[address] = {address, size, MemoryKind::kPinned, flags};
  return cudaSuccess;
}

cudaError_t AddressSpace::unregister_host(void* pointer) {
  if (!registered_.erase(address_of(pointer))) return cudaErrorHostMemoryNotRegistered;
  if (const auto mirror = mirrors_.extract(address_of(pointer))) release(allocations_[mirror.mapped()]);
  return cudaSuccess;
}

cudaError_t AddressSpace::mirror(void** mirrored, const void* registered) {
  const Allocation& range = *find_registered(registered);
  if (!mirrors_.count(range.address)) {
    if (const cudaError_t error = allocate(mirrored, range.size, MemoryKind::kMirror)) return error;
    mirrors_[range.address] = address_of(*mirrored);
    allocations_[address_of(*mirrored)].original = static_cast<char*>(pointer_to(range.address));
  }
  *mirrored = pointer_to(mirrors_[range.address] + (address_of(registered) - range.address));
  return cudaSuccess;
}

void AddressSpace::fill_mirrors() {
  for (const auto [original, mirror] : mirrors_) {
    std::memcpy(pointer_to(mirror), pointer_to(original), registered_[original].size);
  }
}

void AddressSpace::copy_mirrors_back() {
  for (const auto [original, mirror] : mirrors_) {
    // Memory that the kernel left alone may be read-only.
    const size_t size = registered_[original].size;
    if (std::memcmp(pointer_to(original), pointer_to(mirror), size)) {
      std::memcpy(pointer_to(original), pointer_to(mirror), size);
    }
  }
}

const Allocation* AddressSpace::find(const void* pointer) const { return holder(allocations_, pointer); }

const Allocation* AddressSpace::find_registered(const void* pointer) const { return holder(registered_, pointer); }

bool AddressSpace::is_variable(const void* pointer) const {
  const Allocation* allocation = find(pointer);
  return allocation && allocation->kind == MemoryKind::kVariable;
}

bool AddressSpace::is_accessible(const void* pointer, size_t size) const {
  const uint64_t address = address_of(pointer);
  if (const Allocation* allocation = find(pointer)) return allocation->holds(address, size);
  return pointer && !in_region(kDeviceBase, address) && !in_region(kHostVisibleBase, address);
}

char* AddressSpace::host_view(const void* pointer) const {
  const uint64_t address = address_of(pointer);
  if (in_region(kDeviceBase, address)) return device_view_ + file_offset(address);
  const Allocation* allocation = find(pointer);
  if (allocation && allocation->original) return allocation->original + (address - allocation->address);
  return static_cast<char*>(pointer_to(address));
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
  if (!is_known(destination) || !is_accessible(destination, size)) return cudaErrorInvalidValue;
  if (is_variable(destination)) return copy(destination, std::string(size, value).data(), size);
  std::memset(host_view(destination), value, size);
  return cudaSuccess;
}

}  // namespace gcl::cudart
