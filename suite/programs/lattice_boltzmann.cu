// Flow past a cylinder in a periodic channel, by the D2Q9 lattice Boltzmann method with BGK collisions.
#include "common.cuh"

constexpr int kDirections = 9;
constexpr int kBlock = 128;
constexpr float kRelaxation = 1.6f;

// Direction d moves by (d % 3 - 1, d / 3 - 1), so direction 8 - d is its opposite.
__host__ __device__ constexpr int step_x(int d) { return d % 3 - 1; }
__host__ __device__ constexpr int step_y(int d) { return d / 3 - 1; }

template <typename Real>
__host__ __device__ Real equilibrium(int d, Real density, Real ux, Real uy) {
  const Real weight = Real(step_x(d) ? 1 : 4) * Real(step_y(d) ? 1 : 4) / 36;
  const Real along = 3 * (step_x(d) * ux + step_y(d) * uy);
  return weight * density * (1 + along + along * along / 2 - Real(1.5) * (ux * ux + uy * uy));
}

// Each direction has a plane of its own. A cell pulls what flows into it, and a solid cell sends it back.
__global__ void stream_and_collide(const float* before, float* after, const uint8_t* solid, int width,
                                   int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  const int plane = width * height, cell = y * width + x;
  const int columns[3] = {x + 1 == width ? 0 : x + 1, x, x == 0 ? width - 1 : x - 1};
  const int rows[3] = {y + 1 == height ? 0 : y + 1, y, y == 0 ? height - 1 : y - 1};
  float arrived[kDirections], density = 0, ux = 0, uy = 0;
#pragma unroll
  for (int d = 0; d < kDirections; ++d) {
    arrived[d] = before[d * plane + rows[d / 3] * width + columns[d % 3]];
    density += arrived[d];
    ux += step_x(d) * arrived[d];
    uy += step_y(d) * arrived[d];
  }
  ux /= density;
  uy /= density;
  const bool is_solid = solid[cell];
#pragma unroll
  for (int d = 0; d < kDirections; ++d) {
    const float relaxed = arrived[d] + kRelaxation * (equilibrium(d, density, ux, uy) - arrived[d]);
    after[d * plane + cell] = is_solid ? arrived[8 - d] : relaxed;
  }
}

std::vector<double> step_on_host(const std::vector<double>& before, const std::vector<uint8_t>& solid,
                                 int width, int height) {
  const int plane = width * height;
  std::vector<double> after(before.size());
  for (int cell = 0; cell < plane; ++cell) {
    double arrived[kDirections], density = 0, momentum_x = 0, momentum_y = 0;
    for (int d = 0; d < kDirections; ++d) {
      const int x = (cell % width - step_x(d) + width) % width;
      const int y = (cell / width - step_y(d) + height) % height;
      arrived[d] = before[d * plane + y * width + x];
      density += arrived[d];
      momentum_x += step_x(d) * arrived[d];
      momentum_y += step_y(d) * arrived[d];
    }
    for (int d = 0; d < kDirections; ++d) {
      const double settled = equilibrium(d, density, momentum_x / density, momentum_y / density);
      after[d * plane + cell] =
          solid[cell] ? arrived[8 - d] : (1 - kRelaxation) * arrived[d] + kRelaxation * settled;
    }
  }
  return after;
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int width = arguments.size("width", 512, kBlock);
  const int height = arguments.size("height", 384);
  const int steps = arguments.size("steps", 4);
  arguments.finish();

  const int plane = width * height, radius = height / 6;
  Random random(1);
  std::vector<uint8_t> solid(plane);
  std::vector<float> initial(kDirections * plane);
  for (int cell = 0; cell < plane; ++cell) {
    const int dx = cell % width - width / 4, dy = cell / width - height / 2;
    solid[cell] = dx * dx + dy * dy <= radius * radius;
    const float swirl = random.between(-0.01f, 0.01f);
    for (int d = 0; d < kDirections; ++d) initial[d * plane + cell] = equilibrium(d, 1.0f, 0.1f, swirl);
  }

  DeviceArray<float> current(initial), next(initial.size());
  DeviceArray<uint8_t> obstacle(solid);
  std::vector<double> wanted(initial.begin(), initial.end());
  for (int step = 0; step < steps; ++step) {
    stream_and_collide<<<dim3(width / kBlock, height), kBlock>>>(current, next, obstacle, width, height);
    current.swap(next);
    wanted = step_on_host(wanted, solid, width, height);
  }
  expect(all_close(current.download(), wanted, 1e-5), "the populations equal the host's");
  std::printf("%d steps on %d x %d cells\n", steps, width, height);
}
