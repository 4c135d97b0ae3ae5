// Unit vectors in half precision, and their dot products on tensor cores.
#pragma once

#include <cuda_fp16.h>

#include "common.cuh"

// Four neighbouring lanes hold one vector, a quarter each. The tensor cores then see the elements in another
// order, which changes no dot product and lets each lane load its quarter in one piece.
template <int kDimensions>
struct alignas(16) Quarter {
  uint32_t pairs[kDimensions / 8];
};

template <int kDimensions>
struct alignas(16) Vector {
  union {
    Quarter<kDimensions> quarters[4];
    __half_raw elements[kDimensions];
  };

  float operator[](int i) const { return __half2float(elements[i]); }
};

// A warp multiplies 16 row vectors by 8 column vectors. Lane 4g + q gives quarter q of rows g and g + 8 and
// of column g. It gets row g times columns 2q and 2q + 1 in x and y, and row g + 8 times those in z and w.
template <int kDimensions>
__device__ float4 dot_products(const Quarter<kDimensions>& upper, const Quarter<kDimensions>& lower,
                               const Quarter<kDimensions> column) {
  float4 sums = {};
#pragma unroll
  for (int i = 0; i < kDimensions / 8; ++i)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
        : "r"(upper.pairs[i]), "r"(lower.pairs[i]), "r"(column.pairs[i]));
  return sums;
}

template <int kDimensions>
double dot_on_host(const Vector<kDimensions>& a, const Vector<kDimensions>& b) {
  double sum = 0;
  for (int i = 0; i < kDimensions; ++i) sum += a[i] * b[i];
  return sum;
}

// The direction of `centre` after each element has moved by up to `noise`.
template <int kDimensions>
Vector<kDimensions> unit_vector_near(const Vector<kDimensions>& centre, float noise, Random& random) {
  float moved[kDimensions], square = 0;
  for (int i = 0; i < kDimensions; ++i) {
    moved[i] = centre[i] + random.between(-noise, noise);
    square += moved[i] * moved[i];
  }
  Vector<kDimensions> unit;
  for (int i = 0; i < kDimensions; ++i) unit.elements[i] = __float2half(moved[i] / std::sqrt(square));
  return unit;
}
