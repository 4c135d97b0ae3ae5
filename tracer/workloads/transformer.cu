// A decoder-only transformer with a key-value cache. Prefill and decode share every kernel.
#include "reduce.cuh"

constexpr int WIDTH = 32, HEAD = 16, CONTEXT = 128;

__global__ void embed(const int* tokens, const float* table, float* x, int first) {
  const int position = first + blockIdx.x, i = threadIdx.x;
  const float angle = position * exp2f(-0.5f * (i / 2));
  x[blockIdx.x * WIDTH + i] = table[tokens[position] * WIDTH + i] + (i % 2 ? __cosf(angle) : __sinf(angle));
}

__global__ void rms_norm(const float* x, float* y) {
  const float value = x[blockIdx.x * WIDTH + threadIdx.x];
  y[blockIdx.x * WIDTH + threadIdx.x] = value * rsqrtf(warp_sum(value * value) / WIDTH + 1e-5f);
}

// Four lanes share one output; blockIdx.y is the token.
template <bool ADD>
__global__ void linear(const float4* __restrict__ x, const float4* __restrict__ weights, float* y,
                       int inputs, int outputs) {
  const int output = (blockIdx.x * blockDim.x + threadIdx.x) / 4, quads = inputs / 4;
  float sum = 0;
#pragma unroll 2
  for (int i = threadIdx.x % 4; i < quads; i += 4) {
    const float4 a = x[blockIdx.y * quads + i], w = weights[output * quads + i];
    sum += a.x * w.x + a.y * w.y + a.z * w.z + a.w * w.w;
  }
  sum += __shfl_xor_sync(~0u, sum, 1);
  sum += __shfl_xor_sync(~0u, sum, 2);
  float* result = y + blockIdx.y * outputs + output;
  if (threadIdx.x % 4 == 0) *result = ADD ? *result + sum : sum;
}
template __global__ void linear<false>(const float4*, const float4*, float*, int, int);
template __global__ void linear<true>(const float4*, const float4*, float*, int, int);

// One warp for each head and token. The cache holds query, key and value for each position.
__global__ void attention(const float* __restrict__ cache, float* y, int first) {
  __shared__ float weight[CONTEXT];
  const int length = first + blockIdx.y + 1, lane = threadIdx.x;
  const float* head = cache + blockIdx.x * HEAD;
  const float4* query = reinterpret_cast<const float4*>(head + (length - 1) * 3 * WIDTH);
  float largest = -INFINITY, total = 0, sum = 0;
  for (int t = lane; t < length; t += 32) {
    const float4* key = reinterpret_cast<const float4*>(head + (t * 3 + 1) * WIDTH);
    float score = 0;
    for (int i = 0; i < HEAD / 4; ++i) {
      const float4 q = query[i], k = key[i];
      score += q.x * k.x + q.y * k.y + q.z * k.z + q.w * k.w;
    }
    largest = fmaxf(largest, weight[t] = 0.25f * score);
  }
  largest = warp_max(largest);
  for (int t = lane; t < length; t += 32) total += weight[t] = __expf(weight[t] - largest);
  total = warp_sum(total);
  __syncwarp();
  for (int t = lane / HEAD; t < length; t += 32 / HEAD)
    sum += weight[t] * head[(t * 3 + 2) * WIDTH + lane % HEAD];
  sum += __shfl_xor_sync(~0u, sum, HEAD);
  if (lane < HEAD) y[blockIdx.y * WIDTH + blockIdx.x * HEAD + lane] = sum / total;
}

__global__ void silu(float* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = x[i] / (1.0f + expf(-x[i]));
}

__global__ void pick_token(const float* logits, int* token, int vocabulary) {
  float best = -INFINITY;
  int where = 0;
  for (int i = threadIdx.x; i < vocabulary; i += 32)
    if (logits[i] > best) best = logits[i], where = i;
  const unsigned winners = __ballot_sync(~0u, best == warp_max(best));
  if (threadIdx.x == __ffs(winners) - 1) *token = where;
}
