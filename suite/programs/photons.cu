// Monte Carlo transport of light through slabs of tissue, each thicker than the last. A photon flies,
// scatters by the Henyey-Greenstein law and flies on, until it leaves the slab or is absorbed and tallied in
// a voxel.
#include <numeric>

#include "common.cuh"

constexpr int kBlock = 128;
constexpr int kVoxelsAcross = 64, kVoxelsDeep = 16;
constexpr float kBeamWidth = 8, kTallyWidth = 16;  // all lengths are in mean free paths
constexpr float kAlbedo = 0.9f, kAnisotropy = 0.75f;

enum Fate { kReflected, kTransmitted, kUnscattered, kFates };

struct Photon {
  float3 position, direction;
  bool has_scattered;
};

__device__ Photon enter(Random& random) {
  return {{kBeamWidth * (random.unit() - 0.5f), kBeamWidth * (random.unit() - 0.5f), 0}, {0, 0, 1}, false};
}

__device__ float3 scatter(const float3 old, Random& random) {
  constexpr float g = kAnisotropy;
  const float ratio = __fdividef(1 - g * g, 1 - g + 2 * g * random.unit());
  const float along = fminf(1, fmaxf(-1, (1 + g * g - ratio * ratio) * (0.5f / g)));
  const float across = sqrtf(1 - along * along), turn = random.between(-3.14159265f, 3.14159265f);
  const float u = across * __cosf(turn), v = across * __sinf(turn);
  // u and v are along two axes at right angles to the old direction, built so that no direction is special.
  const float sign = copysignf(1, old.z), a = __fdividef(-1, sign + old.z), b = old.x * old.y * a;
  return {along * old.x + u * (1 + sign * old.x * old.x * a) + v * b,
          along * old.y + u * sign * b + v * (sign + old.y * old.y * a),
          along * old.z - u * sign * old.x - v * old.y};
}

__device__ int voxel_at(const float3 position, float voxels_per_depth) {
  const auto across = [](float offset) {
    return min(max(static_cast<int>((offset / kTallyWidth + 0.5f) * kVoxelsAcross), 0), kVoxelsAcross - 1);
  };
  const int depth = min(static_cast<int>(position.z * voxels_per_depth), kVoxelsDeep - 1);
  return (depth * kVoxelsAcross + across(position.y)) * kVoxelsAcross + across(position.x);
}

// A lane starts its next photon as soon as one ends, so that it does not wait for its warp's longest path.
__global__ void transport(float thickness, int photons, uint32_t seed, int* absorbed, int* fates) {
  Random random(uint64_t{seed} << 32 | (blockIdx.x * blockDim.x + threadIdx.x));
  const float voxels_per_depth = kVoxelsDeep / thickness;
  int counts[kFates] = {};
  Photon photon = enter(random);
  while (photons) {
    const float flight = -__logf(1 - random.unit());
    float3& position = photon.position;
    position = {position.x + flight * photon.direction.x, position.y + flight * photon.direction.y,
                position.z + flight * photon.direction.z};
    const bool is_inside = position.z >= 0 && position.z <= thickness;
    if (is_inside && random.unit() < kAlbedo) {
      photon.direction = scatter(photon.direction, random);
      photon.has_scattered = true;
    } else {
      if (is_inside) atomicAdd(&absorbed[voxel_at(position, voxels_per_depth)], 1);
      counts[kReflected] += position.z < 0;
      counts[kTransmitted] += position.z > thickness;
      counts[kUnscattered] += position.z > thickness && !photon.has_scattered;
      photon = enter(random);
      --photons;
    }
  }
  for (int fate = 0; fate < kFates; ++fate) {
    for (int offset = 16; offset; offset /= 2) counts[fate] += __shfl_down_sync(~0u, counts[fate], offset);
    if (threadIdx.x % 32 == 0) atomicAdd(&fates[fate], counts[fate]);
  }
}

bool is_likely(int count, int trials, double chance) {
  return std::fabs(count - trials * chance) < 5 * std::sqrt(trials * chance * (1 - chance));
}

int main(int argc, char** argv) {
  // A standard test of such programs: van de Hulst's exact solution for this tissue at this thickness.
  constexpr float kKnownThickness = 2;
  constexpr double kKnownReflectance = 0.09739, kKnownTransmittance = 0.66096;
  Arguments arguments(argc, argv);
  const int blocks = arguments.size("blocks", 240);
  const int photons = arguments.size("photons", 6);  // for each thread
  const int slabs = arguments.size("slabs", 3);
  arguments.finish();

  const int total = blocks * kBlock * photons;
  DeviceArray<int> absorbed(kVoxelsDeep * kVoxelsAcross * kVoxelsAcross), fates(kFates);
  for (int slab = 0; slab < slabs; ++slab) {
    const float thickness = kKnownThickness + 1.25f * slab;
    absorbed.zero();
    fates.zero();
    transport<<<blocks, kBlock>>>(thickness, photons, slab + 1, absorbed, fates);

    const std::vector<int> voxels = absorbed.download(), counts = fates.download();
    const int escaped = counts[kReflected] + counts[kTransmitted];
    expect(std::accumulate(voxels.begin(), voxels.end(), escaped) == total, "every photon is accounted for");
    expect(is_likely(counts[kUnscattered], total, std::exp(-thickness)), "direct light decays exponentially");
    if (thickness == kKnownThickness)
      expect(is_likely(counts[kReflected], total, kKnownReflectance) &&
                 is_likely(counts[kTransmitted], total, kKnownTransmittance),
             "the first slab reflects and transmits as the exact solution does");
    std::printf("thickness %.2f: %d of %d photons reflected, %d transmitted\n", thickness, counts[kReflected],
                total, counts[kTransmitted]);
  }
}
