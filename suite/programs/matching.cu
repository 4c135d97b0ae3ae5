// Matches the feature descriptors of video frames to a map of landmarks: a brute-force search for the two
// nearest neighbours on tensor cores, then the ratio test, which drops ambiguous matches.
#include "vectors.cuh"

constexpr int kDimensions = 64;
constexpr int kBlock = 128;
constexpr int kBlockFeatures = kBlock / 32 * 16;
constexpr int kTileLandmarks = 64;
constexpr float kLargestRatio = 0.5f;  // of the squared distances to the nearest and the next landmark

using Descriptor = Vector<kDimensions>;

// Descriptors have unit length, so the nearest has the largest dot product.
struct Nearest {
  float best = -1, second = -1;
  int landmark = -1;

  __device__ void offer(float similarity, int candidate) {
    second = fmaxf(second, fminf(best, similarity));
    if (similarity > best) landmark = candidate;
    best = fmaxf(best, similarity);
  }

  __device__ void merge_four_lanes() {
    for (int offset = 1; offset < 4; offset *= 2) {
      const float other_second = __shfl_xor_sync(~0u, second, offset);
      offer(__shfl_xor_sync(~0u, best, offset), __shfl_xor_sync(~0u, landmark, offset));
      second = fmaxf(second, other_second);
    }
  }
};

__global__ void find_nearest(const Descriptor* features, const Descriptor* landmarks, int landmark_count,
                             Nearest* nearest) {
  __shared__ Descriptor tile[kTileLandmarks];
  const int group = threadIdx.x % 32 / 4, quarter = threadIdx.x % 4;
  const int feature = blockIdx.x * kBlockFeatures + threadIdx.x / 32 * 16 + group;
  const auto upper = features[feature].quarters[quarter], lower = features[feature + 8].quarters[quarter];
  Nearest to_upper, to_lower;
  for (int first = 0; first < landmark_count; first += kTileLandmarks) {
    for (int i = threadIdx.x / 4; i < kTileLandmarks; i += kBlock / 4)
      tile[i].quarters[quarter] = landmarks[first + i].quarters[quarter];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTileLandmarks; i += 8) {
      const float4 products = dot_products(upper, lower, tile[i + group].quarters[quarter]);
      const int landmark = first + i + 2 * quarter;
      to_upper.offer(products.x, landmark);
      to_upper.offer(products.y, landmark + 1);
      to_lower.offer(products.z, landmark);
      to_lower.offer(products.w, landmark + 1);
    }
    __syncthreads();
  }
  to_upper.merge_four_lanes();
  to_lower.merge_four_lanes();
  if (quarter) return;
  nearest[feature] = to_upper;
  nearest[feature + 8] = to_lower;
}

__global__ void count_sightings(const Nearest* nearest, int* sightings) {
  const Nearest match = nearest[blockIdx.x * blockDim.x + threadIdx.x];
  if (1 - match.best < kLargestRatio * (1 - match.second)) atomicAdd(&sightings[match.landmark], 1);
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int landmark_count = arguments.size("landmarks", 1024, kTileLandmarks);
  const int first_features = arguments.size("features", 3840, 4 * kBlockFeatures);
  const int frames = arguments.size("frames", 3);
  arguments.finish();

  Random random(4);
  std::vector<Descriptor> map(landmark_count);
  for (Descriptor& landmark : map) landmark = unit_vector_near(Descriptor{}, 1, random);
  DeviceArray<Descriptor> landmarks(map);
  DeviceArray<int> sightings(landmark_count);

  // Each frame has more features than the last. Two in three show a landmark, and the others are clutter.
  const auto features_in = [&](int frame) { return first_features + frame * first_features / 2; };
  DeviceArray<Descriptor> features(features_in(frames - 1));
  DeviceArray<Nearest> nearest(features.size());
  std::vector<int> planted(landmark_count);
  for (int frame = 0; frame < frames; ++frame) {
    const int count = features_in(frame);
    std::vector<Descriptor> seen(count);
    for (Descriptor& feature : seen) {
      const int landmark = random.below(landmark_count * 3 / 2);
      const bool is_clutter = landmark >= landmark_count;
      feature = unit_vector_near(is_clutter ? Descriptor{} : map[landmark], 0.08f, random);
      if (!is_clutter) ++planted[landmark];
    }
    features.upload(seen);
    find_nearest<<<count / kBlockFeatures, kBlock>>>(features, landmarks, landmark_count, nearest);
    count_sightings<<<count / kBlock, kBlock>>>(nearest, sightings);
  }
  expect(sightings.download() == planted, "every planted landmark is matched, and no clutter");
  std::printf("%d frames matched to %d landmarks\n", frames, landmark_count);
}
