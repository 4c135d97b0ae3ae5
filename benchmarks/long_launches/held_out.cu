// Five long launches of different shapes, on which miniatures are scored and were not tuned.
// The first two have 50 million warp instructions, and the others 4 million. held_out.py launches them.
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
