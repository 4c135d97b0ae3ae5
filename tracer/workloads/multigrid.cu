// Multigrid for Poisson's equation on n x n points, the outermost of which stay zero.

__device__ __forceinline__ bool interior(int n, int& x, int& y) {
  x = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  y = 1 + blockIdx.y * blockDim.y + threadIdx.y;
  return x < n - 1 && y < n - 1;
}

__device__ __forceinline__ float neighbours(const float* u, int i, int n) {
  return u[i - 1] + u[i + 1] + u[i - n] + u[i + n];
}

__global__ void smooth(const float* u, const float* f, float* next, int n) {
  int x, y;
  if (!interior(n, x, y)) return;
  const int i = y * n + x;
  next[i] = 0.2f * (u[i] + neighbours(u, i, n) + f[i]);
}

__global__ void residual(const float* u, const float* f, float* r, int n) {
  int x, y;
  if (!interior(n, x, y)) return;
  const int i = y * n + x;
  r[i] = f[i] + neighbours(u, i, n) - 4.0f * u[i];
}

__global__ void coarsen(const float* fine, float* f, float* u, int n) {
  int x, y;
  if (!interior(n, x, y)) return;
  const int pitch = 2 * n - 1, i = 2 * y * pitch + 2 * x;
  const float corners =
      fine[i - pitch - 1] + fine[i - pitch + 1] + fine[i + pitch - 1] + fine[i + pitch + 1];
  f[y * n + x] = fine[i] + 0.5f * neighbours(fine, i, pitch) + 0.25f * corners;
  u[y * n + x] = 0;
}

__global__ void interpolate(const float* coarse, float* u, int n) {
  int x, y;
  if (!interior(n, x, y)) return;
  const int pitch = (n + 1) / 2;
  const float* top = coarse + y / 2 * pitch;
  const float* bottom = coarse + (y + 1) / 2 * pitch;
  u[y * n + x] += 0.25f * (top[x / 2] + top[(x + 1) / 2] + bottom[x / 2] + bottom[(x + 1) / 2]);
}
