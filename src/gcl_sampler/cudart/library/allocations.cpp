// Allocating memory, and asking about it.
#include <algorithm>

#include "context.hpp"

namespace gcl::cudart {
namespace {

// All pools are this one, which takes from device memory and keeps nothing back.
const auto kPool = static_cast<cudaMemPool_t>(pointer_to(1));

cudaError_t allocate(void** pointer, size_t size, MemoryKind kind, unsigned flags = 0) {
  return call([&](Context& c) { return c.memory.allocate(pointer, size, kind, flags); });
}

cudaError_t release(void* pointer, std::initializer_list<MemoryKind> kinds) {
  return call([&](Context& c) {
    if (!pointer) return cudaSuccess;
    const Allocation* found = c.memory.find(pointer);
    if (!found || found->address != address_of(pointer) || !std::count(kinds.begin(), kinds.end(), found->kind)) {
      return cudaErrorInvalidValue;
    }
    c.memory.release(*found);
    return cudaSuccess;
  });
}

// A product too large for size_t becomes a size that no allocation has.
size_t times(size_t a, size_t b) { return __builtin_mul_overflow(a, b, &a) ? SIZE_MAX : a; }

cudaMemoryType type_of(MemoryKind kind) {
  if (kind == MemoryKind::kManaged || kind == MemoryKind::kManagedVariable) return cudaMemoryTypeManaged;
  return kind == MemoryKind::kPinned || kind == MemoryKind::kMirror ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
}

cudaError_t advise(const void* pointer, size_t size) {
  return call([&](Context& c) {
    const Allocation* found = c.memory.find(pointer);
    const bool is_managed = found && type_of(found->kind) == cudaMemoryTypeManaged;
    return is_managed && found->holds(address_of(pointer), size) ? cudaSuccess : cudaErrorInvalidValue;
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t size) { return allocate(pointer, size, MemoryKind::kDevice); }

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned) {
  return allocate(pointer, size, MemoryKind::kManaged);
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
  return allocate(pointer, size, MemoryKind::kPinned, flags);
}

cudaError_t cudaMallocHost(void** pointer, size_t size) { return cudaHostAlloc(pointer, size, cudaHostAllocDefault); }

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  if (!pitch) return remember(cudaErrorInvalidValue);
  *pitch = std::max(width, round_up(width, FirstFit::kAlignment));
  return cudaMalloc(pointer, times(*pitch, height));
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pitched, cudaExtent extent) {
  if (!pitched) return remember(cudaErrorInvalidValue);
  *pitched = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width, times(extent.height, extent.depth));
}

cudaError_t cudaFree(void* pointer) { return release(pointer, {MemoryKind::kDevice, MemoryKind::kManaged}); }

cudaError_t cudaFreeHost(void* pointer) { return release(pointer, {MemoryKind::kPinned}); }

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return with_stream(stream, [&](Context&, Stream&) { return cudaMalloc(pointer, size); });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t, cudaStream_t stream) {
  return cudaMallocAsync(pointer, size, stream);
}

// Memory that a graph frees stays allocated, because every launch of the graph uses it again.
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return with_stream(handle,
                     [&](Context&, Stream& stream) { return stream.is_capturing() ? cudaSuccess : cudaFree(pointer); });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call([&](Context&) { return device ? cudaErrorInvalidDevice : put(pool, kPool); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) { return cudaDeviceGetDefaultMemPool(pool, device); }

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (properties->location.type != cudaMemLocationTypeDevice) lacks("cudaMemPoolCreate for host memory");
  return cudaDeviceGetDefaultMemPool(pool, properties->location.id);
}

cudaError_t cudaDeviceSetMemPool(int, cudaMemPool_t) { return nothing_to_do(); }

cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return nothing_to_do(); }

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return nothing_to_do(); }

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr attribute, void* value) {
  return call([&](Context& c) {
    if (attribute == cudaMemPoolAttrReleaseThreshold) c.preferences.release_threshold = *static_cast<uint64_t*>(value);
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t, cudaMemPoolAttr attribute, void* value) {
  if (attribute != cudaMemPoolAttrReleaseThreshold) lacks("cudaMemPoolGetAttribute for more than the threshold");
  return call([&](Context& c) { return put(static_cast<uint64_t*>(value), c.preferences.release_threshold); });
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
  return call([&](Context& c) { return c.memory.register_host(pointer, size, flags); });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return call([&](Context& c) { return c.memory.unregister_host(pointer); });
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return call([&](Context& c) {
    if (!on_device || flags) return cudaErrorInvalidValue;
    if (c.memory.find_registered(on_host)) return c.memory.mirror(on_device, on_host);
    const Allocation* found = c.memory.find(on_host);
    return found && type_of(found->kind) != cudaMemoryTypeDevice ? put(on_device, on_host) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return call([&](Context& c) {
    const Allocation* found = c.memory.find(pointer);
    if (!found) found = c.memory.find_registered(pointer);
    if (!found || found->kind != MemoryKind::kPinned) return cudaErrorInvalidValue;
    return put(flags, found->flags | cudaHostAllocMapped);
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&](Context& c) {
    void* same = const_cast<void*>(pointer);
    if (!attributes) return cudaErrorInvalidValue;
    if (const Allocation* found = c.memory.find(pointer)) {
      const cudaMemoryType type = type_of(found->kind);
      *attributes = {type, 0, same, type == cudaMemoryTypeDevice ? nullptr : c.memory.host_view(pointer), {}};
    } else if (c.memory.find_registered(pointer)) {
      *attributes = {cudaMemoryTypeHost, 0, nullptr, same, {}};
      return c.memory.mirror(&attributes->devicePointer, pointer);
    } else {
      *attributes = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same, {}};
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return call([&](Context& c) {
    put(free_bytes, c.memory.free_device_bytes());
    put(total_bytes, c.properties.totalGlobalMem);
    return cudaSuccess;
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return call([&](Context& c) {
    const Allocation* variable = c.variable(symbol);
    return variable ? put(pointer, pointer_to(variable->address)) : cudaErrorInvalidSymbol;
  });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  return call([&](Context& c) {
    const Allocation* variable = c.variable(symbol);
    return variable ? put(size, variable->size) : cudaErrorInvalidSymbol;
  });
}

// Managed memory is in one place, so advice on where to keep it is only checked.
cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise, cudaMemLocation) {
  return advise(pointer, size);
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, cudaMemLocation, unsigned, cudaStream_t) {
  return advise(pointer, size);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void* pointer, size_t size, unsigned) {
  return advise(pointer, size);
}

}  // extern "C"
}  // namespace gcl::cudart
