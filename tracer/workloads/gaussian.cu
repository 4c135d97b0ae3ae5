// Gaussian elimination with partial pivoting on an augmented n x (n + 1) matrix.

// One warp finds the row with the largest entry in column k.
__global__ void find_pivot(const float* a, int n, int k, int* pivot) {
  float best = -1.0f;
  int where = k;
  for (int row = k + threadIdx.x; row < n; row += 32) {
    const float size = fabsf(a[row * (n + 1) + k]);
    if (size > best) best = size, where = row;
  }
  for (int offset = 16; offset > 0; offset /= 2) {
    const float other = __shfl_down_sync(~0u, best, offset);
    const int other_row = __shfl_down_sync(~0u, where, offset);
    if (other > best) best = other, where = other_row;
  }
  if (threadIdx.x == 0) *pivot = where;
}

__global__ void swap_rows(float* a, int n, int k, int other) {
  const int column = k + blockIdx.x * blockDim.x + threadIdx.x;
  if (column > n) return;
  const float held = a[k * (n + 1) + column];
  a[k * (n + 1) + column] = a[other * (n + 1) + column];
  a[other * (n + 1) + column] = held;
}

__global__ void multipliers(const float* a, float* factor, int n, int k) {
  const int row = k + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) factor[row] = a[row * (n + 1) + k] / a[k * (n + 1) + k];
}

__global__ void eliminate(float* a, const float* factor, int n, int k) {
  const int column = k + blockIdx.x * blockDim.x + threadIdx.x;
  const int row = k + 1 + blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && column <= n) a[row * (n + 1) + column] -= factor[row] * a[k * (n + 1) + column];
}

__global__ void substitute(float* a, float* x, int n, int k) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row > k) return;
  const float value = a[k * (n + 1) + n] / a[k * (n + 1) + k];
  if (row == k) x[k] = value;
  else a[row * (n + 1) + n] -= a[row * (n + 1) + k] * value;
}
