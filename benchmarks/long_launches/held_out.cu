// Six long launches of different shapes, on which miniatures are scored and were not tuned.
// The first two have 50 million warp instructions, and the others 4 million. held_out.py launches them.
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdint>

constexpr int kThreads = 256;

__device__ uint32_t scramble(uint32_t bits) {
  bits = (bits ^ bits >> 16) * 0x7feb352d;
  bits = (bits ^ bits >> 15) * 0x846ca68b;
  return bits ^ bits >> 16;
}

__device__ float centred(uint32_t bits) { return __uint_as_float(bits >> 9 | 0x3f800000) - 1.5f; }

// Many waves of short blocks. Highlights get more octaves of grain than shadows.
extern "C" __global__ void film_grain(const float* image, float* grainy) {
  const int pixel = blockIdx.x * kThreads + threadIdx.x;
  float value = image[pixel], strength = 0.1f;
  uint32_t bits = pixel;
  const int octaves = value > 0.7f ? 32 : 20;
#pragma unroll 4
  for (int octave = 0; octave < octaves; ++octave) {
    bits = scramble(bits + octave);
    const float noise = centred(bits), curve = value * (1 - value);
    value += strength * noise * curve * (1 + noise * (0.5f + 0.25f * noise));
    strength *= 0.8f;
  }
  grainy[pixel] = value;
}

// One wave of long loops: particles in a driven double well, whose positions are saved now and then.
extern "C" __global__ void langevin(const float* drive, int frames, float* positions) {
  constexpr int kStepsPerFrame = 64;
  __shared__ float forces[kStepsPerFrame];
  const int particle = blockIdx.x * kThreads + threadIdx.x;
  uint32_t bits = particle;
  float x = 1, v = 0;
  for (int frame = 0; frame < frames; ++frame) {
    if (threadIdx.x < kStepsPerFrame) forces[threadIdx.x] = drive[frame * kStepsPerFrame + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int step = 0; step < kStepsPerFrame; ++step) {
      bits = scramble(bits + step);
      v += 0.01f * (x - x * x * x - 0.3f * v + forces[step]) + 0.1f * centred(bits);
      x += 0.01f * v;
    }
    __syncthreads();
    positions[frame * gridDim.x * kThreads + particle] = x;
  }
}

// Tensor cores: a dense layer with a GELU. A block makes 64 rows of 128 outputs.
constexpr int kFeatures = 256, kDepth = 32, kPitch = kDepth + 8;
extern "C" __global__ void dense_layer(const half* inputs, const half* weights, half* outputs) {
  using namespace nvcuda::wmma;
  __shared__ __align__(16) half tiles[(64 + 128) * kPitch];
  const int warp = threadIdx.x / 32, row = warp / 4 * 32, column = warp % 4 * 32;
  fragment<accumulator, 16, 16, 16, float> sums[2][2];
  for (int i = 0; i < 4; ++i) fill_fragment(sums[i / 2][i % 2], 0);
#pragma unroll 1
  for (int start = 0; start < kFeatures; start += kDepth) {
    for (int part = 0; part < 3; ++part) {
      const int line = part * 64 + threadIdx.x / 4, offset = threadIdx.x % 4 * 8;
      const half* source = part == 0 ? inputs + (blockIdx.y * 64 + line) * kFeatures
                                     : weights + (blockIdx.x * 128 + line - 64) * kFeatures;
      *reinterpret_cast<uint4*>(tiles + line * kPitch + offset) =
          *reinterpret_cast<const uint4*>(source + start + offset);
    }
    __syncthreads();
    for (int k = 0; k < kDepth; k += 16) {
      fragment<matrix_a, 16, 16, 16, half, row_major> left[2];
      fragment<matrix_b, 16, 16, 16, half, col_major> right[2];
      for (int i = 0; i < 2; ++i) {
        load_matrix_sync(left[i], tiles + (row + 16 * i) * kPitch + k, kPitch);
        load_matrix_sync(right[i], tiles + (64 + column + 16 * i) * kPitch + k, kPitch);
      }
      for (int i = 0; i < 4; ++i) mma_sync(sums[i / 2][i % 2], left[i / 2], right[i % 2], sums[i / 2][i % 2]);
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i) {
    fragment<accumulator, 16, 16, 16, half> activated;
    for (int element = 0; element < activated.num_elements; ++element) {
      const float x = sums[i / 2][i % 2].x[element];
      activated.x[element] = 0.5f * x * (1 + erff(0.70710678f * x));
    }
    half* corner = outputs + (blockIdx.y * 64 + row + i / 2 * 16) * kFeatures + blockIdx.x * 128 + column + i % 2 * 16;
    store_matrix_sync(corner, activated, kFeatures, mem_row_major);
  }
}

// A gather: points along rays interpolate features from hashed grids of rising resolution.
constexpr int kLevels = 8, kLevelEntries = 1 << 17;
extern "C" __global__ void hash_grid(const float4* rays, const float* tables, float* features) {
  const int point = blockIdx.x * kThreads + threadIdx.x;
  const float4 ray = rays[point / 32];
  const float along = 0.001f * (point % 32);
  float sum = 0, cells = 16;
#pragma unroll 1
  for (int level = 0; level < kLevels; ++level, cells *= 1.4f) {
    const float x = (ray.x + along) * cells, y = (ray.y + along * ray.w) * cells, z = ray.z * cells;
    const uint32_t i = x, j = y, k = z;
    for (int corner = 0; corner < 8; ++corner) {
      const uint32_t di = corner & 1, dj = corner >> 1 & 1, dk = corner >> 2;
      const uint32_t entry = ((i + di) ^ (j + dj) * 2654435761u ^ (k + dk) * 805459861u) % kLevelEntries;
      const float weight = (di ? x - i : 1 - (x - i)) * (dj ? y - j : 1 - (y - j)) * (dk ? z - k : 1 - (z - k));
      sum += weight * tables[level * kLevelEntries + entry];
    }
  }
  features[point] = sum;
}

// Uneven blocks with divergent loops: the escape times of the burning ship fractal.
extern "C" __global__ void burning_ship(int side, int limit, int* escape_times) {
  const int column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  const float real = 3.4f * column / side - 2.2f, imaginary = 3.0f * row / side - 2.0f;
  float x = 0, y = 0;
  int time = 0;
  for (; time < limit && x * x + y * y < 4; ++time) {
    const float next = x * x - y * y + real;
    y = 2 * fabsf(x * y) + imaginary;
    x = next;
  }
  escape_times[row * side + column] = time;
}

// A stream beyond L2, with atomics: dithered rounding to 16 bits, which counts the outliers by size.
extern "C" __global__ void quantise(const float* values, int count, short* rounded, int* outliers) {
  for (int index = blockIdx.x * kThreads + threadIdx.x; index < count; index += gridDim.x * kThreads) {
    const float value = values[index], dither = centred(scramble(index)) + centred(scramble(~index));
    const float compressed = copysignf(log1pf(255 * fabsf(value)), value);
    rounded[index] = static_cast<short>(rintf(5000 * compressed + dither));
    if (fabsf(value) > 0.99f) atomicAdd(outliers + static_cast<int>((fabsf(value) - 0.99f) * 100000), 1);
  }
}
