// The state behind the runtime's calls. One lock guards it, and all work is done before its call returns.
#pragma once

#include <cuda_runtime_api.h>

#include "address_space.hpp"
#include "registry.hpp"

namespace gcl::cudart {

// In the order of the reply to kHello.
struct Gpu {
  uint64_t binary_version, sm_count, l2_bytes, threads_per_sm, blocks_per_sm, shared_bytes_per_sm,
      registers_per_sm;
  std::string name;
};

struct Kernel {
  uint64_t number;  // by which the emulator knows it
  uint64_t registers, static_shared_bytes, local_bytes, max_threads;
  std::vector<uint64_t> parameter_sizes;
};

class Context {
 public:
  Context();

  // Each loads the module at its first use, and gives null for an address that nvcc did not register.
  Kernel* kernel(const void* stand_in);
  const Allocation* variable(const void* stand_in);

  Channel channel;
  AddressSpace memory{channel};
  Gpu gpu;
  // A kernel's fault, which every later call returns.
  cudaError_t fault = cudaSuccess;

 private:
  uint64_t load(const Module* module);

  std::map<const Module*, uint64_t> modules_;
  std::map<std::pair<const Module*, const void*>, Kernel> kernels_;
};

class Lock {
 public:
  Lock();
  ~Lock();
};

// Needs the lock. The first call connects to the emulator.
Context& context();

// Keeps an error as this thread's last, and returns it.
cudaError_t remember(cudaError_t status);

// Ends the program with a message that it uses something that this runtime does not have.
[[noreturn]] void lacks(const char* what);

// The frame of nearly every call: `body` takes the context and returns a status.
template <typename Body>
cudaError_t call(Body body) {
  const Lock lock;
  Context& current = context();
  return remember(current.fault ? current.fault : body(current));
}

// Gives a call's result to its caller.
template <typename Result, typename Value>
cudaError_t put(Result* result, const Value& value) {
  if (!result) return cudaErrorInvalidValue;
  *result = value;
  return cudaSuccess;
}

}  // namespace gcl::cudart
