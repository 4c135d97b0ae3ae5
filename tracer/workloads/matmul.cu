// The kernels of a small perceptron's training step.
constexpr int TILE = 16;

// C = alpha A B + beta C. Strides select a transpose: the same instructions, other coalescing.
__global__ void gemm(const float* a, int a_row, int a_column, const float* b, int b_row,
                     int b_column, float* c, int n, int depth, float alpha, float beta) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
#pragma unroll 1
  for (int start = 0; start < depth; start += TILE) {
    left[y][x] = a[row * a_row + (start + x) * a_column];
    right[y][x] = b[(start + y) * b_row + column * b_column];
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = alpha * sum + beta * c[row * n + column];
}

__global__ void activate(float* x, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] = tanhf(x[i]);
}

__global__ void activate_backward(const float* y, float* gradient, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) gradient[i] *= 1.0f - y[i] * y[i];
}

__global__ void subtract(const float* x, const float* y, float* difference, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) difference[i] = x[i] - y[i];
}
