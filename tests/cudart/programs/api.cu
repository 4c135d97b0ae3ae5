// Uses the runtime as ordinary programs do. The first argument names a part, and each part checks itself against
// what CUDA's documentation promises.
#include <cooperative_groups.h>
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

// Declared here because cuda_profiler_api.h is not part of every toolkit.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

#define EXPECT(condition) \
  ((condition) ? void() : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::exit(1)))
#define OK(call) EXPECT((call) == cudaSuccess)
#define FAILS(call, error) (EXPECT((call) == error), EXPECT(cudaGetLastError() == error))

__constant__ int factors[4] = {1, 2, 3, 4};
__device__ int total = 100;
__managed__ int shared_count = 7;

struct Affine {
  char sign;
  double scale;
  int offset;
};

namespace {
__global__ void add(int* values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
}  // namespace
__global__ void transform(char first, Affine affine, int* values) {
  values[threadIdx.x] = first + affine.sign * int(affine.scale * values[threadIdx.x]) + affine.offset;
}
__global__ void sum_factors() { atomicAdd(&total, factors[threadIdx.x]); }
__global__ void count(int* also) {
  shared_count += 1;
  __threadfence();
  *also += 10;
}
__global__ void __launch_bounds__(128) reverse(int* values, int spacing) {
  extern __shared__ int spread[];
  spread[threadIdx.x * spacing] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = spread[(blockDim.x - 1 - threadIdx.x) * spacing];
}
__global__ void read_last_block(int* values) {
  values[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0) values[0] = values[gridDim.x - 1];
}
__global__ void greet(int round) { printf("device %d.%d\n", round, threadIdx.x); }

int* zeros(int count = 64) {
  int* values;
  OK(cudaMalloc(&values, count * sizeof(int)));
  OK(cudaMemset(values, 0, count * sizeof(int)));
  return values;
}

int fetch(const int* on_device) {
  int value;
  OK(cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDefault));
  return value;
}

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

void memory() {
  size_t free_before, free_after, all;
  OK(cudaMemGetInfo(&free_before, &all));
  int *first = zeros(1000), *second = zeros(), *pinned, *managed, *pooled, plain[32] = {5};
  OK(cudaMemGetInfo(&free_after, &all));
  EXPECT(free_before - free_after >= 4000 && free_before <= all);
  OK(cudaMallocHost(&pinned, 128));
  OK(cudaMallocManaged(&managed, 128));
  OK(cudaMallocAsync(&pooled, 128, 0));
  EXPECT(type_of(first + 9) == cudaMemoryTypeDevice && type_of(pinned) == cudaMemoryTypeHost);
  EXPECT(type_of(managed) == cudaMemoryTypeManaged && type_of(plain) == cudaMemoryTypeUnregistered);

  for (int i = 0; i < 32; ++i) pinned[i] = managed[i] = i;
  add<<<1, 32>>>(pinned, 1);
  transform<<<1, 32>>>(1, {-1, 2.5, 7}, managed);
  OK(cudaMemcpyAsync(pooled, pinned, 128, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(second, pooled + 1, 64, cudaMemcpyDeviceToDevice));
  EXPECT(pinned[31] == 32 && managed[4] == -2 && fetch(second + 15) == 17 && fetch(second + 16) == 0);

  int* mapped;
  OK(cudaHostRegister(plain, sizeof plain, cudaHostRegisterMapped));
  FAILS(cudaHostRegister(plain + 1, 4, 0), cudaErrorHostMemoryAlreadyRegistered);
  OK(cudaHostGetDevicePointer(&mapped, plain + 1, 0));
  plain[1] = 20;
  add<<<1, 2>>>(mapped, 3);
  OK(cudaDeviceSynchronize());
  EXPECT(plain[0] == 5 && plain[1] == 23 && plain[2] == 3 && fetch(mapped) == 23);
  OK(cudaHostUnregister(plain));

  OK(cudaFreeAsync(pooled, 0));
  FAILS(cudaFree(pinned), cudaErrorInvalidValue);
  OK(cudaFreeHost(pinned));
  OK(cudaFree(managed));
  OK(cudaFree(first));
  OK(cudaFree(nullptr));
  FAILS(cudaFree(first), cudaErrorInvalidValue);
  std::printf("%p %p %p %p\n", first, second, zeros(), pinned);
}

void pitched() {
  char grid[2][3][5], back[2][3][5] = {};
  for (int i = 0; i < 30; ++i) (&grid[0][0][0])[i] = i;
  char* rows;
  size_t pitch;
  OK(cudaMallocPitch(&rows, &pitch, 5, 3));
  EXPECT(pitch >= 5 && pitch % 32 == 0);
  OK(cudaMemcpy2D(rows, pitch, grid, 5, 5, 3, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(rows + pitch + 1, pitch, 99, 2, 2));
  OK(cudaMemcpy2DAsync(back, 5, rows, pitch, 5, 3, cudaMemcpyDeviceToHost));
  OK(cudaStreamSynchronize(0));
  EXPECT(back[0][0][1] == 1 && back[0][1][1] == 99 && back[0][2][2] == 99 && back[0][2][3] == 13);
  FAILS(cudaMemcpy2D(rows, pitch, grid, 4, 5, 3, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);

  cudaMemcpy3DParms up = {}, down = {};
  up.extent = make_cudaExtent(5, 3, 2);
  OK(cudaMalloc3D(&up.dstPtr, up.extent));
  up.srcPtr = make_cudaPitchedPtr(grid, 5, 5, 3);
  up.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&up));
  OK(cudaMemset3D(up.dstPtr, 77, make_cudaExtent(2, 3, 2)));
  down.srcPtr = up.dstPtr;
  down.srcPos = make_cudaPos(1, 1, 1);
  down.dstPtr = make_cudaPitchedPtr(back, 5, 5, 3);
  down.extent = make_cudaExtent(2, 2, 1);
  down.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3D(&down));
  EXPECT(back[0][0][0] == 77 && back[0][0][1] == 22 && back[0][1][1] == 27 && back[0][0][2] == 2);
  add<<<1, 1>>>(zeros(), 1);
}

void symbols() {
  int ten = 10, value, *address;
  size_t size;
  OK(cudaMemcpyToSymbol(factors, &ten, sizeof ten, sizeof(int)));
  sum_factors<<<1, 4>>>();
  OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
  EXPECT(value == 118);
  OK(cudaGetSymbolAddress((void**)&address, total));
  OK(cudaMemset(address, 0, sizeof(int)));
  add<<<1, 1>>>(address, 4);
  EXPECT(fetch(address) == 4);
  OK(cudaGetSymbolSize(&size, factors));
  EXPECT(size == 16);
  FAILS(cudaMemcpyToSymbol(factors, &ten, sizeof ten, 13), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(ten, &ten, sizeof ten), cudaErrorInvalidSymbol);
}

void managed_variable() {
  EXPECT(shared_count == 7);
  shared_count *= 2;
  count<<<1, 1>>>(&shared_count);
  int value;
  OK(cudaMemcpyFromSymbol(&value, shared_count, sizeof value));
  EXPECT(shared_count == 25 && value == 25);
}

void streams() {
  cudaStream_t first, second;
  cudaEvent_t start, end, untimed;
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreateWithPriority(&second, cudaStreamNonBlocking, -1));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  int* values;
  OK(cudaMallocHost(&values, sizeof(int)));
  *values = 0;
  OK(cudaEventRecord(start, second));
  add<<<1, 1, 0, second>>>(values, 1);
  OK(cudaLaunchHostFunc(second, [](void* value) { *static_cast<int*>(value) *= 10; }, values));
  OK(cudaEventRecord(untimed, second));
  OK(cudaStreamWaitEvent(first, untimed));
  add<<<1, 1, 0, first>>>(values, 2);
  OK(cudaStreamAddCallback(first, [](cudaStream_t, cudaError_t, void* value) { *(int*)value *= 10; }, values, 0));
  add<<<1, 1>>>(values, 3);
  OK(cudaEventRecord(end));
  OK(cudaEventSynchronize(end));
  float milliseconds;
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(*values == 123 && milliseconds > 0);
  FAILS(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);
  OK(cudaStreamDestroy(second));
  FAILS(cudaStreamQuery(second), cudaErrorInvalidResourceHandle);
}

void graph() {
  cudaStream_t origin, side;
  cudaEvent_t fork, join;
  OK(cudaStreamCreate(&origin));
  OK(cudaStreamCreate(&side));
  OK(cudaEventCreate(&fork));
  OK(cudaEventCreate(&join));
  int* values = zeros();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  add<<<1, 1, 0, origin>>>(values, 1);
  OK(cudaEventRecord(fork, origin));
  OK(cudaStreamWaitEvent(side, fork));
  OK(cudaMemcpyAsync(values + 1, values, sizeof(int), cudaMemcpyDeviceToDevice, side));
  OK(cudaEventRecord(join, side));
  OK(cudaStreamWaitEvent(origin, join));
  OK(cudaStreamEndCapture(origin, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  size_t nodes;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT(nodes == 2);
  OK(cudaGraphDestroy(graph));
  EXPECT(fetch(values) == 0);
  for (int i = 0; i < 3; ++i) OK(cudaGraphLaunch(executable, origin));
  EXPECT(fetch(values) == 3 && fetch(values + 1) == 3);
}

void device() {
  cudaDeviceProp properties;
  int count, sms, blocks, limited_blocks, grid, block;
  OK(cudaGetDeviceCount(&count));
  FAILS(cudaSetDevice(count), cudaErrorInvalidDevice);
  OK(cudaGetDeviceProperties(&properties, 0));
  OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  EXPECT(sms == properties.multiProcessorCount);
  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, reverse));
  EXPECT(attributes.maxThreadsPerBlock == 128 && attributes.numRegs > 0 && attributes.ptxVersion == 75);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 128, 0));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&limited_blocks, reverse, 128, 30000));
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, add));
  EXPECT(grid * block == sms * properties.maxThreadsPerMultiProcessor);
  std::printf("sm_%d%d %d %d %d\n", properties.major, properties.minor, sms, blocks, limited_blocks);
  add<<<1, 1>>>(zeros(), 1);
}

void launches() {
  int *values = zeros(), amount = 2;
  void* arguments[] = {&values, &amount};
  OK(cudaLaunchKernel((void*)add, 1, 1, arguments));
  cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
  cudaLaunchConfig_t launch = {2, 2, 0, 0, &priority, 1};
  OK(cudaLaunchKernelEx(&launch, add, values, 5));
  OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
  reverse<<<1, 2, 60000>>>(values, 14999);
  EXPECT(fetch(values) == 5 && fetch(values + 1) == 7 && fetch(values + 3) == 5);
}

void cooperative() {
  int* values = zeros();
  void* arguments[] = {&values};
  OK(cudaLaunchCooperativeKernel((void*)read_last_block, 5, 1, arguments));
  EXPECT(fetch(values) == 4);
  FAILS(cudaLaunchCooperativeKernel((void*)read_last_block, 1 << 20, 1, arguments), cudaErrorCooperativeLaunchTooLarge);
}

void reset() {
  int* values = zeros();
  sum_factors<<<1, 4>>>();
  OK(cudaDeviceReset());
  FAILS(cudaMemset(values, 0, 4), cudaErrorInvalidValue);
  add<<<1, 1>>>(values = zeros(), 1);
  EXPECT(fetch(values) == 1);
}

void errors() {
  int *values = zeros(), host[65];
  add<<<1, 1025>>>(values, 1);
  EXPECT(cudaPeekAtLastError() == cudaErrorInvalidConfiguration);
  OK(cudaDeviceSynchronize());
  EXPECT(cudaGetLastError() == cudaErrorInvalidConfiguration && cudaGetLastError() == cudaSuccess);
  add<<<0, 1>>>(values, 1);
  EXPECT(cudaGetLastError() == cudaErrorInvalidConfiguration);
  reverse<<<1, 2, 60000>>>(values, 1);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
  FAILS(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(host, host + 1, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  void* huge;
  FAILS(cudaMalloc(&huge, size_t(1) << 50), cudaErrorMemoryAllocation);
  FAILS(cudaMalloc(&huge, SIZE_MAX), cudaErrorMemoryAllocation);
  EXPECT(!std::strcmp(cudaGetErrorName(cudaErrorNoDevice), "cudaErrorNoDevice"));
  EXPECT(!std::strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
  add<<<1, 1>>>(values, 1);
  EXPECT(fetch(values) == 1);
}

void threads() {
  int* values = zeros();
  const auto work = [&](int amount) {
    for (int i = 0; i < 3; ++i) add<<<1, 1>>>(values, amount);
    OK(cudaGetLastError());
  };
  cudaSetDevice(9);  // an error of this thread's, which the others must not see
  std::thread first(work, 1), second(work, 10);
  first.join();
  second.join();
  EXPECT(fetch(values) == 33 && cudaGetLastError() == cudaErrorInvalidDevice);
  if (!fork()) _exit(cudaDeviceSynchronize() != cudaErrorInitializationError);
  int status;
  EXPECT(wait(&status) > 0 && status == 0 && fetch(values) == 33);
}

void printing() {
  for (int round = 0; round < 2; ++round) {
    std::printf("host %d\n", round);
    greet<<<1, 2>>>(round);
    OK(cudaDeviceSynchronize());
  }
}

void profiled() {
  int* values = zeros();
  add<<<1, 1>>>(values, 1);
  OK(cudaProfilerStart());
  add<<<2, 1>>>(values, 1);
  OK(cudaProfilerStop());
  add<<<3, 1>>>(values, 1);
}

void fault() {
  int* values = zeros();
  add<<<1, 1>>>(values, 1);
  add<<<1, 1>>>(nullptr, 1);
  FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  FAILS(cudaMemset(values, 0, 4), cudaErrorIllegalAddress);
  std::puts(cudaGetErrorString(cudaGetLastError()));
}

void echo() {
  add<<<1, 1>>>(zeros(), 1);
  for (int letter; (letter = std::getchar()) != EOF;) std::putchar(letter);
  std::fputs("to stderr\n", stderr);
}

void crash() {
  int* values = zeros();
  add<<<1, 1>>>(values, 1);
  std::printf("%d", *values);
}

void missing_call() {
  std::puts("before");
  cudaArray_t array;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, 4, 4);
}

void endless() {
  for (int* values = zeros();;) add<<<2, 32>>>(values, 1);
}

int main(int, char** arguments) {
#define PART(name) if (!std::strcmp(arguments[1], #name)) name();
  PART(memory) PART(pitched) PART(symbols) PART(managed_variable) PART(streams) PART(graph) PART(device)
  PART(launches) PART(errors) PART(threads) PART(printing) PART(profiled) PART(fault) PART(echo) PART(crash)
  PART(cooperative) PART(reset) PART(missing_call) PART(endless)
  return arguments[2] ? std::atoi(arguments[2]) : 0;
}
