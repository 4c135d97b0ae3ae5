// The state behind the runtime's calls. One lock guards it, and all work is done before its call returns.
#pragma once

#include <cuda_runtime_api.h>

#include "address_space.hpp"
#include "registry.hpp"
#include "streams.hpp"

namespace gcl::cudart {

// In the order of the reply to kHello.
struct Gpu {
  uint64_t binary_version, sm_count, l2_bytes, threads_per_sm, shared_bytes_per_sm, registers_per_sm;
  std::string name;
};

cudaDeviceProp properties_of(const Gpu& gpu);

struct Kernel {
  uint64_t number;  // by which the emulator knows it
  std::string name;
  cudaFuncAttributes attributes;
  int bound_threads;  // from __launch_bounds__
  std::vector<uint64_t> parameter_sizes;
};

// How many blocks of this size an SM holds at a time.
int resident_blocks(const cudaDeviceProp& properties, const Kernel& kernel, int threads, size_t shared_bytes);

// What the program can set and read back. Only the stack's size has an effect.
struct Preferences {
  unsigned flags = cudaDeviceMapHost;
  cudaFuncCache cache = cudaFuncCachePreferNone;
  std::map<cudaLimit, size_t> limits{{cudaLimitStackSize, 1024},
                                     {cudaLimitPrintfFifoSize, 1 << 20},
                                     {cudaLimitMallocHeapSize, 8 << 20},
                                     {cudaLimitDevRuntimePendingLaunchCount, 2048},
                                     {cudaLimitMaxL2FetchGranularity, 64},
                                     {cudaLimitPersistingL2CacheSize, 0}};
  uint64_t release_threshold = 0;
};

class Context {
 public:
  Context();
  void reset();

  // A module is loaded at its first use. These two give null for an address that nvcc did not register.
  Kernel* kernel(const void* stand_in);
  const Allocation* variable(const void* stand_in);
  uint64_t load(const Module* module);

  Channel channel;
  AddressSpace memory{channel};
  Gpu gpu;
  cudaDeviceProp properties;
  Preferences preferences;
  Streams streams;
  Handles<cudaEvent_t, Event> events;
  Handles<cudaGraph_t, Graph> graphs;
  Handles<cudaGraphExec_t, Graph> executable_graphs;
  // Events read this clock. It counts work rather than time, so that a program which tunes itself by its
  // timings takes the same path in both passes.
  double clock_ms = 0;
  // A kernel's fault, which every later call returns.
  cudaError_t fault = cudaSuccess;
  bool is_forked = false;

 private:
  std::map<const Module*, uint64_t> modules_;
  std::map<std::pair<const Module*, const void*>, Kernel> kernels_;
};

class Lock {
 public:
  Lock();
  ~Lock();
};

// Lets other threads call the runtime while the program's own code runs.
class Unlock {
 public:
  Unlock();
  ~Unlock();
};

// Needs the lock. The first call connects to the emulator.
Context& context();

// Keeps an error as this thread's last, and returns it.
cudaError_t remember(cudaError_t status);

// Each ends the program with a message: it made a call that this runtime does not have, or called the driver.
[[noreturn]] void lacks(const char* what);
[[noreturn]] void refuse_driver_call(const void* return_address);

// Runs `body` on the context under the lock, even after a kernel's fault, and remembers the status that it returns.
template <typename Body>
cudaError_t query(Body body) {
  const Lock lock;
  Context& current = context();
  return remember(current.is_forked ? cudaErrorInitializationError : body(current));
}

// The same, but after a kernel's fault it returns that fault instead.
template <typename Body>
cudaError_t call(Body body) {
  return query([&](Context& current) { return current.fault ? current.fault : body(current); });
}

// For a call that has nothing to do here, such as waiting or advising.
inline cudaError_t nothing_to_do() {
  return call([](Context&) { return cudaSuccess; });
}

// Gives a call's result to its caller.
template <typename Result, typename Value>
cudaError_t put(Result* result, const Value& value) {
  if (!result) return cudaErrorInvalidValue;
  *result = value;
  return cudaSuccess;
}

}  // namespace gcl::cudart
