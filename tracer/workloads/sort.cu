// Bitonic sort of keys with their values, one comparison stage a launch.

__global__ void pad(unsigned* keys, int* values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = i;
  if (i >= count) keys[i] = ~0u;
}

// The distance decides the coalescing, and the data how many lanes swap.
__global__ void compare_exchange(unsigned* keys, int* values, int run, int distance) {
  const int pair = blockIdx.x * blockDim.x + threadIdx.x;
  const int low = 2 * pair - (pair & (distance - 1)), high = low + distance;
  const unsigned a = keys[low], b = keys[high];
  if ((a > b) == ((low & run) == 0)) {
    keys[low] = b;
    keys[high] = a;
    const int held = values[low];
    values[low] = values[high];
    values[high] = held;
  }
}

__global__ void gather(const float4* __restrict__ rows, const int* __restrict__ order,
                       float4* sorted, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sorted[i] = rows[order[i]];
}
