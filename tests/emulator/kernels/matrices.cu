// Tensor-core products through WMMA, whose fragment layouts only the compiler knows.
#include <cuda_pipeline.h>
#include <mma.h>

using namespace nvcuda::wmma;

// C += A B for 16 x 16 matrices. A comes through shared memory, its last row replaced by zeros.
template <typename Layout, typename Sum>
__global__ void product(const half* a, const half* b, Sum* c) {
  __shared__ __align__(32) half staged[256];
  if (threadIdx.x < 30) __pipeline_memcpy_async(staged + 8 * threadIdx.x, a + 8 * threadIdx.x, 16);
  else __pipeline_memcpy_async(staged + 8 * threadIdx.x, a, 16, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, Layout> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, Sum> sum;
  load_matrix_sync(left, staged, 16);
  load_matrix_sync(right, b, 16);
  load_matrix_sync(sum, c, 16, mem_row_major);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 16, mem_row_major);
}
template __global__ void product<row_major>(const half*, const half*, float*);
template __global__ void product<col_major>(const half*, const half*, half*);
