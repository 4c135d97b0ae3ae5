// The one device: its properties, attributes and settings.
#include <cuda_occupancy.h>

#include <climits>
#include <cstdio>

#include "context.hpp"

namespace gcl::cudart {
namespace {

// Nothing here is timed. Programs divide by these, so they have the values of a mid-range GPU.
constexpr int kCoreKilohertz = 1'500'000, kMemoryKilohertz = 7'000'000, kMemoryBusBits = 256;

template <typename Body>
cudaError_t with_device(int device, Body body) {
  return query([&](Context& c) { return device ? cudaErrorInvalidDevice : body(c); });
}

cudaError_t require_device(int device) {
  return with_device(device, [](Context&) { return cudaSuccess; });
}

// Whatever is not listed, such as the size of a texture, is a feature that this device lacks.
int attribute_of(const cudaDeviceProp& p, cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return p.major;
    case cudaDevAttrComputeCapabilityMinor: return p.minor;
    case cudaDevAttrMultiProcessorCount: return p.multiProcessorCount;
    case cudaDevAttrWarpSize: return p.warpSize;
    case cudaDevAttrMaxThreadsPerBlock: return p.maxThreadsPerBlock;
    case cudaDevAttrMaxBlockDimX: return p.maxThreadsDim[0];
    case cudaDevAttrMaxBlockDimY: return p.maxThreadsDim[1];
    case cudaDevAttrMaxBlockDimZ: return p.maxThreadsDim[2];
    case cudaDevAttrMaxGridDimX: return p.maxGridSize[0];
    case cudaDevAttrMaxGridDimY: return p.maxGridSize[1];
    case cudaDevAttrMaxGridDimZ: return p.maxGridSize[2];
    case cudaDevAttrMaxThreadsPerMultiProcessor: return p.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return p.maxBlocksPerMultiProcessor;
    case cudaDevAttrMaxRegistersPerBlock: return p.regsPerBlock;
    case cudaDevAttrMaxRegistersPerMultiprocessor: return p.regsPerMultiprocessor;
    case cudaDevAttrMaxSharedMemoryPerBlock: return p.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return p.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return p.sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return p.reservedSharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory: return p.totalConstMem;
    case cudaDevAttrL2CacheSize: return p.l2CacheSize;
    case cudaDevAttrMaxPitch: return p.memPitch;
    case cudaDevAttrTextureAlignment: return p.textureAlignment;
    case cudaDevAttrTexturePitchAlignment: return p.texturePitchAlignment;
    case cudaDevAttrSurfaceAlignment: return p.surfaceAlignment;
    case cudaDevAttrGlobalMemoryBusWidth: return p.memoryBusWidth;
    case cudaDevAttrAsyncEngineCount: return p.asyncEngineCount;
    case cudaDevAttrPciBusId: return p.pciBusID;
    case cudaDevAttrClockRate: return kCoreKilohertz;
    case cudaDevAttrMemoryClockRate: return kMemoryKilohertz;
    case cudaDevAttrSingleToDoublePrecisionPerfRatio: return p.major == 7 ? 32 : 64;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrComputePreemptionSupported:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    default: return 0;
  }
}

}  // namespace

cudaDeviceProp properties_of(const Gpu& gpu) {
  cudaDeviceProp p{};
  std::snprintf(p.name, sizeof p.name, "GCL-Sampler emulated GPU (%s)", gpu.name.c_str());
  p.major = gpu.binary_version / 10;
  p.minor = gpu.binary_version % 10;
  p.multiProcessorCount = gpu.sm_count;
  p.warpSize = 32;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxGridSize[0] = INT_MAX;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.maxThreadsPerMultiProcessor = gpu.threads_per_sm;
  p.regsPerBlock = p.regsPerMultiprocessor = gpu.registers_per_sm;
  p.sharedMemPerBlock = 48 << 10;
  p.sharedMemPerMultiprocessor = gpu.shared_bytes_per_sm;
  p.reservedSharedMemPerBlock = p.major >= 8 ? 1024 : 0;
  p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor - p.reservedSharedMemPerBlock;
  p.totalConstMem = 64 << 10;
  p.l2CacheSize = gpu.l2_bytes;
  p.memPitch = INT_MAX;
  p.textureAlignment = p.surfaceAlignment = FirstFit::kAlignment;
  p.texturePitchAlignment = 32;
  p.memoryBusWidth = kMemoryBusBits;
  p.asyncEngineCount = 2;
  p.pciBusID = 1;
  p.canMapHostMemory = p.concurrentKernels = p.unifiedAddressing = p.streamPrioritiesSupported = 1;
  p.globalL1CacheSupported = p.localL1CacheSupported = p.computePreemptionSupported = p.cooperativeLaunch = 1;
  p.managedMemory = p.concurrentManagedAccess = p.hostRegisterSupported = p.memoryPoolsSupported = 1;
  const cudaOccDeviceProp for_occupancy(p);
  cudaOccMaxBlocksPerMultiprocessor(&p.maxBlocksPerMultiProcessor, &for_occupancy);
  return p;
}

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  return query([&](Context&) { return put(count, 1); });
}

cudaError_t cudaGetDevice(int* device) {
  return query([&](Context&) { return put(device, 0); });
}

cudaError_t cudaSetDevice(int device) { return require_device(device); }

cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return require_device(device); }

cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) { return cudaGetDevice(device); }

cudaError_t cudaSetValidDevices(int* devices, int count) { return require_device(count ? devices[count - 1] : 0); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return with_device(device, [&](Context& c) { return put(properties, c.properties); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return with_device(device, [&](Context& c) {
    const bool exists = 0 < attribute && attribute < cudaDevAttrMax;
    return exists ? put(value, attribute_of(c.properties, attribute)) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  return with_device(device, [&](Context& c) {
    std::snprintf(text, size, "0000:%02x:00.0", c.properties.pciBusID);
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return with_device(device | peer, [&](Context&) { return put(can, 0); });
}

cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return remember(cudaErrorInvalidDevice); }

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return query([&](Context& c) { return put(&c.preferences.flags, flags | cudaDeviceMapHost); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return query([&](Context& c) { return put(flags, c.preferences.flags); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  constexpr size_t kMostStackBytes = 512 << 10;
  return call([&](Context& c) {
    if (!c.preferences.limits.count(limit)) return cudaErrorUnsupportedLimit;
    if (limit == cudaLimitStackSize && value > kMostStackBytes) return cudaErrorInvalidValue;
    return put(&c.preferences.limits[limit], value);
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return call([&](Context& c) {
    return c.preferences.limits.count(limit) ? put(value, c.preferences.limits[limit]) : cudaErrorUnsupportedLimit;
  });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache cache) {
  return call([&](Context& c) { return put(&c.preferences.cache, cache); });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* cache) {
  return call([&](Context& c) { return put(cache, c.preferences.cache); });
}

cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return nothing_to_do(); }

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  return call([&](Context&) { return put(banks, cudaSharedMemBankSizeFourByte); });
}

cudaError_t cudaCtxResetPersistingL2Cache() { return nothing_to_do(); }

cudaError_t cudaRuntimeGetVersion(int* version) { return remember(put(version, CUDART_VERSION)); }

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// It only fills in a structure, and headers call it in programs that never make a texture.
cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

}  // extern "C"
}  // namespace gcl::cudart
