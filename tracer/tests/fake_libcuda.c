/* Enough of libcuda.so.1 for the Python side: a GPU of 4 SMs whose memory is the host's.
   A launch writes its grid, block, shared bytes and second argument into the buffer that is its first. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuFuncSetAttribute)

int cuInit(unsigned flags) { return getenv("FAKE_CUDA_INIT") ? atoi(getenv("FAKE_CUDA_INIT")) : 0; }
int cuGetErrorName(int result, const char** name) { return *name = "CUDA_ERROR_FAKE", 0; }
int cuDeviceGetAttribute(int* value, int which, int device) {
  return *value = which == 16 ? 4 : which == 75 ? 7 : 5, 0;
}
int cuModuleLoadData(void** module, const void* image) { return memcmp(image, "\177ELF", 4) ? 200 : 0; }
int cuMemAlloc_v2(void** address, size_t size) { return *address = memset(malloc(size), 0xab, size), 0; }
int cuMemcpyHtoD_v2(void* to, const void* from, size_t size) { return memcpy(to, from, size), 0; }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t size) { return memcpy(to, from, size), 0; }
int cuMemsetD8_v2(void* to, unsigned char value, size_t size) { return memset(to, value, size), 0; }
int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                   unsigned shared, void* stream, void** arguments, void** extra) {
  const uint32_t seen[] = {x, y, z, width, height, depth, shared, *(uint32_t*)arguments[1]};
  return memcpy(*(void**)arguments[0], seen, sizeof seen), 0;
}
