// Optimal transport between two clouds of unit vectors, by Sinkhorn's iteration. The plan is
// u[i] exp((x[i] . y[j] - 1) / kBlur) v[j]. It is never stored: tensor cores recompute it for each pass.
#include "vectors.cuh"

constexpr int kDimensions = 32;
constexpr int kBlock = 256;
constexpr int kBlockRows = kBlock / 32 * 16;
constexpr int kTileColumns = kBlock / 4;
constexpr int kColumnParts = 4;  // blocks that share a row, so that there are enough to fill the GPU
constexpr float kBlur = 0.4f;

using Point = Vector<kDimensions>;

__device__ float affinity(float dot_product) { return __expf((dot_product - 1) * (1 / kBlur)); }

// Adds to each row's sum its affinities to this block's columns, times their scalings.
__global__ void sum_affinities(const Point* rows, const Point* columns, const float* scalings, int count,
                               float* sums) {
  __shared__ Point tile[kTileColumns];
  __shared__ float2 tile_scalings[kTileColumns / 2];
  const int group = threadIdx.x % 32 / 4, quarter = threadIdx.x % 4;
  const int row = blockIdx.x * kBlockRows + threadIdx.x / 32 * 16 + group;
  const auto upper = rows[row].quarters[quarter], lower = rows[row + 8].quarters[quarter];
  float upper_sum = 0, lower_sum = 0;
  for (int first = blockIdx.y * kTileColumns; first < count; first += kColumnParts * kTileColumns) {
    tile[threadIdx.x / 4].quarters[quarter] = columns[first + threadIdx.x / 4].quarters[quarter];
    if (threadIdx.x < kTileColumns / 2)
      tile_scalings[threadIdx.x] = reinterpret_cast<const float2*>(scalings + first)[threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTileColumns; i += 8) {
      const float4 products = dot_products(upper, lower, tile[i + group].quarters[quarter]);
      const float2 scaling = tile_scalings[i / 2 + quarter];
      upper_sum += affinity(products.x) * scaling.x + affinity(products.y) * scaling.y;
      lower_sum += affinity(products.z) * scaling.x + affinity(products.w) * scaling.y;
    }
    __syncthreads();
  }
  for (int offset = 1; offset < 4; offset *= 2) {
    upper_sum += __shfl_xor_sync(~0u, upper_sum, offset);
    lower_sum += __shfl_xor_sync(~0u, lower_sum, offset);
  }
  if (quarter) return;
  atomicAdd(&sums[row], upper_sum);
  atomicAdd(&sums[row + 8], lower_sum);
}

// Scales each row so that it carries one unit of mass, and clears the sums for the next pass.
__global__ void rescale(float* sums, float* scalings) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  scalings[row] = 1 / sums[row];
  sums[row] = 0;
}

std::vector<Point> make_cloud(int count, Random& random) {
  std::vector<Point> centres(8), cloud(count);
  for (Point& centre : centres) centre = unit_vector_near(Point{}, 1, random);
  for (Point& point : cloud) point = unit_vector_near(centres[random.below(centres.size())], 0.3f, random);
  return cloud;
}

// The mass that the plan moves between one point and the whole other cloud.
double mass_on_host(const Point& point, float scaling, const std::vector<Point>& others,
                    const std::vector<float>& their_scalings) {
  double mass = 0;
  for (size_t i = 0; i < others.size(); ++i)
    mass += scaling * std::exp((dot_on_host(point, others[i]) - 1) / kBlur) * their_scalings[i];
  return mass;
}

int main(int argc, char** argv) {
  constexpr int kCheckedPoints = 32;
  Arguments arguments(argc, argv);
  const int count = arguments.size("points", 3456, kBlockRows);
  const int rounds = arguments.size("rounds", 4);
  arguments.finish();

  Random random(8);
  const std::vector<Point> x = make_cloud(count, random), y = make_cloud(count, random);
  DeviceArray<Point> sources(x), targets(y);
  DeviceArray<float> source_scalings(count), target_scalings(std::vector<float>(count, 1)), sums(count);
  const dim3 grid(count / kBlockRows, kColumnParts);
  for (int round = 0; round < rounds; ++round) {
    sum_affinities<<<grid, kBlock>>>(sources, targets, target_scalings, count, sums);
    rescale<<<grid.x, kBlockRows>>>(sums, source_scalings);
    sum_affinities<<<grid, kBlock>>>(targets, sources, source_scalings, count, sums);
    rescale<<<grid.x, kBlockRows>>>(sums, target_scalings);
  }

  // The last pass made the targets' masses exact. The sources' are right only if the iteration has converged.
  const std::vector<float> u = source_scalings.download(), v = target_scalings.download();
  for (int i = 0; i < count; i += count / kCheckedPoints) {
    expect(is_close(mass_on_host(y[i], v[i], x, u), 1, 1e-4), "each target receives one unit");
    expect(is_close(mass_on_host(x[i], u[i], y, v), 1, 1e-3), "each source sends one unit");
  }
  std::printf("%d rounds between two clouds of %d points\n", rounds, count);
}
