// GPT-2's kernels other than its matrix products. The residual stream is in single precision, the rest in half.
#pragma once

#include "linear.cuh"

constexpr int WIDTH = 768, HEADS = 12, HEAD_WIDTH = WIDTH / HEADS, HIDDEN_WIDTH = 4 * WIDTH;

// Block t embeds token t, with a thread for each feature. `tokens` and `positions` start at the first new token.
__global__ void embed(const int* tokens, const half* embeddings, const half* positions, float* residual) {
  const int i = blockIdx.x * WIDTH + threadIdx.x;
  residual[i] = __half2float(embeddings[tokens[blockIdx.x] * WIDTH + threadIdx.x]) + __half2float(positions[i]);
}

// For a block of WIDTH threads, all of which receive the mean.
__device__ __forceinline__ float mean_over_features(float value, float (&warp_sums)[WIDTH / 32]) {
  const int lane = threadIdx.x % 32;
  value = sum_over_warp(value);
  if (lane == 0) warp_sums[threadIdx.x / 32] = value;
  __syncthreads();
  return sum_over_warp(lane < WIDTH / 32 ? warp_sums[lane] : 0) * (1.0f / WIDTH);
}

// Block t normalises token t, with a thread for each feature.
__global__ void layer_norm(const float* residual, const half* gain, const half* bias, half* normed) {
  __shared__ float sums[WIDTH / 32], squares[WIDTH / 32];
  const int i = blockIdx.x * WIDTH + threadIdx.x;
  const float centred = residual[i] - mean_over_features(residual[i], sums);
  const float scale = rsqrtf(mean_over_features(centred * centred, squares) + 1e-5f);
  normed[i] = centred * scale * __half2float(gain[threadIdx.x]) + __half2float(bias[threadIdx.x]);
}

// Block t is new token t, and each of its warps is a head, with two features to a lane. The softmax is computed
// on the way: when a larger score appears, what has been summed so far is scaled down to match.
__global__ void attend(const half2* queries, const half2* keys, const half2* values, int first_position,
                       half2* attended) {
  static_assert(HEAD_WIDTH == 64);
  constexpr int PAIRS = WIDTH / 2;
  constexpr float SCALE = 0.125f;  // 1 / sqrt(HEAD_WIDTH)
  const float2 query = __half22float2(queries[blockIdx.x * PAIRS + threadIdx.x]);
  float largest = -INFINITY, total = 0;
  float2 mixed = {0, 0};
  for (int position = 0; position <= first_position + blockIdx.x; ++position) {
    const float2 key = __half22float2(keys[position * PAIRS + threadIdx.x]);
    const float2 value = __half22float2(values[position * PAIRS + threadIdx.x]);
    const float score = sum_over_warp(query.x * key.x + query.y * key.y) * SCALE;
    const float new_largest = fmaxf(largest, score);
    const float fade = __expf(largest - new_largest), weight = __expf(score - new_largest);
    total = total * fade + weight;
    mixed = {mixed.x * fade + weight * value.x, mixed.y * fade + weight * value.y};
    largest = new_largest;
  }
  attended[blockIdx.x * PAIRS + threadIdx.x] = __floats2half2_rn(mixed.x / total, mixed.y / total);
}

constexpr int CHOICE_THREADS = 1024;

// One block finds the token with the largest logit.
__global__ void choose_token(const float* logits, int vocabulary, int* chosen) {
  __shared__ float best_logits[CHOICE_THREADS];
  __shared__ int best_tokens[CHOICE_THREADS];
  float best_logit = -INFINITY;
  int best_token = 0;
  for (int token = threadIdx.x; token < vocabulary; token += CHOICE_THREADS)
    if (logits[token] > best_logit) best_logit = logits[token], best_token = token;
  for (int survivors = CHOICE_THREADS / 2; survivors > 0; survivors /= 2) {
    if (threadIdx.x >= survivors && threadIdx.x < 2 * survivors)
      best_logits[threadIdx.x] = best_logit, best_tokens[threadIdx.x] = best_token;
    __syncthreads();
    const int rival = threadIdx.x + survivors;
    if (threadIdx.x < survivors && best_logits[rival] > best_logit)
      best_logit = best_logits[rival], best_token = best_tokens[rival];
  }
  if (threadIdx.x == 0) *chosen = best_token;
}

// The four ways in which a linear layer finishes.

// The outputs are the query, the key and the value. `keys` and `values` start at the first new token's place.
struct ExtendCache {
  const half* bias;
  half *queries, *keys, *values;
  __device__ void operator()(int token, int output, float sum) const {
    half* const target = output < WIDTH ? queries : output < 2 * WIDTH ? keys : values;
    target[token * WIDTH + output % WIDTH] = sum + __half2float(bias[output]);
  }
};

struct AddToResidual {
  const half* bias;
  float* residual;
  __device__ void operator()(int token, int output, float sum) const {
    residual[token * WIDTH + output] += sum + __half2float(bias[output]);
  }
};

// GPT-2 uses GELU's approximation by tanh.
struct ApplyGelu {
  const half* bias;
  half* hidden;
  __device__ void operator()(int token, int output, float sum) const {
    constexpr float SQRT_2_OVER_PI = 0.7978845608f;
    const float x = sum + __half2float(bias[output]);
    hidden[token * HIDDEN_WIDTH + output] = 0.5f * x * (1 + tanhf(SQRT_2_OVER_PI * (x + 0.044715f * x * x * x)));
  }
};

struct StoreLogit {
  float* logits;
  __device__ void operator()(int, int output, float sum) const { logits[output] = sum; }
};
