// Memory, launches and synchronisation.
#include <cstdio>

#include "context.hpp"

namespace gcl::cudart {
namespace {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::vector<Configuration> configurations;

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return call([&](Context& c) { return c.memory.allocate(pointer, size, MemoryKind::kDevice); });
}

cudaError_t cudaFree(void* pointer) {
  return call([&](Context& c) {
    if (!pointer) return cudaSuccess;
    const Allocation* allocation = c.memory.find(pointer);
    if (!allocation || allocation->address != address_of(pointer)) return cudaErrorInvalidValue;
    c.memory.release(*allocation);
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpy(void* destination, const void* source, size_t size, cudaMemcpyKind) {
  return call([&](Context& c) { return size ? c.memory.copy(destination, source, size) : cudaSuccess; });
}

cudaError_t cudaMemset(void* destination, int value, size_t size) {
  return call([&](Context& c) { return size ? c.memory.fill(destination, value, size) : cudaSuccess; });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* source, size_t size, size_t offset, cudaMemcpyKind) {
  return call([&](Context& c) {
    const Allocation* variable = c.variable(symbol);
    return variable ? c.memory.copy(pointer_to(variable->address + offset), source, size) : cudaErrorInvalidSymbol;
  });
}

cudaError_t cudaMemcpyFromSymbol(void* destination, const void* symbol, size_t size, size_t offset, cudaMemcpyKind) {
  return call([&](Context& c) {
    const Allocation* variable = c.variable(symbol);
    return variable ? c.memory.copy(destination, pointer_to(variable->address + offset), size)
                    : cudaErrorInvalidSymbol;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call([](Context&) { return cudaSuccess; });
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  const Configuration top = configurations.back();
  configurations.pop_back();
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = top.stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t function, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t) {
  return call([&](Context& c) {
    const Kernel* kernel = c.kernel(function);
    if (!kernel) return cudaErrorInvalidDeviceFunction;
    std::string packed;
    for (const size_t size : kernel->parameter_sizes) packed.append(static_cast<const char*>(*arguments++), size);
    const Reply reply = c.channel.ask(
        Request::kLaunch, {kernel->number, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, 0}, packed);
    std::fwrite(reply.bytes.data(), 1, reply.bytes.size(), stdout);
    return reply.status;
  });
}

}  // extern "C"
}  // namespace gcl::cudart
