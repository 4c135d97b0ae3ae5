// A recommendation model's sparse part: bags of rows are gathered from a table, and the rows are trained.

constexpr int kWidth = 32, kBag = 8;

// One warp sums the rows of one bag.
__global__ void gather(const float* __restrict__ table, const int* __restrict__ rows, float* pooled) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, bag = thread / kWidth;
  float sum = 0;
#pragma unroll
  for (int item = 0; item < kBag; ++item) sum += table[rows[bag * kBag + item] * kWidth + thread % kWidth];
  pooled[thread] = sum;
}

__global__ void gradient(const float4* pooled, float4* slope) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 value = pooled[thread];
  slope[thread] = make_float4(value.x - 1, value.y - 1, value.z - 1, value.w - 1);
}

// Only the first two rows of a bag are trained. Bags that share a row race for it, as in Hogwild.
__global__ void update(float* table, const int* __restrict__ rows, const float* __restrict__ slope) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, bag = thread / kWidth;
#pragma unroll
  for (int item = 0; item < 2; ++item) table[rows[bag * kBag + item] * kWidth + thread % kWidth] -= 0.01f * slope[thread];
}
