// Each kernel writes many results for each element; result k of element i is out[k * n + i].
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#define ELEMENT                                       \
  const int i = blockIdx.x * blockDim.x + threadIdx.x; \
  if (i >= n) return;                                 \
  int k = 0;                                          \
  const auto put = [&](auto value) { out[k++ * n + i] = value; }

extern "C" __global__ void int32(const int* x, const int* y, int* out, int n) {
  ELEMENT;
  const int a = x[i], b = y[i];
  const unsigned u = a, v = b;
  put(a / b), put(a % b), put(u / v), put(u % v), put(a / 7), put(u % 10);
  put(__mulhi(a, b)), put(__umulhi(u, v)), put(min(a, b)), put(max(u, v)), put(abs(a));
  put(a >> (v & 31)), put(u >> (v & 31)), put(u << (v & 31)), put(__funnelshift_l(u, v, v >> 3));
  put(__popc(u)), put(__clz(a)), put(__ffs(a)), put(__brev(u)), put(__byte_perm(u, v, 0x6143));
  put(int8_t(a >> 3) + int16_t(b)), put((a & b) ^ (~a | 5)), put(__dp4a(a, b, 3)), put(__sad(a, b, 1));
  put(__mul24(a, b)), put((u >> 5) & ((1u << (v & 15)) - 1)), put(__funnelshift_rc(u, v, v & 63));
}

extern "C" __global__ void int64(const int64_t* x, const int64_t* y, int64_t* out, int n) {
  ELEMENT;
  const int64_t a = x[i], b = y[i];
  const uint64_t u = a, v = b;
  put(a + b), put(a - b), put(u - v - (u >> 1)), put(-a), put(a * b), put(a / b), put(a % b), put(u / v), put(u % v);
  put(a / 1000), put(__umul64hi(u, v)), put(__mul64hi(a, b)), put(a >> (v & 63)), put(u >> (v & 63));
  put(u << (v & 63)), put(min(a, b)), put(max(u, v)), put(llabs(a)), put(a == b), put(a <= b), put(u > v);
  put(__popcll(u)), put(__clzll(a)), put(a - b * 8), put(int64_t(int(a)) * int(b) - a);
}

extern "C" __global__ void exact32(const float* x, const float* y, float* out, int n) {
  ELEMENT;
  const float a = x[i], b = y[i];
  put(a + b), put(a * b), put(a / b), put(1.0f / a), put(sqrtf(a)), put(fminf(a, b)), put(fmaxf(a, -b));
  put(floorf(a)), put(ceilf(a)), put(truncf(a)), put(rintf(a)), put(fmodf(a, b)), put(copysignf(a, b));
  put(a < b ? 1.0f : 0.0f), put(__saturatef(a)), put(__fadd_rd(a, b)), put(__fmul_ru(a, b));
}

extern "C" __global__ void exact64(const double* x, const double* y, double* out, int n) {
  ELEMENT;
  const double a = x[i], b = y[i];
  put(a + b), put(a * b), put(a / b), put(1.0 / a), put(sqrt(a)), put(fmin(a, b)), put(fmax(a, -b));
  put(floor(a)), put(ceil(a)), put(trunc(a)), put(rint(a)), put(fmod(a, b)), put(copysign(a, b));
  put(a < b ? 1.0 : 0.0);
}

template <typename T>
__global__ void library(const T* x, const T* y, T* out, int n) {
  ELEMENT;
  const T a = x[i], b = y[i];
  put(exp(b)), put(log(a)), put(sin(a)), put(cos(a)), put(tanh(b)), put(pow(a, b)), put(atan2(a, b));
  put(rsqrt(a)), put(cbrt(a)), put(hypot(a, b)), put(log2(a));
}
template __global__ void library(const float*, const float*, float*, int);
template __global__ void library(const double*, const double*, double*, int);

extern "C" __global__ void convert(const double* x, const int64_t* y, double* out, int n) {
  ELEMENT;
  const double d = x[i];
  const float f = d;
  const int64_t w = y[i];
  put(f), put(int(f)), put(__float2uint_rz(f)), put(__float2int_rd(f)), put(__float2ll_rn(f)), put(int(d));
  put(__double2ll_ru(d)), put(float(w)), put(double(uint64_t(w))), put(float(unsigned(w)));
  put(float(int16_t(w))), put(float(uint8_t(w >> 8))), put(__half2float(__float2half(f)));
  put(__bfloat162float(__float2bfloat16(f)));
}

extern "C" __global__ void halves(const half2* x, const half2* y, half2* out, int n) {
  ELEMENT;
  const half2 a = x[i], b = y[i];
  put(a + b), put(a - b), put(__hmul2_rn(a, b)), put(__hfma2(a, b, a)), put(__hmax2(a, b)), put(__hlt2(a, b));
  put(__habs2(a)), put(half2(a.x * b.y, a.y + half(1.5f))), put(a.x > b.x ? a : b);
  put(__floats2half2_rn(float(a.y) * 3, float(b.x))), put(half2(a.x / b.x, hsqrt(__habs(a.y))));
  put(__hfma2(a, half2(2.0f, -0.25f), b)), put(half2(__int2half_rn(__half2int_rz(a.x)), hfloor(a.y)));
}
