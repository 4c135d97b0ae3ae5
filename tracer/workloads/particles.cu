// Tracer particles in a cellular flow, kept as 128-byte records: a pass uses one sector of each.

struct __align__(16) Particle {
  float4 place;  // x, y, age, mass
  float history[28];
};

// Midpoint steps through the stream function (x^2 - 1)(y^2 - 1).
__global__ void advect(Particle* particles, int count, float dt, int steps) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float4 p = particles[i].place;
  for (int step = 0; step < steps; ++step) {
    const float x = p.x + dt * p.y * (p.x * p.x - 1), y = p.y - dt * p.x * (p.y * p.y - 1);
    p.x += 2 * dt * y * (x * x - 1);
    p.y -= 2 * dt * x * (y * y - 1);
    p.z += dt;
  }
  particles[i].place = p;
}

// Each particle's contribution to a smooth field at a few probes, summed over the probes.
__global__ void exposure(const Particle* __restrict__ particles, float* dose, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 p = particles[i].place;
  float sum = 0;
  for (int probe = 0; probe < 16; ++probe) {
    const float dx = p.x - (probe - 7.5f) / 8, dy = p.y - (probe * 5 % 16 - 7.5f) / 8;
    sum += p.w * rsqrtf(dx * dx + dy * dy + 0.01f);
  }
  dose[i] = sum;
}

__global__ void count_exposed(const float* dose, int* total, int count, float limit) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int exposed = __syncthreads_count(i < count && dose[i] > limit);
  if (threadIdx.x == 0) atomicAdd(total, exposed);
}
