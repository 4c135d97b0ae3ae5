// Half-precision inference on tensor cores.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "reduce.cuh"

using namespace nvcuda;
constexpr int TILE = 32, PITCH = TILE + 8;

// C = A W^T, a 32 x 32 tile for each block of four warps. The staging copies are
// asynchronous from sm_80 and ordinary loads and stores before it.
__global__ void tensor_gemm(const half* a, const half* w, float* c, int n, int depth) {
  __shared__ __align__(32) half left[2][TILE][PITCH], right[2][TILE][PITCH];
  const int row = threadIdx.x / 4, column = threadIdx.x % 4 * 8, warp = threadIdx.x / 32;
  const auto stage = [&](int step) {
    const int k = step * TILE + column;
    __pipeline_memcpy_async(&left[step % 2][row][column], a + (blockIdx.y * TILE + row) * depth + k, 16);
    __pipeline_memcpy_async(&right[step % 2][row][column], w + (blockIdx.x * TILE + row) * depth + k, 16);
    __pipeline_commit();
  };
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0.0f);
  stage(0);
#pragma unroll 1
  for (int step = 0; step < depth / TILE; ++step) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (step + 1 < depth / TILE) stage(step + 1);
    for (int k = 0; k < TILE; k += 16) {
      wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x;
      wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> y;
      wmma::load_matrix_sync(x, &left[step % 2][warp / 2 * 16][k], PITCH);
      wmma::load_matrix_sync(y, &right[step % 2][warp % 2 * 16][k], PITCH);
      wmma::mma_sync(sum, x, y, sum);
    }
  }
  float* corner = c + (blockIdx.y * TILE + warp / 2 * 16) * n + blockIdx.x * TILE + warp % 2 * 16;
  wmma::store_matrix_sync(corner, sum, n, wmma::mem_row_major);
}

__global__ void to_half(const float2* x, half2* y, int pairs) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < pairs) y[i] = __float22half2_rn(x[i]);
}

__global__ void bias_relu(const float2* x, const half2* bias, half2* y, int row_pairs, int pairs) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  const half2 value = __hadd2(__float22half2_rn(x[i]), bias[i % row_pairs]);
  y[i] = __hmul2(value, __hgt2(value, __float2half2_rn(0.0f)));
}

// One warp for each row of 32 classes.
__global__ void softmax(float* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float weight = __expf(x[i] - warp_max(x[i]));
  x[i] = weight / warp_sum(weight);
}
