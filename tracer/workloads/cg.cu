// Jacobi-preconditioned conjugate gradient on a CSR matrix.
#include "reduce.cuh"

__global__ void spmv(const int* __restrict__ starts, const int* __restrict__ columns,
                     const float* __restrict__ values, const float* __restrict__ x, float* y,
                     int n) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  float sum = 0;
  for (int e = starts[row]; e < starts[row + 1]; ++e) sum += values[e] * x[columns[e]];
  y[row] = sum;
}

__global__ void dot(const float* x, const float* y, float* result, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float sum = warp_sum(i < n ? x[i] * y[i] : 0.0f);
  if (threadIdx.x % 32 == 0) atomicAdd(result, sum);
}

__global__ void axpby(float a, const float* x, float b, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + b * y[i];
}

__global__ void precondition(const float* diagonal, const float* r, float* z, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) z[i] = r[i] / diagonal[i];
}
