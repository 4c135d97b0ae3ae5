// Kernels whose threads diverge, meet and share memory.
#include <cstdint>

extern "C" __global__ void lanes(const int* x, int* out) {
  const int i = threadIdx.x, a = x[i], n = blockDim.x;
  int k = 0;
  const auto put = [&](int value) { out[k++ * n + i] = value; };
  put(__shfl_sync(~0u, a, 5)), put(__shfl_sync(~0u, a, 3, 8)), put(__shfl_up_sync(~0u, a, 3, 16));
  put(__shfl_down_sync(~0u, a, 2)), put(__shfl_xor_sync(~0u, a, 9)), put(__ballot_sync(~0u, a & 1));
  put(__any_sync(~0u, a == 7)), put(__all_sync(~0u, a != 7)), put(__match_any_sync(~0u, a % 4));
  put(__syncthreads_count(a & 1)), put(__syncthreads_or(a == 7)), put(__syncthreads_and(a != 7));
  const unsigned odd = __ballot_sync(~0u, a & 1);
  put(a & 1 ? __shfl_sync(odd, a, __ffs(odd) - 1) : -1);
#if __CUDA_ARCH__ >= 800
  put(__reduce_add_sync(~0u, a)), put(__reduce_max_sync(~0u, a));
#endif
}

struct Totals {
  int sum, low, high;
  unsigned bits, wrapped, locked;
  unsigned long long wide;
  double real;
  float shared_real;
  int shared_high;
};

extern "C" __global__ void atomics(const int* x, Totals* totals, int* tickets) {
  __shared__ float real;
  __shared__ int high;
  const int i = blockIdx.x * blockDim.x + threadIdx.x, a = x[i];
  if (threadIdx.x == 0) real = 0, high = 0;
  __syncthreads();
  atomicAdd(&totals->sum, a), atomicMin(&totals->low, a), atomicMax(&totals->high, a);
  atomicXor(&totals->bits, a), atomicAdd(&totals->wide, uint64_t(a) << 30), atomicAdd(&totals->real, a / 2.0);
  tickets[i] = atomicInc(&totals->wrapped, 9);
  for (unsigned seen = 0, old; (old = atomicCAS(&totals->locked, seen, seen + 2)) != seen;) seen = old;
  atomicAdd(&real, a), atomicMax(&high, a);
  __syncthreads();
  __threadfence();
  if (threadIdx.x == 0) atomicAdd(&totals->shared_real, real), atomicMax(&totals->shared_high, high);
}

extern "C" __global__ void spin_lock(int* lock, volatile int* counter) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  *counter = *counter + 1;
  __threadfence();
  atomicExch(lock, 0);
}

__device__ __noinline__ int collatz(int value) {
  int steps = 0;
  for (; value > 1; ++steps) value = value % 2 ? 3 * value + 1 : value / 2;
  return steps;
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__device__ __noinline__ int read_twice(const int* anywhere) { return anywhere[0] + anywhere[1]; }

__constant__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ int squares[4] = {0, 1, 4, 9};

extern "C" __global__ void branches(const int* x, int* out) {
  __shared__ int shared[65];
  const int i = threadIdx.x, a = x[i], n = blockDim.x;
  int local[16];
  for (int j = 0; j < 16; ++j) local[j] = a * j;
  shared[i] = shared[64] = 3;
  __syncthreads();
  out[i] = collatz(a);
  out[n + i] = local[a % 16];
  out[2 * n + i] = read_twice(a % 3 == 0 ? local + 1 : a % 3 == 1 ? shared + i : x);
  out[3 * n + i] = primes[a % 8] + squares[a % 4];
  switch (a % 8) {
    case 0: out[4 * n + i] = collatz(a + 1); break;
    case 1: out[4 * n + i] = x[1]; break;
    case 2: atomicAdd(out + 4 * n + i, 5); break;
    case 3: out[4 * n + i] = x[2] / a; break;
    case 4: out[4 * n + i] = shared[a % 64]; break;
    case 5: out[4 * n + i] = local[a % 7]; break;
    case 6: return;
    default: out[4 * n + i] = -a;
  }
}

extern "C" __global__ void recursion(const int* x, int* out) { out[threadIdx.x] = fibonacci(x[threadIdx.x] % 8); }

extern "C" __global__ void narrow(const int8_t* bytes, const int16_t* words, int16_t* out, uint8_t* low) {
  out[threadIdx.x] = bytes[threadIdx.x] * words[threadIdx.x] / 3;
  low[threadIdx.x] = words[threadIdx.x];
}

extern "C" __global__ void coordinates(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] = block * 1000 + thread;
}

extern "C" __global__ void scale(const float* x, float* y, float factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = factor * x[i];
}

extern "C" __global__ void sample_texture(cudaTextureObject_t texture, float* out) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x);
}

extern "C" __global__ void wait_for_ever(volatile int* flag) {
  while (*flag == 0) {
  }
}

extern "C" __global__ void read_counter(unsigned* out, int wanted) {
  if (threadIdx.x < wanted) asm volatile("mov.u32 %0, %%pm0;" : "=r"(out[threadIdx.x]));
}

// The odd lanes reach each barrier long before the even ones, and the addresses take every form.
extern "C" __global__ void staggered(int* data, int* far, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    data[threadIdx.x] += 1;
    if (threadIdx.x % 2) {
      data[threadIdx.x * threadIdx.x] += round;
      asm volatile("barrier.sync 0;" ::: "memory");
    } else {
      (threadIdx.x % 4 ? far : data)[threadIdx.x * threadIdx.x * 16] += round;
      asm volatile("barrier.sync 0;" ::: "memory");
      data[1] = round;
    }
  }
}

extern "C" __global__ void shift(const float* x, float* y, int distance) {
  y[threadIdx.x] = x[int(threadIdx.x) + distance];
}
