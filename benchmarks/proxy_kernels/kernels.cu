// The kernels that the proxy benchmark shortens. Each is limited by another part of the GPU.
#include <mma.h>

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void nbody(const float4* bodies, float4* forces, int count) {
  __shared__ float4 tile[128];
  const float4 own = bodies[thread_number() % count];
  float3 force = {0, 0, 0};
  for (int start = 0; start < count; start += 128) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
#pragma unroll 2
    for (int j = 0; j < 128; ++j) {
      const float4 other = tile[j];
      const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
      const float pull = other.w * inverse * inverse * inverse;
      force.x += x * pull, force.y += y * pull, force.z += z * pull;
    }
    __syncthreads();
  }
  forces[thread_number()] = {force.x, force.y, force.z, 0};
}

__global__ void triad(const float* a, const float* b, float* c, float scale, int count) {
  for (int i = thread_number(); i < count; i += gridDim.x * blockDim.x) c[i] = a[i] + scale * b[i];
}

__global__ void mandelbrot(int* escapes, int limit) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  const int width = gridDim.x * blockDim.x, height = gridDim.y * blockDim.y;
  const float real = -1.6f + 2.1f * column / width, imaginary = -1.0f + 2.0f * row / height;
  float x = 0, y = 0;
  int steps = 0;
  for (; steps < limit && x * x + y * y < 4; ++steps) {
    const float next = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next;
  }
  escapes[row * width + column] = steps;
}

__global__ void tiled_gemm(const float* a, const float* b, float* c, int width, int depth) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int start = 0; start < depth; start += 16) {
    left[y][x] = a[row * depth + start + x];
    right[y][x] = b[(start + y) * width + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * width + column] = sum;
}

__global__ void gather(const int* indices, const float* table, float* sums, int count) {
  float sum = 0;
  for (int i = thread_number(); i < count; i += gridDim.x * blockDim.x) sum += table[indices[i]];
  sums[thread_number()] = sum;
}

// A warp for each row of a CSR matrix.
__global__ void spmv(const int* starts, const int* columns, const float* values, const float* x, float* y,
                     int rows) {
  const int lane = threadIdx.x % 32;
  for (int row = thread_number() / 32; row < rows; row += gridDim.x * blockDim.x / 32) {
    float sum = 0;
#pragma unroll 1
    for (int i = starts[row] + lane; i < starts[row + 1]; i += 32) sum += values[i] * x[columns[i]];
    for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (lane == 0) y[row] = sum;
  }
}

__global__ void tensor_gemm(const half* a, const half* b, float* c, int width, int depth) {
  using namespace nvcuda::wmma;
  const int row = (blockIdx.y * blockDim.y + threadIdx.y) * 16, column = blockIdx.x * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
#pragma unroll 1
  for (int start = 0; start < depth; start += 16) {
    load_matrix_sync(left, a + row * depth + start, depth);
    load_matrix_sync(right, b + column * depth + start, depth);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + row * width + column, sum, width, mem_row_major);
}

__global__ void monte_carlo(float* payoffs, float drift, float volatility, int steps) {
  unsigned state = thread_number() * 2654435761u + 1;
  float price = 100, average = 0;
  for (int step = 0; step < steps; ++step) {
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    const float radius = __fsqrt_rz(-2 * __logf((state >> 16 | 1) / 65536.0f));
    price *= __expf(drift + volatility * radius * __cosf((state & 65535) * 9.587e-5f));
    average += price;
  }
  payoffs[thread_number()] = fmaxf(average / steps - 100, 0);
}

__global__ void chebyshev(const double* coefficients, double* values, int degree) {
  const double x = 2.0 * thread_number() / (gridDim.x * blockDim.x) - 1;
  double last = 0, before = 0;
  for (int k = degree; k > 0; --k) {
    const double next = coefficients[k] + 2 * x * last - before;
    before = last, last = next;
  }
  values[thread_number()] = coefficients[0] + x * last - before;
}

// Each thread walks down a column of a grid, with a five-point stencil.
__global__ void jacobi(const float* in, float* out, int width, int height) {
  const int column = thread_number() + 32;
  for (int row = 1; row < height - 1; ++row) {
    const int i = row * width + column;
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
  }
}

__global__ void histogram(const unsigned* words, unsigned* counts, int count) {
  __shared__ unsigned bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_number(); i < count; i += gridDim.x * blockDim.x) {
    const unsigned word = words[i];
    for (int shift = 0; shift < 32; shift += 8) atomicAdd(&bins[word >> shift & 255], 1);
  }
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

__global__ void collatz(int* longest, int numbers) {
  int most = 0;
  for (int k = 0; k < numbers; ++k) {
    unsigned n = thread_number() * numbers + k + 1;
    int steps = 0;
    for (; n != 1 && steps < 300; ++steps) n = n & 1 ? 3 * n + 1 : n / 2;
    most = max(most, steps);
  }
  longest[thread_number()] = most;
}

// The cheapest path down a grid, a row at a time, within each block's strip.
__global__ void pathfinder(const int* costs, int* totals, int width, int height) {
  __shared__ int best[258];
  const int x = threadIdx.x + 1;
  best[x] = 0;
  if (threadIdx.x < 2) best[threadIdx.x * 257] = 1 << 30;
  __syncthreads();
  for (int row = 0; row < height; ++row) {
    const int total = costs[row * width + thread_number()] + min(best[x], min(best[x - 1], best[x + 1]));
    __syncthreads();
    best[x] = total;
    __syncthreads();
  }
  totals[thread_number()] = best[x];
}

__global__ void nearest_centre(const float* points, const float* centres, int* nearest, int centre_count,
                               int features) {
  const int point = thread_number(), count = gridDim.x * blockDim.x;
  float least = 3e38f;
  int chosen = 0;
  for (int centre = 0; centre < centre_count; ++centre) {
    float distance = 0;
    for (int f = 0; f < features; ++f) {
      const float gap = points[f * count + point] - centres[centre * features + f];
      distance += gap * gap;
    }
    if (distance < least) least = distance, chosen = centre;
  }
  nearest[point] = chosen;
}
