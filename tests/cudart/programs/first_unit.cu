// With second_unit.cu, a program of two files, which both have a kernel and a variable of the same name.
#include <cstdio>

static __device__ int own = 1;
static __global__ void store(int* result) { *result = own; }

void run_second(int* result);

#ifdef __CUDACC_RDC__
extern __device__ int step;
__device__ int next(int value, int depth);
__global__ void advance(int* result) { atomicAdd(result, next(1, threadIdx.x) + step); }
#endif

int main() {
  int* results;
  cudaMallocManaged(&results, 2 * sizeof(int));
  store<<<1, 1>>>(results);
  run_second(results + 1);
#ifdef __CUDACC_RDC__
  advance<<<1, 3>>>(results);
#endif
  const cudaError_t status = cudaDeviceSynchronize();
  std::printf("%d %d\n", results[0], results[1]);
  return status;
}
