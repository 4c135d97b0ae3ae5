// The attributes of kernels, and their occupancy, for which the toolkit has a calculator in a header.
#include <cuda_occupancy.h>

#include "context.hpp"

namespace gcl::cudart {
namespace {

template <typename Body>
cudaError_t with_kernel(const void* function, Body body) {
  return call([&](Context& c) {
    Kernel* kernel = c.kernel(function);
    return kernel ? body(c, *kernel) : cudaErrorInvalidDeviceFunction;
  });
}

cudaError_t require_kernel(const void* function) {
  return with_kernel(function, [](Context&, Kernel&) { return cudaSuccess; });
}

struct OccupancyInputs {
  cudaOccDeviceProp device;
  cudaOccFuncAttributes kernel;
  cudaOccDeviceState state;

  OccupancyInputs(const cudaDeviceProp& properties, const cudaFuncAttributes& attributes)
      : device(properties), kernel(attributes) {
    state.carveoutConfig = attributes.preferredShmemCarveout;
  }
};

}  // namespace

int resident_blocks(const cudaDeviceProp& properties, const Kernel& kernel, int threads, size_t shared_bytes) {
  const OccupancyInputs in(properties, kernel.attributes);
  cudaOccResult result;
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &in.device, &in.kernel, &in.state, threads, shared_bytes)) {
    return 0;
  }
  return result.activeBlocksPerMultiprocessor;
}

extern "C" {

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return with_kernel(function, [&](Context&, Kernel& kernel) { return put(attributes, kernel.attributes); });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return with_kernel(function, [&](Context& c, Kernel& kernel) {
    cudaFuncAttributes& own = kernel.attributes;
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      const bool fits = value >= 0 && value + own.sharedSizeBytes <= c.properties.sharedMemPerBlockOptin;
      return fits ? put(&own.maxDynamicSharedSizeBytes, value) : cudaErrorInvalidValue;
    }
    const bool is_carveout = attribute == cudaFuncAttributePreferredSharedMemoryCarveout;
    return is_carveout && -1 <= value && value <= 100 ? put(&own.preferredShmemCarveout, value) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value, int device) {
  return device ? remember(cudaErrorInvalidDevice) : cudaFuncSetAttribute(kernel, attribute, value);
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache) { return require_kernel(function); }

cudaError_t cudaFuncSetSharedMemConfig(const void* function, cudaSharedMemConfig) { return require_kernel(function); }

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return with_kernel(function, [&](Context&, Kernel& kernel) { return put(name, kernel.name.c_str()); });
}

cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* function) {
  return with_kernel(function, [&](Context&, Kernel&) {
    return put(handle, static_cast<cudaKernel_t>(const_cast<void*>(function)));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                                   size_t shared_bytes, unsigned) {
  return with_kernel(function, [&](Context& c, Kernel& kernel) {
    if (threads <= 0) return cudaErrorInvalidValue;
    return put(blocks, resident_blocks(c.properties, kernel, threads, shared_bytes));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* function, int blocks, int threads) {
  return with_kernel(function, [&](Context& c, Kernel& kernel) {
    const OccupancyInputs in(c.properties, kernel.attributes);
    const bool failed = cudaOccAvailableDynamicSMemPerBlock(bytes, &in.device, &in.kernel, &in.state, blocks, threads);
    return failed ? cudaErrorInvalidValue : cudaSuccess;
  });
}

}  // extern "C"
}  // namespace gcl::cudart
