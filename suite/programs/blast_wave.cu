// A disc of hot gas bursts in a periodic box: Euler's equations by finite volumes, with limited slopes, the
// HLL flux and one sweep along each axis for every time step. Cells are one unit wide.
#include <algorithm>

#include "common.cuh"

constexpr int kTileWidth = 32, kTileHeight = 4;
constexpr int kSpeedBlock = 256, kSpeedCellsPerThread = 4;
constexpr float kGamma = 1.4f, kCourant = 0.4f;

// The conserved quantities: density, momentum along x and y, and energy.
using Cell = float4;

// Velocities are along and across the sweep.
struct Gas {
  float density, along, across, pressure;
};

template <bool kAlongX>
__device__ Gas gas_in(const Cell cell) {
  const float volume = __frcp_rn(cell.x), vx = cell.y * volume, vy = cell.z * volume;
  return {cell.x, kAlongX ? vx : vy, kAlongX ? vy : vx,
          (kGamma - 1) * (cell.w - (cell.y * vx + cell.z * vy) / 2)};
}

__device__ float sound_speed(const Gas gas) { return sqrtf(__fdividef(kGamma * gas.pressure, gas.density)); }

// The gas at the face between `centre` and `ahead`, extrapolated with the gentler slope, or none at a peak.
__device__ Gas at_face(const Gas behind, const Gas centre, const Gas ahead) {
  const auto extend = [](float back, float middle, float front) {
    const float a = middle - back, b = front - middle;
    return middle + (fmaxf(0, fminf(a, b)) + fminf(0, fmaxf(a, b))) / 2;
  };
  return {extend(behind.density, centre.density, ahead.density),
          extend(behind.along, centre.along, ahead.along), extend(behind.across, centre.across, ahead.across),
          extend(behind.pressure, centre.pressure, ahead.pressure)};
}

// Flows of mass, momentum along and across the sweep, and energy.
__device__ float4 flux_between(const Gas left, const Gas right) {
  const float left_sound = sound_speed(left), right_sound = sound_speed(right);
  const float slowest = fminf(0, fminf(left.along - left_sound, right.along - right_sound));
  const float fastest = fmaxf(0, fmaxf(left.along + left_sound, right.along + right_sound));
  // One side's part: its flux as seen from the wave on that side, times a weight.
  const auto part = [](const Gas gas, float wave, float weight) -> float4 {
    const float mass = gas.density * (gas.along - wave),
                kinetic = (gas.along * gas.along + gas.across * gas.across) / 2;
    const float heat = gas.pressure * (1 / (kGamma - 1)) * (gas.along - wave);
    return {weight * mass, weight * (mass * gas.along + gas.pressure), weight * mass * gas.across,
            weight * (mass * kinetic + heat + gas.pressure * gas.along)};
  };
  const float left_weight = __fdividef(fastest, fastest - slowest);
  const float4 a = part(left, slowest, left_weight), b = part(right, fastest, 1 - left_weight);
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

template <bool kAlongX>
__global__ void sweep(const Cell* before, Cell* after, float time_step) {
  const int x = blockIdx.x * kTileWidth + threadIdx.x, y = blockIdx.y * kTileHeight + threadIdx.y;
  const int width = gridDim.x * kTileWidth, height = gridDim.y * kTileHeight;
  const auto wrap = [](int i, int size) { return i < 0 ? i + size : i >= size ? i - size : i; };
  Gas line[5];
#pragma unroll
  for (int i = 0; i < 5; ++i)
    line[i] = gas_in<kAlongX>(
        before[kAlongX ? y * width + wrap(x + i - 2, width) : wrap(y + i - 2, height) * width + x]);
  const float4 in = flux_between(at_face(line[0], line[1], line[2]), at_face(line[3], line[2], line[1]));
  const float4 out = flux_between(at_face(line[1], line[2], line[3]), at_face(line[4], line[3], line[2]));
  const float along = time_step * (in.y - out.y), across = time_step * (in.z - out.z);
  const Cell old = before[y * width + x];
  after[y * width + x] = {old.x + time_step * (in.x - out.x), old.y + (kAlongX ? along : across),
                          old.z + (kAlongX ? across : along), old.w + time_step * (in.w - out.w)};
}

__global__ void find_fastest_signal(const Cell* cells, float* fastest) {
  float speed = 0;
  for (int i = 0; i < kSpeedCellsPerThread; ++i) {
    const Gas gas = gas_in<true>(cells[(blockIdx.x * kSpeedCellsPerThread + i) * kSpeedBlock + threadIdx.x]);
    speed = fmaxf(speed, fmaxf(fabsf(gas.along), fabsf(gas.across)) + sound_speed(gas));
  }
  for (int offset = 16; offset; offset /= 2) speed = fmaxf(speed, __shfl_down_sync(~0u, speed, offset));
  // Positive floats are ordered as their bits are.
  if (threadIdx.x % 32 == 0) atomicMax(reinterpret_cast<int*>(fastest), __float_as_int(speed));
}

struct Totals {
  double mass = 0, energy = 0, rightward = 0, upward = 0;  // the momenta of the right and the upper half
};

Totals totals_of(const std::vector<Cell>& cells, int width, int height) {
  Totals totals;
  for (int i = 0; i < width * height; ++i) {
    totals.mass += cells[i].x;
    totals.energy += cells[i].w;
    if (i % width >= width / 2) totals.rightward += cells[i].y;
    if (i / width >= height / 2) totals.upward += cells[i].z;
  }
  return totals;
}

int main(int argc, char** argv) {
  constexpr float kHotPressure = 10, kColdPressure = 1;
  Arguments arguments(argc, argv);
  const int width = arguments.size("width", 704, kTileWidth);
  const int height = arguments.size("height", 512, kTileWidth);
  const int steps = arguments.size("steps", 3);
  arguments.finish();

  const int radius = std::min(width, height) / 4;
  std::vector<Cell> initial(width * height);
  for (int i = 0; i < width * height; ++i) {
    const float dx = i % width + 0.5f - width / 2, dy = i / width + 0.5f - height / 2;
    initial[i] = {1, 0, 0,
                  (dx * dx + dy * dy < radius * radius ? kHotPressure : kColdPressure) / (kGamma - 1)};
  }

  DeviceArray<Cell> cells(initial), between_sweeps(initial.size());
  DeviceArray<float> fastest(1);
  const dim3 grid(width / kTileWidth, height / kTileHeight), block(kTileWidth, kTileHeight);
  double time = 0;
  for (int step = 0; step < steps; ++step) {
    fastest.zero();
    find_fastest_signal<<<width * height / (kSpeedBlock * kSpeedCellsPerThread), kSpeedBlock>>>(cells,
                                                                                                fastest);
    const float time_step = kCourant / fastest.download()[0];
    sweep<true><<<grid, block>>>(cells, between_sweeps, time_step);
    sweep<false><<<grid, block>>>(between_sweeps, cells, time_step);
    time += time_step;
  }

  // While the waves are near the disc's rim, each half of the box is pushed by the excess pressure on a
  // diameter.
  const Totals start = totals_of(initial, width, height), end = totals_of(cells.download(), width, height);
  const double impulse = (kHotPressure - kColdPressure) * 2 * radius * time;
  expect(is_close(end.mass, start.mass, 1e-6) && is_close(end.energy, start.energy, 1e-6),
         "mass and energy are conserved");
  expect(impulse > 1 && is_close(end.rightward, impulse, 0.02) && is_close(end.upward, impulse, 0.02),
         "the gas gains the momentum that the pressure gives it");
  std::printf("%d steps on %d x %d cells, to time %.3f\n", steps, width, height, time);
}
