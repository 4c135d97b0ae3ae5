// Spectral filtering in double precision with radix-2 Stockham passes.

__device__ __forceinline__ double2 times(double2 a, double2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

__global__ void window(const float* signal, double2* frame, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float taper = 0.5f - 0.5f * cospif(2.0f * i / n);
  frame[i] = {signal[i] * taper, 0.0};
}

__global__ void butterfly(const double2* __restrict__ in, double2* out,
                          const double2* __restrict__ roots, int half, int span, int root_stride) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, k = i & (span - 1);
  const double2 a = in[i], b = times(in[i + half], roots[k * root_stride]);
  out[2 * i - k] = {a.x + b.x, a.y + b.y};
  out[2 * i - k + span] = {a.x - b.x, a.y - b.y};
}

// Shrinks weak bins to zero, and conjugates so that a forward transform inverts.
__global__ void shrink(double2* spectrum, double floor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const double2 z = spectrum[i];
  const double power = z.x * z.x + z.y * z.y;
  const double gain = power > floor ? 1.0 - floor / power : 0.0;
  spectrum[i] = {gain * z.x, -gain * z.y};
}

__global__ void overlap_add(const double2* frame, float* signal, double scale) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  signal[i] += static_cast<float>(scale * frame[i].x);
}
