// A star cluster under softened gravity: all pairs of forces, and the symplectic Euler method.
#include "common.cuh"

constexpr int kBlock = 256;
constexpr int kLanesPerStar = 8;  // they divide the other stars among them, which fills the GPU
constexpr float kSoftening = 0.01f;
constexpr float kTimeStep = 0.01f;

// A star is its position, with its mass in w.
__global__ void accelerate(const float4* stars, int count, float4* velocities) {
  __shared__ float4 tile[kBlock];
  const int star = (blockIdx.x * blockDim.x + threadIdx.x) / kLanesPerStar,
            part = threadIdx.x % kLanesPerStar;
  const float4 self = stars[star];
  float ax = 0, ay = 0, az = 0;
  for (int first = 0; first < count; first += kBlock) {
    tile[threadIdx.x] = stars[first + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int i = 0; i < kBlock / kLanesPerStar; ++i) {
      const float4 other = tile[i * kLanesPerStar + part];
      const float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
      const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + kSoftening);
      const float pull = other.w * inverse * inverse * inverse;
      ax += pull * dx;
      ay += pull * dy;
      az += pull * dz;
    }
    __syncthreads();
  }
  for (int offset = kLanesPerStar / 2; offset; offset /= 2) {
    ax += __shfl_down_sync(~0u, ax, offset);
    ay += __shfl_down_sync(~0u, ay, offset);
    az += __shfl_down_sync(~0u, az, offset);
  }
  if (part) return;
  const float4 old = velocities[star];
  velocities[star] = {old.x + kTimeStep * ax, old.y + kTimeStep * ay, old.z + kTimeStep * az, 0};
}

__global__ void drift(float4* stars, const float4* velocities) {
  const int star = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 old = stars[star], velocity = velocities[star];
  stars[star] = {old.x + kTimeStep * velocity.x, old.y + kTimeStep * velocity.y,
                 old.z + kTimeStep * velocity.z, old.w};
}

void step_on_host(std::vector<float4>& stars, std::vector<double3>& velocities) {
  for (size_t i = 0; i < stars.size(); ++i) {
    const float4 self = stars[i];
    double3& velocity = velocities[i];
    for (const float4& other : stars) {
      const double dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
      const double square = dx * dx + dy * dy + dz * dz + kSoftening;
      const double kick = kTimeStep * other.w / (square * std::sqrt(square));
      velocity = {velocity.x + kick * dx, velocity.y + kick * dy, velocity.z + kick * dz};
    }
  }
  for (size_t i = 0; i < stars.size(); ++i) {
    stars[i].x += kTimeStep * velocities[i].x;
    stars[i].y += kTimeStep * velocities[i].y;
    stars[i].z += kTimeStep * velocities[i].z;
  }
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int count = arguments.size("stars", 1792, kBlock);
  const int steps = arguments.size("steps", 3);
  arguments.finish();

  Random random(3);
  std::vector<float4> cluster(count);
  for (float4& star : cluster)
    star = {random.between(-1, 1), random.between(-1, 1), random.between(-1, 1),
            random.between(5, 15) / count};

  DeviceArray<float4> stars(cluster), velocities(count);
  std::vector<double3> wanted(count);
  for (int step = 0; step < steps; ++step) {
    accelerate<<<count * kLanesPerStar / kBlock, kBlock>>>(stars, count, velocities);
    drift<<<count / kBlock, kBlock>>>(stars, velocities);
    step_on_host(cluster, wanted);
  }

  const std::vector<float4> positions = stars.download(), found = velocities.download();
  const auto agree = [](const auto& a, const auto& b) {
    return is_close(a.x, b.x, 1e-5) && is_close(a.y, b.y, 1e-5) && is_close(a.z, b.z, 1e-5);
  };
  for (int i = 0; i < count; ++i)
    expect(agree(positions[i], cluster[i]) && agree(found[i], wanted[i]), "the stars move as on the host");
  std::printf("%d steps of %d stars\n", steps, count);
}
