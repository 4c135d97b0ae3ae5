// Molecular dynamics of a hot grain of salt that thins out into vapour at the top. Ions are sorted into
// cells, cells give each ion a list of neighbours, and the lists serve for several steps.
#include "common.cuh"

constexpr int kBlock = 128;
constexpr int kBrick = 4;  // ions are numbered by bricks of the lattice, so that a warp's are near each other
constexpr int kCellCapacity = 32, kMostNeighbours = 64, kStepsPerList = 7;
constexpr float kSpacing = 1.15f, kCutoff = 2.1f, kListRadius = 2.4f, kTimeStep = 0.004f;

// An ion is its position, with its charge in w. This is the force on it from another, over their distance:
// Lennard-Jones and screened Coulomb terms, tapered to nothing at the cutoff.
__host__ __device__ inline float repulsion(float distance_squared, float charge_product) {
  const float inverse = rsqrtf(distance_squared), distance = distance_squared * inverse;
  const float inverse2 = inverse * inverse, inverse6 = inverse2 * inverse2 * inverse2;
  const float core = 24 * inverse6 * (2 * inverse6 - 1);
  const float coulomb = charge_product * expf(-distance) * (1 + inverse);
  return (core + coulomb) * inverse2 * fmaxf(0, 1 - distance_squared * (1 / (kCutoff * kCutoff)));
}

__host__ __device__ inline void add_force(float3& force, const float4 self, const float4 other) {
  const float dx = self.x - other.x, dy = self.y - other.y, dz = self.z - other.z;
  const float push = repulsion(dx * dx + dy * dy + dz * dz, self.w * other.w);
  force = {force.x + push * dx, force.y + push * dy, force.z + push * dz};
}

// A cube of cells, each as wide as the lists' radius. Its outermost cells stay empty.
struct Cells {
  int side;
  int* counts;
  float4* members;  // positions, with the bits of the ion's number in w

  __device__ int holding(const float4 ion) const {
    const auto along = [&](float x) {
      return min(max(static_cast<int>(x * (1 / kListRadius)) + 1, 1), side - 2);
    };
    return (along(ion.z) * side + along(ion.y)) * side + along(ion.x);
  }
};

__global__ void fill_cells(const float4* ions, int count, Cells cells) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 ion = ions[i];
  const int cell = cells.holding(ion), slot = atomicAdd(&cells.counts[cell], 1);
  if (slot < kCellCapacity)
    cells.members[cell * kCellCapacity + slot] = {ion.x, ion.y, ion.z, __int_as_float(i)};
}

// Ion i's neighbour n is at neighbours[n * count + i], so that a warp reads adjacent words.
__global__ void list_neighbours(const float4* ions, int count, Cells cells, int* neighbours, int* lengths) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 ion = ions[i];
  const int home = cells.holding(ion);
  int length = 0;
  for (int near = 0; near < 27; ++near) {
    const int cell = home + ((near / 9 - 1) * cells.side + near / 3 % 3 - 1) * cells.side + near % 3 - 1;
    const int members = min(cells.counts[cell], kCellCapacity);
    for (int slot = 0; slot < members; ++slot) {
      const float4 other = cells.members[cell * kCellCapacity + slot];
      const float dx = ion.x - other.x, dy = ion.y - other.y, dz = ion.z - other.z;
      const bool is_near = dx * dx + dy * dy + dz * dz < kListRadius * kListRadius;
      if (is_near && __float_as_int(other.w) != i && length < kMostNeighbours)
        neighbours[length++ * count + i] = __float_as_int(other.w);
    }
  }
  lengths[i] = length;
}

__global__ void sum_forces(const float4* ions, int count, const int* neighbours, const int* lengths,
                           float4* forces) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 ion = ions[i];
  float3 force = {};
  for (int n = 0; n < lengths[i]; ++n) add_force(force, ion, ions[neighbours[n * count + i]]);
  forces[i] = {force.x, force.y, force.z, 0};
}

__global__ void leapfrog(float4* ions, int count, float4* velocities, const float4* forces) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const auto advance = [](const float4 value, const float4 rate) -> float4 {
    return {value.x + kTimeStep * rate.x, value.y + kTimeStep * rate.y, value.z + kTimeStep * rate.z,
            value.w};
  };
  const float4 velocity = advance(velocities[i], forces[i]);
  velocities[i] = velocity;
  ions[i] = advance(ions[i], velocity);
}

// A cubic lattice of alternating charges. In its top quarter, more and more sites are empty.
std::vector<float4> make_grain(int side, Random& random) {
  const int bricks = side / kBrick, brick_sites = kBrick * kBrick * kBrick;
  const auto near_site = [&](int site) { return kSpacing * (site + 0.5f) + random.between(-0.05f, 0.05f); };
  std::vector<float4> grain;
  for (int i = 0; i < side * side * side; ++i) {
    const int brick = i / brick_sites, site = i % brick_sites;
    const int x = brick % bricks * kBrick + site % kBrick;
    const int y = brick / bricks % bricks * kBrick + site / kBrick % kBrick;
    const int z = brick / (bricks * bricks) * kBrick + site / (kBrick * kBrick);
    if (random.below(side) < 4 * (side - z))
      grain.push_back({near_site(x), near_site(y), near_site(z), (x + y + z) % 2 ? 2.0f : -2.0f});
  }
  return grain;
}

// Sums over all pairs, so a neighbour that is missing from a list shows.
void check_forces(const std::vector<float4>& ions, const std::vector<float4>& forces) {
  constexpr int kCheckedIons = 64;
  for (size_t i = 0; i < ions.size(); i += ceil_div(ions.size(), kCheckedIons)) {
    float3 wanted = {};
    for (size_t other = 0; other < ions.size(); ++other)
      if (other != i) add_force(wanted, ions[i], ions[other]);
    expect(is_close(forces[i].x, wanted.x, 1e-3) && is_close(forces[i].y, wanted.y, 1e-3) &&
               is_close(forces[i].z, wanted.z, 1e-3),
           "the forces equal the sums over all pairs");
  }
}

void check_motion(const std::vector<float4>& before, const std::vector<float4>& after,
                  const std::vector<float4>& velocities) {
  for (size_t i = 0; i < before.size(); ++i)
    for (float float4::* axis : {&float4::x, &float4::y, &float4::z})
      expect(is_close(after[i].*axis - before[i].*axis, kTimeStep * velocities[i].*axis, 1e-5),
             "the ions move at their velocities");
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int side = arguments.size("side", 32, kBrick);
  const int steps = arguments.size("steps", 2 * kStepsPerList);
  arguments.finish();

  Random random(10);
  const std::vector<float4> grain = make_grain(side, random);
  std::vector<float4> heat(grain.size());
  for (float4& velocity : heat)
    velocity = {random.between(-2, 2), random.between(-2, 2), random.between(-2, 2), 0};

  const int count = grain.size(), blocks = ceil_div(count, kBlock);
  const int cell_side = static_cast<int>(side * kSpacing / kListRadius) + 3;
  DeviceArray<int> cell_counts(cell_side * cell_side * cell_side), neighbours(kMostNeighbours * count),
      lengths(count);
  DeviceArray<float4> ions(grain), velocities(heat), forces(count),
      members(cell_counts.size() * kCellCapacity);
  const Cells cells{cell_side, cell_counts, members};
  std::vector<float4> before_last_step;
  for (int step = 0; step < steps; ++step) {
    if (step % kStepsPerList == 0) {
      cell_counts.zero();
      fill_cells<<<blocks, kBlock>>>(ions, count, cells);
      list_neighbours<<<blocks, kBlock>>>(ions, count, cells, neighbours, lengths);
    }
    sum_forces<<<blocks, kBlock>>>(ions, count, neighbours, lengths, forces);
    if (step == steps - 1) before_last_step = ions.download();
    leapfrog<<<blocks, kBlock>>>(ions, count, velocities, forces);
  }
  check_forces(before_last_step, forces.download());
  check_motion(before_last_step, ions.download(), velocities.download());
  std::printf("%d steps of %d ions\n", steps, count);
}
