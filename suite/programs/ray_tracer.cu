// A recursive ray tracer's preview frames, as the camera flies towards a group of spheres on a chequered
// floor, and then one still at twice the resolution. A ray to the sky is cheap, and one between mirrors is
// costly.
#include "common.cuh"

constexpr int kSpheres = 16;
constexpr int kMostBounces = 4;
constexpr int kTileWidth = 8, kTileHeight = 8;

template <typename Real>
struct Triple {
  Real x, y, z;

  __host__ __device__ Triple operator+(Triple other) const { return {x + other.x, y + other.y, z + other.z}; }
  __host__ __device__ Triple operator-(Triple other) const { return {x - other.x, y - other.y, z - other.z}; }
  __host__ __device__ Triple operator*(Real factor) const { return {x * factor, y * factor, z * factor}; }
  __host__ __device__ Real dot(Triple other) const { return x * other.x + y * other.y + z * other.z; }
  __host__ __device__ Triple unit() const { return *this * (1 / sqrt(dot(*this))); }
};

struct alignas(16) Sphere {
  float x, y, z, radius;
  float red, green, blue, mirror;
};

template <typename Real>
struct Hit {
  Real distance;
  int sphere;  // or -1 for none
};

template <typename Real>
__host__ __device__ Hit<Real> nearest_sphere(const Sphere* spheres, Triple<Real> origin,
                                             Triple<Real> direction, Real farthest) {
  Hit<Real> hit{farthest, -1};
  for (int i = 0; i < kSpheres; ++i) {
    const Sphere& sphere = spheres[i];
    const Triple<Real> to_centre = Triple<Real>{sphere.x, sphere.y, sphere.z} - origin;
    const Real along = to_centre.dot(direction);
    const Real half_chord_squared = sphere.radius * sphere.radius - to_centre.dot(to_centre) + along * along;
    if (half_chord_squared <= 0 || along <= 0) continue;
    const Real distance = along - sqrt(half_chord_squared);
    if (distance < hit.distance) hit = {distance, i};
  }
  return hit;
}

// The colour of one pixel. The host runs this too, in double precision.
template <typename Real>
__host__ __device__ Triple<Real> shade(const Sphere* spheres, float camera_z, int x, int y, int width,
                                       int height) {
  using Vector = Triple<Real>;
  constexpr Real kHorizon = 40, kClearance = 1e-3, kAmbient = 0.2;
  const Vector to_sun{Real(0.48), Real(0.8), Real(-0.36)};
  Vector origin{Real(0.1), Real(1.6), camera_z}, colour{};
  Vector direction = Vector{x + Real(0.5) - width / 2, height / 3 - y - Real(0.5), Real(width)}.unit();
  Real strength = 1;
  for (int bounce = 0; bounce < kMostBounces && strength > 0; ++bounce) {
    const Real to_floor = direction.y < 0 ? -origin.y / direction.y : kHorizon;
    const Hit<Real> hit = nearest_sphere(spheres, origin, direction, fmin(to_floor, kHorizon));
    if (hit.distance == kHorizon)
      return colour + Vector{Real(0.5), Real(0.7), 1} * (strength * (1 - direction.y / 2));
    origin = origin + direction * hit.distance;
    const Real chequer = static_cast<int>(floor(origin.x) + floor(origin.z)) % 2 ? Real(0.9) : Real(0.3);
    Vector normal{0, 1, 0}, paint{chequer, chequer, chequer};
    Real mirror = 0;
    if (hit.sphere >= 0) {
      const Sphere& sphere = spheres[hit.sphere];
      normal = (origin - Vector{sphere.x, sphere.y, sphere.z}).unit();
      paint = {sphere.red, sphere.green, sphere.blue};
      mirror = sphere.mirror;
    }
    origin = origin + normal * kClearance;
    const Real facing = normal.dot(to_sun);
    const bool is_lit = facing > 0 && nearest_sphere(spheres, origin, to_sun, kHorizon).sphere < 0;
    colour = colour + paint * (strength * (1 - mirror) * (kAmbient + (is_lit ? facing : 0)));
    direction = direction - normal * (2 * direction.dot(normal));
    strength *= mirror;
  }
  return colour;
}

__global__ void render(const Sphere* scene, float camera_z, float4* radiance) {
  __shared__ Sphere spheres[kSpheres];
  const int thread = threadIdx.y * kTileWidth + threadIdx.x;
  if (thread < kSpheres) spheres[thread] = scene[thread];
  __syncthreads();
  const int x = blockIdx.x * kTileWidth + threadIdx.x, y = blockIdx.y * kTileHeight + threadIdx.y;
  const int width = gridDim.x * kTileWidth, height = gridDim.y * kTileHeight;
  const Triple<float> colour = shade<float>(spheres, camera_z, x, y, width, height);
  radiance[y * width + x] = {colour.x, colour.y, colour.z, 1};
}

// Compresses any brightness into a byte, with a display's gamma of 2.
__host__ __device__ inline uint8_t displayed(float light) { return 255 * sqrtf(light / (1 + light)); }

__global__ void tone_map(const float4* radiance, uchar4* picture) {
  const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 light = radiance[pixel];
  picture[pixel] = {displayed(light.x), displayed(light.y), displayed(light.z), 255};
}

std::vector<Sphere> make_scene() {
  Random random(9);
  std::vector<Sphere> scene;
  for (int i = 0; i < kSpheres; ++i) {
    const float radius = random.between(0.45f, 0.9f), x = 2.2f * (i % 4 - 1.5f) + random.between(-0.2f, 0.2f);
    scene.push_back(
        {x, radius, 2.2f * (i / 4), radius, random.unit(), random.unit(), random.unit(), i % 3 ? 0.7f : 0});
  }
  return scene;
}

// Rounding can put a pixel on the other side of an edge, so a few may differ.
void check_picture(const std::vector<uchar4>& picture, const std::vector<Sphere>& scene, float camera_z,
                   int width, int height) {
  constexpr int kEvery = 37;
  int differing = 0;
  for (int pixel = 0; pixel < width * height; pixel += kEvery) {
    const Triple<double> light =
        shade<double>(scene.data(), camera_z, pixel % width, pixel / width, width, height);
    const uchar4 found = picture[pixel];
    differing += std::abs(found.x - displayed(light.x)) > 1 || std::abs(found.y - displayed(light.y)) > 1 ||
                 std::abs(found.z - displayed(light.z)) > 1;
  }
  expect(differing <= width * height / kEvery / 100, "99% of the pixels equal the host's");
}

int main(int argc, char** argv) {
  constexpr int kPixelBlock = 256;
  constexpr float kFirstZ = -14, kLastZ = -3.5f;
  Arguments arguments(argc, argv);
  const int preview_width = arguments.size("width", 256, 2 * kTileWidth);
  const int preview_height = arguments.size("height", 192, 2 * kTileHeight);
  const int frames = arguments.size("frames", 19);
  arguments.finish();

  const std::vector<Sphere> scene = make_scene();
  DeviceArray<Sphere> spheres(scene);
  DeviceArray<float4> radiance(4 * preview_width * preview_height);
  DeviceArray<uchar4> picture(radiance.size());
  for (int frame = 0; frame <= frames; ++frame) {
    const int scale = frame == frames ? 2 : 1, width = scale * preview_width, height = scale * preview_height;
    const float camera_z = kFirstZ + (kLastZ - kFirstZ) * frame / frames;
    const dim3 grid(width / kTileWidth, height / kTileHeight);
    render<<<grid, dim3(kTileWidth, kTileHeight)>>>(spheres, camera_z, radiance);
    tone_map<<<width * height / kPixelBlock, kPixelBlock>>>(radiance, picture);
    check_picture(picture.download(), scene, camera_z, width, height);
  }
  std::printf("%d previews of %d x %d pixels, and a still\n", frames, preview_width, preview_height);
}
