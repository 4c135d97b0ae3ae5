// Three layers of a convolutional network on tensor cores. Each is a 3 x 3 convolution, computed as an
// implicit matrix product, then a ReLU and a 2 x 2 maximum, which halves the image.
#include <cuda_fp16.h>
#include <mma.h>

#include "common.cuh"

namespace wmma = nvcuda::wmma;

constexpr int kLayers = 3;
constexpr int kFilters = 32;
constexpr int kSlice = 16;  // input channels in shared memory at a time
constexpr int kTaps = 9;
constexpr int kTileWidth = 16, kTileHeight = 8;  // a warp takes one row of a block's tile
constexpr int kBlock = 32 * kTileHeight;
constexpr int kHaloWidth = kTileWidth + 2, kHaloPixels = kHaloWidth * (kTileHeight + 2);

struct alignas(32) Slice {
  half channels[kSlice];
};

union Tile {
  struct {
    Slice pixels[kHaloPixels];
    Slice weights[kTaps][kFilters];
  };
  float sums[kTileHeight][kTileWidth][kFilters];
};

// Images are [y][x][channel], and weights [slice][tap][filter][channel in the slice].
__global__ void convolve_and_pool(const Slice* image, int slices, const Slice* weights, Slice* pooled) {
  __shared__ Tile tile;
  const int width = gridDim.x * kTileWidth, height = gridDim.y * kTileHeight, row = threadIdx.x / 32;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[kFilters / 16];
  for (auto& sum : sums) wmma::fill_fragment(sum, 0);
#pragma unroll 1
  for (int slice = 0; slice < slices; ++slice) {
    if (threadIdx.x < kHaloPixels) {
      const int x = blockIdx.x * kTileWidth + threadIdx.x % kHaloWidth - 1;
      const int y = blockIdx.y * kTileHeight + threadIdx.x / kHaloWidth - 1;
      const bool is_inside = x >= 0 && x < width && y >= 0 && y < height;
      const uint4* from = reinterpret_cast<const uint4*>(&image[(y * width + x) * slices + slice]);
      uint4* to = reinterpret_cast<uint4*>(&tile.pixels[threadIdx.x]);
      for (int i = 0; i < 2; ++i) to[i] = is_inside ? from[i] : uint4{};
    }
    const uint4* slice_weights = reinterpret_cast<const uint4*>(&weights[slice * kTaps * kFilters]);
    for (int i = threadIdx.x; i < sizeof tile.weights / sizeof(uint4); i += kBlock)
      reinterpret_cast<uint4*>(tile.weights)[i] = slice_weights[i];
    __syncthreads();
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> pixels;
      wmma::load_matrix_sync(pixels, tile.pixels[(row + tap / 3) * kHaloWidth + tap % 3].channels, kSlice);
#pragma unroll
      for (int part = 0; part < kFilters / 16; ++part) {
        wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> filters;
        wmma::load_matrix_sync(filters, tile.weights[tap][16 * part].channels, kSlice);
        wmma::mma_sync(sums[part], pixels, filters, sums[part]);
      }
    }
    __syncthreads();
  }
  for (int part = 0; part < kFilters / 16; ++part)
    wmma::store_matrix_sync(&tile.sums[row][0][16 * part], sums[part], kFilters, wmma::mem_row_major);
  __syncthreads();

  constexpr int kPairs = kFilters / 2, kPooledWidth = kTileWidth / 2, kPooledHeight = kTileHeight / 2;
  const int pair = threadIdx.x % kPairs, x = threadIdx.x / kPairs % kPooledWidth;
  for (int y = threadIdx.x / (kPairs * kPooledWidth); y < kPooledHeight;
       y += kBlock / (kPairs * kPooledWidth)) {
    float2 largest = {0, 0};  // starting from zero is the ReLU
    for (int corner = 0; corner < 4; ++corner) {
      const float* two = &tile.sums[2 * y + corner / 2][2 * x + corner % 2][2 * pair];
      largest = {fmaxf(largest.x, two[0]), fmaxf(largest.y, two[1])};
    }
    const int pixel = (blockIdx.y * kPooledHeight + y) * (width / 2) + blockIdx.x * kPooledWidth + x;
    reinterpret_cast<half2*>(pooled)[pixel * kPairs + pair] = __float22half2_rn(largest);
  }
}

struct Image {
  int width, height, slices;
  std::vector<Slice> values;

  float at(int x, int y, int channel) const {
    if (x < 0 || x >= width || y < 0 || y >= height) return 0;
    return values[(y * width + x) * slices + channel / kSlice].channels[channel % kSlice];
  }
};

double pooled_on_host(const Image& image, const std::vector<Slice>& weights, int x, int y, int filter) {
  double largest = 0;
  for (int corner = 0; corner < 4; ++corner) {
    double sum = 0;
    for (int tap = 0; tap < kTaps; ++tap)
      for (int channel = 0; channel < image.slices * kSlice; ++channel) {
        const float weight =
            weights[(channel / kSlice * kTaps + tap) * kFilters + filter].channels[channel % kSlice];
        sum += weight * image.at(2 * x + corner % 2 + tap % 3 - 1, 2 * y + corner / 2 + tap / 3 - 1, channel);
      }
    largest = std::fmax(largest, sum);
  }
  return largest;
}

std::vector<Slice> random_slices(int count, float largest, Random& random) {
  std::vector<Slice> slices(count);
  for (Slice& slice : slices)
    for (half& value : slice.channels) value = random.between(-largest, largest);
  return slices;
}

int main(int argc, char** argv) {
  constexpr int kShrinkage = 1 << (kLayers - 1), kChecksPerLayer = 2000;
  Arguments arguments(argc, argv);
  const int width = arguments.size("width", 512, kShrinkage * kTileWidth);
  const int height = arguments.size("height", 384, kShrinkage * kTileHeight);
  arguments.finish();

  Random random(7);
  Image image{width, height, 1, random_slices(width * height, 1, random)};
  const int most_slices = kFilters / kSlice;
  DeviceArray<Slice> input(image.values), output(input.size()), weights(most_slices * kTaps * kFilters);
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::vector<Slice> filters = random_slices(image.slices * kTaps * kFilters, 0.125f, random);
    weights.upload(filters);
    const dim3 grid(image.width / kTileWidth, image.height / kTileHeight);
    convolve_and_pool<<<grid, kBlock>>>(input, image.slices, weights, output);
    const Image pooled{image.width / 2, image.height / 2, most_slices, output.download()};
    for (int i = 0; i < kChecksPerLayer; ++i) {
      const int x = random.below(pooled.width), y = random.below(pooled.height), filter = i % kFilters;
      expect(is_close(pooled.at(x, y, filter), pooled_on_host(image, filters, x, y, filter), 2e-3),
             "each layer's output equals the host's");
    }
    image = pooled;
    input.swap(output);
  }
  std::printf("%d layers on %d x %d pixels\n", kLayers, width, height);
}
