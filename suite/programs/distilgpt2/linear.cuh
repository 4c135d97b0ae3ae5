// Linear layers with half-precision weights and inputs, and sums in single precision.
//
// Both kernels read each weight once, 128 bits to a lane, so DRAM bandwidth bounds them. They hand each result to
// a function object, finish(token, output, sum), which adds the bias, applies the activation and stores it.
#pragma once

#include <cuda_fp16.h>

#include "../common.cuh"

constexpr int LINEAR_WARPS = 4, LINEAR_THREADS = 32 * LINEAR_WARPS;
constexpr int PACK = 8;  // halves in a 128-bit load

struct alignas(16) Pack {
  half2 pairs[PACK / 2];
};

__device__ __forceinline__ Pack load_pack(const half* address) {
  const uint4 bits = *reinterpret_cast<const uint4*>(address);
  Pack pack;
  memcpy(&pack, &bits, sizeof(pack));
  return pack;
}

// Every lane receives the sum.
__device__ __forceinline__ float sum_over_warp(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(~0u, value, offset);
  return value;
}

constexpr int ROWS_PER_WARP = 4, VECTOR_BLOCK_ROWS = ROWS_PER_WARP * LINEAR_WARPS;

// For one token: a matrix times a vector. A warp takes several rows, which share its loads of the input.
template <int INPUTS, typename Finish>
__global__ void linear_vector(const half* weights, const half* input, int outputs, Finish finish) {
  const int lane = threadIdx.x % 32, first_row = blockIdx.x * VECTOR_BLOCK_ROWS + threadIdx.x / 32 * ROWS_PER_WARP;
  float sums[ROWS_PER_WARP] = {};
#pragma unroll 3
  for (int step = 0; step < INPUTS / (32 * PACK); ++step) {
    const int column = (step * 32 + lane) * PACK;
    const Pack x = load_pack(input + column);
#pragma unroll
    for (int row = 0; row < ROWS_PER_WARP; ++row) {
      const Pack w = load_pack(weights + min(first_row + row, outputs - 1) * INPUTS + column);
#pragma unroll
      for (int pair = 0; pair < PACK / 2; ++pair) {
        const float2 left = __half22float2(w.pairs[pair]), right = __half22float2(x.pairs[pair]);
        sums[row] = fmaf(left.x, right.x, fmaf(left.y, right.y, sums[row]));
      }
    }
  }
  float own_sum = 0;  // lane r finishes row r
#pragma unroll
  for (int row = 0; row < ROWS_PER_WARP; ++row) {
    const float sum = sum_over_warp(sums[row]);
    if (lane == row) own_sum = sum;
  }
  if (lane < ROWS_PER_WARP && first_row + lane < outputs) finish(0, first_row + lane, own_sum);
}

constexpr int TILE_ROWS = 16, TILE_TOKENS = 8;

// sums (16 x 8) += weights (16 x 8) times inputs (8 x 8), on a tensor core. Lane 4g + q gives pair q of weight rows
// g and g + 8 and of token g. It holds the sums of those two rows for tokens 2q and 2q + 1.
__device__ __forceinline__ void multiply_tiles(float (&sums)[4], half2 upper, half2 lower, half2 input) {
  const auto bits = [](half2 pair) { return *reinterpret_cast<const uint32_t*>(&pair); };
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(bits(upper)), "r"(bits(lower)), "r"(bits(input)));
}

// For several tokens: block (x, y) makes tile y of the outputs for tile x of the tokens, and its warps share out
// the columns. A dot product may take its columns in any order, so each lane feeds the tensor core with eight
// adjacent columns straight from one load, and nothing is staged in shared memory.
template <int INPUTS, typename Finish>
__global__ void linear_tensor(const half* weights, const half* input, int tokens, Finish finish) {
  constexpr int COLUMNS_PER_STEP = LINEAR_WARPS * 4 * PACK;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, group = lane / 4, quarter = lane % 4;
  const int first_token = blockIdx.x * TILE_TOKENS, row = blockIdx.y * TILE_ROWS + group;
  const half* token_input = input + min(first_token + group, tokens - 1) * INPUTS;
  float sums[4] = {};
#pragma unroll 6
  for (int step = 0; step < INPUTS / COLUMNS_PER_STEP; ++step) {
    const int column = step * COLUMNS_PER_STEP + (warp * 4 + quarter) * PACK;
    const Pack upper = load_pack(weights + row * INPUTS + column);
    const Pack lower = load_pack(weights + (row + 8) * INPUTS + column);
    const Pack x = load_pack(token_input + column);
#pragma unroll
    for (int pair = 0; pair < PACK / 2; ++pair)
      multiply_tiles(sums, upper.pairs[pair], lower.pairs[pair], x.pairs[pair]);
  }

  // Warp i totals every warp's sums[i].
  static_assert(LINEAR_WARPS == 4);
  __shared__ float partial[4][LINEAR_WARPS][32];
  for (int i = 0; i < 4; ++i) partial[i][warp][lane] = sums[i];
  __syncthreads();
  float total = 0;
  for (int other = 0; other < LINEAR_WARPS; ++other) total += partial[warp][other][lane];
  const int token = first_token + 2 * quarter + warp % 2;
  if (token < tokens) finish(token, row + warp / 2 * 8, total);
}

// With several tokens, `outputs` must be a multiple of TILE_ROWS.
template <int INPUTS, typename Finish>
void linear(const half* weights, const half* input, int tokens, int outputs, Finish finish) {
  if (tokens == 1) {
    linear_vector<INPUTS><<<ceil_div(outputs, VECTOR_BLOCK_ROWS), LINEAR_THREADS>>>(weights, input, outputs, finish);
  } else {
    const dim3 grid(ceil_div(tokens, TILE_TOKENS), outputs / TILE_ROWS);
    linear_tensor<INPUTS><<<grid, LINEAR_THREADS>>>(weights, input, tokens, finish);
  }
}
