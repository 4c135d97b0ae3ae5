// Blocked right-looking LU factorisation without pivoting.
constexpr int TILE = 8;

__global__ void factor_diagonal(float* a, int n, int offset) {
  __shared__ float tile[TILE][TILE];
  const int row = threadIdx.y, column = threadIdx.x;
  float* entry = a + (offset + row) * n + offset + column;
  tile[row][column] = *entry;
  __syncthreads();
  for (int k = 0; k < TILE - 1; ++k) {
    if (row > k && column == k) tile[row][k] /= tile[k][k];
    __syncthreads();
    if (row > k && column > k) tile[row][column] -= tile[row][k] * tile[k][column];
    __syncthreads();
  }
  *entry = tile[row][column];
}

// The first warp solves columns of the row panel, the second rows of the column panel.
__global__ void solve_panels(float* a, int n, int offset) {
  __shared__ float diagonal[TILE][TILE];
  diagonal[threadIdx.x / TILE][threadIdx.x % TILE] =
      a[(offset + threadIdx.x / TILE) * n + offset + threadIdx.x % TILE];
  __syncthreads();
  const int line = offset + TILE + blockIdx.x * 32 + threadIdx.x % 32;
  if (line >= n) return;
  float x[TILE];
  if (threadIdx.x < 32) {
    for (int i = 0; i < TILE; ++i) x[i] = a[(offset + i) * n + line];
    for (int i = 1; i < TILE; ++i) {
      for (int k = 0; k < i; ++k) x[i] -= diagonal[i][k] * x[k];
      a[(offset + i) * n + line] = x[i];
    }
  } else {
    for (int i = 0; i < TILE; ++i) x[i] = a[line * n + offset + i];
    for (int i = 0; i < TILE; ++i) {
      for (int k = 0; k < i; ++k) x[i] -= diagonal[k][i] * x[k];
      a[line * n + offset + i] = x[i] /= diagonal[i][i];
    }
  }
}

__global__ void update_trailing(float* a, int n, int offset) {
  __shared__ float left[TILE][TILE], above[TILE][TILE];
  const int row = offset + (blockIdx.y + 1) * TILE + threadIdx.y;
  const int column = offset + (blockIdx.x + 1) * TILE + threadIdx.x;
  left[threadIdx.y][threadIdx.x] = a[row * n + offset + threadIdx.x];
  above[threadIdx.y][threadIdx.x] = a[(offset + threadIdx.y) * n + column];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < TILE; ++k) sum += left[threadIdx.y][k] * above[k][threadIdx.x];
  a[row * n + column] -= sum;
}
