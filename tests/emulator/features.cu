// Every kernel runs as blocks of 64 threads, reads words from `in` and writes words to `out`.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <cassert>
#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>

namespace cg = cooperative_groups;
using namespace nvcuda;

#define KERNEL(name) extern "C" __global__ void name(const unsigned* in, unsigned* out)
#define T threadIdx.x
#define PTX3(text) asm(text " %0, %1, %2, %3;" : "=r"(*out++) : "r"(a), "r"(b), "r"(c))

KERNEL(half_atomics) {
  __shared__ half2 staged;
  if (T == 0) staged = {0, 0};
  __syncthreads();
  const half2 pair = __floats2half2_rn(in[T], in[64 + T]);
  atomicAdd((half2*)out, pair);
  atomicAdd(&staged, pair);
  atomicAdd((half*)(out + 2) + T % 2, pair.x);
  atomicAdd((__nv_bfloat162*)out + 3, __floats2bfloat162_rn(in[T], in[64 + T]));
  atomicAdd((__nv_bfloat16*)(out + 4) + T % 2, __nv_bfloat16(float(in[T])));
  __syncthreads();
  ((half2*)out)[1] = staged;
}

// Half of a warp's lanes point into shared memory.
template <typename Real>
__device__ void add_through_generic_pointers(const unsigned* in, Real* sums) {
  __shared__ Real staged;
  if (T == 0) staged = 0;
  __syncthreads();
  atomicAdd(in[T] % 2 ? &staged : sums, Real(in[T]));
  cuda::atomic_ref<Real, cuda::thread_scope_device>(sums[2]).fetch_add(in[T]);
  cuda::atomic_ref<Real, cuda::thread_scope_block>(staged).fetch_add(1000);
  __syncthreads();
  sums[1] = staged;
}
KERNEL(generic_singles) { add_through_generic_pointers(in, (float*)out); }
KERNEL(generic_doubles) { add_through_generic_pointers(in, (double*)out); }

// The second warp produces, and the first consumes.
KERNEL(named_barriers) {
  __shared__ unsigned box[32];
  const unsigned full = in[64] + 1, empty = in[64] + 2, threads = in[64] + 64;
  for (int round = 0; round < 3; ++round) {
    if (T >= 32) {
      box[T - 32] = in[T] + round;
      asm volatile("bar.arrive %0, %1;" ::"r"(full), "r"(threads) : "memory");
      asm volatile("bar.sync %0, 64;" ::"r"(empty) : "memory");
    } else {
      asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory");
      out[32 * round + T] = box[T];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  asm volatile("bar.sync %0, 32;" ::"r"(3 + T / 32) : "memory");
  if (T >= 32) box[T - 32] = T;
  asm volatile("bar.sync %0;" ::"r"(in[64]) : "memory");
  if (T < 32) out[96 + T] = box[T];
}

KERNEL(hints) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(in + T));
  asm volatile("prefetch.global.L2 [%0];" ::"l"(in + (1 << 30)));
  const long long start = clock64();
  __nanosleep(100);
  __nanosleep(in[0]);
  while (clock64() - start < 500) {
  }
  out[T] = in[T];
  asm("mov.u32 %0, %%smid;" : "=r"(out[64 + blockIdx.x]));
  asm("mov.u32 %0, %%nsmid;" : "=r"(out[66]));
  asm volatile("mov.u32 %0, %%warpid;" : "=r"(out[67 + T / 32]));
}

KERNEL(packed_integers) {
  const unsigned a = in[T], b = in[64 + T], c = in[128 + T];
  out += 16 * T;
  *out++ = __vsadu4(a, b);
  *out++ = __vsads4(a, b);
  *out++ = __vabsdiffu4(a, b);
  *out++ = __vabsdiffs4(a, b);
  *out++ = __vsadu2(a, b);
  *out++ = __vaddss4(a, b);
  *out++ = __vminu4(a, b);
  *out++ = __dp4a(int(a), int(b), int(c));
  *out++ = __dp2a_lo(int(a), int(b), int(c));
  *out++ = __dp2a_hi(a, b, c);
  PTX3("prmt.b32.f4e");
  PTX3("prmt.b32.b4e");
  asm("add.sat.s32 %0, %1, %2;" : "=r"(*out++) : "r"(a), "r"(b));
  asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;" : "=r"(*out++) : "r"(int(a) >> 23), "r"(int(b) >> 23), "r"(c));
  asm("cvt.pack.sat.u4.s32.b32 %0, %1, %2, %3;" : "=r"(*out++) : "r"(int(a) >> 26), "r"(int(b) >> 26), "r"(c));
  asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(*out++) : "f"((int(a) >> 20) / 4.f));
}

KERNEL(quarter_floats) {
  const float2 pair = ((const float2*)in)[T];
  out[4 * T] = __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E4M3);
  out[4 * T + 1] = __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E5M2);
  ((half2*)out)[4 * T + 2] = __nv_cvt_fp8x2_to_halfraw2(out[4 * T], __NV_E4M3);
  ((half2*)out)[4 * T + 3] = __nv_cvt_fp8x2_to_halfraw2(out[4 * T + 1], __NV_E5M2);
}

KERNEL(greet) {
  if (T % 31 == 0) printf("%u.%02d %5.2f|%-4s|%lld %#x %c %*d%%\n", blockIdx.x, T, T / 8.0, "ok", -(1ll << 40), 255, 'z', 3, 7);
}

KERNEL(check) {
  assert(in[T] != 1);
  if (in[T] == 2) __trap();
  if (in[T] == 3) printf("%s", reinterpret_cast<const char*>(size_t{in[T]}));
}

KERNEL(own_heap) {
  auto* cell = (volatile unsigned*)malloc(4 * (T + 1));
  cell[T] = in[T];
  out[T] = cell[T] + 1;
  free((void*)cell);
}

// A is at the start of `in`, and the transpose of B 1024 words further on.
template <int M, int N, int K, typename Factor, typename Stored, typename Sum>
__device__ void multiply(const unsigned* in, unsigned* out) {
  wmma::fragment<wmma::matrix_a, M, N, K, Factor, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, M, N, K, Factor, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
  wmma::load_matrix_sync(a, (const Stored*)in, K);
  wmma::load_matrix_sync(b, (const Stored*)(in + 1024), K);
  wmma::fill_fragment(sum, 5);
  wmma::mma_sync(sum, a, b, sum);
  wmma::store_matrix_sync((Sum*)out, sum, N, wmma::mem_row_major);
}
KERNEL(product_s8) { multiply<16, 16, 16, signed char, signed char, int>(in, out); }
KERNEL(product_u8) { multiply<32, 8, 16, unsigned char, unsigned char, int>(in, out); }
KERNEL(product_s4) { multiply<8, 8, 32, wmma::experimental::precision::s4, void, int>(in, out); }
KERNEL(product_bits) {
  if (T >= 32) return;
  asm("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+r"(out[2 * T]), "+r"(out[2 * T + 1])
      : "r"(in[T]), "r"(in[1024 + T]));
}

#if __CUDA_ARCH__ >= 800
KERNEL(product_bf16) { multiply<16, 16, 16, __nv_bfloat16, __nv_bfloat16, float>(in, out); }
KERNEL(product_tf32) { multiply<16, 16, 8, wmma::precision::tf32, float, float>(in, out); }
KERNEL(product_f64) { multiply<8, 8, 4, double, double, double>(in, out); }

// Thread t copies t % 17 bytes.
KERNEL(partial_copies) {
  __shared__ uint4 staged[64];
  staged[T] = {9, 9, 9, 9};
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;" ::"r"(
                   unsigned(__cvta_generic_to_shared(staged + T))),
               "l"(in + 4 * T), "r"(T % 17)
               : "memory");
  ((uint4*)out)[T] = staged[T];
}
#endif

#if __CUDA_ARCH__ >= 890
KERNEL(product_e5m2) {
  const unsigned row = T % 32 / 4, quarter = T % 4, *a = in + 8 * row + quarter, *b = a + 1024;
  float* sums = (float*)out + 8 * row + 2 * quarter;
  asm("mma.sync.aligned.m16n8k32.row.col.f32.e5m2.e5m2.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%10, %10, %10, %10};"
      : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[64]), "=f"(sums[65])
      : "r"(a[0]), "r"(a[64]), "r"(a[4]), "r"(a[68]), "r"(b[0]), "r"(b[4]), "f"(5.f));
}
#endif

KERNEL(half_pairs) {
  const half2 a = ((const half2*)in)[T], b = ((const half2*)in)[64 + T];
  ((half2*)out)[T] = __hcmadd(a, b, a);
  ((half2*)out)[64 + T] = __hmin2_nan(a, b);
}

KERNEL(split_barrier) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ alignas(16) unsigned staged[64];
  if (T == 0) init(&barrier, blockDim.x);
  __syncthreads();
  for (int round = 0; round < 3; ++round) {
    cuda::memcpy_async(cg::this_thread_block(), staged, in + 64 * round, cuda::aligned_size_t<16>(256), barrier);
    barrier.arrive_and_wait();
    out[T] += staged[63 - T];
    barrier.arrive_and_wait();
  }
}

KERNEL(tiles) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  out[T] = cg::reduce(tile, in[T], cg::plus<unsigned>());
  out[64 + T] = tile.ballot(in[T] % 2);
  if (in[T] % 2) out[128 + T] = cg::reduce(cg::coalesced_threads(), in[T], cg::plus<unsigned>());
}

// Each block reads what the next one wrote.
KERNEL(whole_grid) {
  const auto grid = cg::this_grid();
  const unsigned own = grid.thread_rank(), next = (own + 64) % grid.size();
  for (unsigned value = in[own], round = 0; round < 2; ++round) {
    out[own] = value;
    grid.sync();
    value = out[next];
    grid.sync();
    out[own] = value;
  }
}

__constant__ unsigned primes[4] = {2, 3, 5, 7};
__device__ __noinline__ unsigned twice(unsigned x) { return 2 * x; }
__device__ __noinline__ unsigned square(unsigned x) { return x * x; }
__device__ unsigned (*functions[2])(unsigned) = {twice, square};

KERNEL(pointers) {
  const unsigned* table = in[T] % 3 ? primes : in;
  out[T] = functions[in[T] % 2](table[T % 4]);
}
