#include <cstdio>
#include <cstdlib>

// The mangled name of a kernel in here depends on how it is compiled.
namespace {
__global__ void scale(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
}  // namespace

int main(int, char** arguments) {
  float* values;
  cudaMallocManaged(&values, 64 * 32 * sizeof(float));
  values[0] = 1;
  for (int i = 0; i < std::atoi(arguments[1]); ++i) scale<<<64, 32>>>(values);
  cudaDeviceSynchronize();
  std::printf("%g\n", values[0]);
}
