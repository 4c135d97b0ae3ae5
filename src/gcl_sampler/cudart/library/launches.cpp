// Launching kernels, and the profiler's range.
#include <cstdio>
#include <utility>

#include "context.hpp"

namespace gcl::cudart {
namespace {

// What <<<>>> holds. An argument of a launch may launch another kernel, so these form a stack. It has no
// destructor, because those of a program's globals run later and may still launch.
struct Configuration {
  cudaLaunchConfig_t launch;
  Configuration* outer;
};
thread_local Configuration* configuration = nullptr;

uint64_t volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

bool is_within(dim3 size, const int (&limits)[3]) {
  const auto fits = [](int64_t length, int limit) { return 0 < length && length <= limit; };
  return fits(size.x, limits[0]) && fits(size.y, limits[1]) && fits(size.z, limits[2]);
}

// All zeros if the launch does not have it. Attributes other than those checked below are hints.
cudaLaunchAttributeValue attribute(const cudaLaunchConfig_t& launch, cudaLaunchAttributeID id) {
  for (unsigned i = 0; i < launch.numAttrs; ++i) {
    if (launch.attrs[i].id == id) return launch.attrs[i].val;
  }
  return {};
}

bool is_cooperative(const cudaLaunchConfig_t& launch) {
  return attribute(launch, cudaLaunchAttributeCooperative).cooperative;
}

cudaError_t check(const Context& c, const Kernel& kernel, const cudaLaunchConfig_t& launch) {
  const cudaDeviceProp& device = c.properties;
  if (!is_within(launch.gridDim, device.maxGridSize) || !is_within(launch.blockDim, device.maxThreadsDim)) {
    return cudaErrorInvalidConfiguration;
  }
  const int threads = volume(launch.blockDim);
  if (threads > device.maxThreadsPerBlock) return cudaErrorInvalidConfiguration;
  if (threads > kernel.bound_threads) return cudaErrorInvalidValue;
  if (threads > kernel.attributes.maxThreadsPerBlock) return cudaErrorLaunchOutOfResources;
  if (launch.dynamicSmemBytes > size_t(kernel.attributes.maxDynamicSharedSizeBytes)) return cudaErrorInvalidValue;
  const auto cluster = attribute(launch, cudaLaunchAttributeClusterDimension).clusterDim;
  if (volume({cluster.x, cluster.y, cluster.z}) > 1) return cudaErrorInvalidClusterSize;
  const uint64_t blocks_at_once = c.gpu.sm_count * resident_blocks(device, kernel, threads, launch.dynamicSmemBytes);
  if (is_cooperative(launch) && volume(launch.gridDim) > blocks_at_once) return cudaErrorCooperativeLaunchTooLarge;
  return cudaSuccess;
}

// As on a GPU, the launch itself succeeds, and its fault is returned by the calls that follow.
cudaError_t run(Context& c, std::vector<uint64_t> shape, uint64_t stream, const std::string& arguments) {
  shape.insert(shape.end(), {stream, c.preferences.limits[cudaLimitStackSize]});
  c.memory.fill_mirrors();
  const Reply reply = c.channel.ask(Request::kLaunch, shape, arguments);
  c.memory.copy_mirrors_back();
  // Through the program's own buffer, so that the kernel's lines keep their place among the host's.
  std::fwrite(reply.bytes.data(), 1, reply.bytes.size(), stdout);
  c.fault = reply.status;
  return cudaSuccess;
}

cudaError_t set_profiling(bool is_on) {
  return call([&](Context& c) { return c.channel.ask(Request::kProfile, {is_on}).status; });
}

}  // namespace

extern "C" {

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* function, void** arguments) {
  if (!launch) return remember(cudaErrorInvalidValue);
  return with_stream(launch->stream, [&](Context& c, Stream& stream) {
    const Kernel* kernel = c.kernel(function);
    if (!kernel) return cudaErrorInvalidDeviceFunction;
    const dim3 grid = launch->gridDim, block = launch->blockDim;
    const std::vector<uint64_t> shape{
        kernel->number, grid.x, grid.y, grid.z, block.x, block.y, block.z, launch->dynamicSmemBytes,
        is_cooperative(*launch)};
    if (const cudaError_t error = check(c, *kernel, *launch)) {
      // Many programs never look at the error, and their traces would lack the launch in silence.
      c.channel.ask(Request::kRefused, shape, cudaGetErrorString(error));
      return error;
    }
    if (!arguments && !kernel->parameter_sizes.empty()) return cudaErrorInvalidValue;
    std::string packed;
    for (const size_t size : kernel->parameter_sizes) packed.append(static_cast<const char*>(*arguments++), size);
    return enqueue(c, stream, [=](Context& later, uint64_t id) { return run(later, shape, id, packed); });
  });
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  const cudaLaunchConfig_t launch{grid, block, shared_bytes, stream, nullptr, 0};
  return cudaLaunchKernelExC(&launch, function, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative};
  cooperative.val.cooperative = 1;
  const cudaLaunchConfig_t launch{grid, block, shared_bytes, stream, &cooperative, 1};
  return cudaLaunchKernelExC(&launch, function, arguments);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                                    cudaStream_t stream) {
  const PerThreadDefault scope;
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configuration = new Configuration{{grid, block, shared_bytes, stream, nullptr, 0}, configuration};
  return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  if (!configuration) return remember(cudaErrorMissingConfiguration);
  const cudaLaunchConfig_t& launch = configuration->launch;
  *grid = launch.gridDim;
  *block = launch.blockDim;
  *shared_bytes = launch.dynamicSmemBytes;
  *static_cast<cudaStream_t*>(stream) = launch.stream;
  delete std::exchange(configuration, configuration->outer);
  return cudaSuccess;
}

cudaError_t cudaProfilerStart() { return set_profiling(true); }

cudaError_t cudaProfilerStop() { return set_profiling(false); }

}  // extern "C"
}  // namespace gcl::cudart
