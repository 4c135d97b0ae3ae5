// Four kinds of long launch. Each works on arrays of kWords, however long it runs.
constexpr unsigned kWords = 1 << 22;

// Many waves of short blocks, on data beyond the L2.
__global__ void stream(const float* a, const unsigned*, float* c, int) {
  const unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) % kWords;
  c[i] += 3 * a[i];
}

// Shared memory and barriers: a 16 x 16 tile of a matrix product.
__global__ void tiles(const float* a, const unsigned*, float* c, int) {
  constexpr unsigned kSide = 2048, kDepth = 64;
  __shared__ float left[16][16], right[16][16];
  const unsigned x = threadIdx.x % 16, y = threadIdx.x / 16;
  const unsigned row = blockIdx.x / 128 % 128 * 16 + y, column = blockIdx.x % 128 * 16 + x;
  float sum = 0;
  for (unsigned k = 0; k < kDepth; k += 16) {
    left[y][x] = a[row * kSide + k + x];
    right[y][x] = a[(k + y) * kSide + column];
    __syncthreads();
    for (int j = 0; j < 16; ++j) sum += left[y][j] * right[j][x];
    __syncthreads();
  }
  c[row * kSide + column] = sum;
}

// One wave of long loops: forces between particles.
__global__ void loops(const float* a, const unsigned*, float* c, int length) {
  const auto* particles = reinterpret_cast<const float4*>(a);
  const float4 own = particles[blockIdx.x * blockDim.x + threadIdx.x];
  float force = 0;
  for (int j = 0; j < length; ++j) {
    const float4 other = particles[j % (kWords / 4)];
    const float x = own.x - other.x, y = own.y - other.y, z = own.z - other.z;
    const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
    force += other.w * inverse * inverse * inverse * x;
  }
  c[blockIdx.x * blockDim.x + threadIdx.x] = force;
}

// Loads from random places, whose addresses hardly compress.
__global__ void gather(const float* a, const unsigned* places, float* c, int) {
  const unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) % kWords;
  c[i] = a[places[i]];
}
