// Mini-batch k-means. Points are stored feature by feature.
#include "reduce.cuh"

constexpr int FEATURES = 4;

__global__ void assign(const float* __restrict__ points, const float* __restrict__ centres,
                       int* label, float* distance, int pitch, int count, int k) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float point[FEATURES], best = INFINITY;
  int nearest = 0;
  for (int f = 0; f < FEATURES; ++f) point[f] = points[f * pitch + i];
  for (int c = 0; c < k; ++c) {
    float sum = 0;
    for (int f = 0; f < FEATURES; ++f) {
      const float step = point[f] - centres[c * FEATURES + f];
      sum += step * step;
    }
    if (sum < best) best = sum, nearest = c;
  }
  label[i] = nearest;
  distance[i] = best;
}

// Counts gather in shared memory first; coordinates go straight to global atomics.
__global__ void accumulate(const float* __restrict__ points, const int* __restrict__ label,
                           float* sums, int* members, int pitch, int count, int k) {
  extern __shared__ int tally[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x < k) tally[threadIdx.x] = 0;
  __syncthreads();
  if (i < count) {
    atomicAdd(tally + label[i], 1);
    for (int f = 0; f < FEATURES; ++f) atomicAdd(sums + label[i] * FEATURES + f, points[f * pitch + i]);
  }
  __syncthreads();
  if (threadIdx.x < k && tally[threadIdx.x]) atomicAdd(members + threadIdx.x, tally[threadIdx.x]);
}

__global__ void move_centres(const float* sums, const int* members, float* centres, int k) {
  const int i = threadIdx.x;
  if (i < k * FEATURES && members[i / FEATURES]) centres[i] = sums[i] / members[i / FEATURES];
}

__global__ void inertia(const float* distance, float* total, int count) {
  __shared__ float partial[32];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    sum += distance[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0.0f);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}
