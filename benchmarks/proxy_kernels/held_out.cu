// Looping kernels that no proxy was made of until the design was frozen.
__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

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
