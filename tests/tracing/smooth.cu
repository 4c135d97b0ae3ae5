// Divergent, with a data-dependent loop, shared memory, a gather and a store of single bytes.
__global__ void smooth(const float* in, const int* order, float* out, char* flags, int size, int rounds) {
  __shared__ float tile[96];
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = index < size ? in[order[index]] : 0;
  __syncthreads();
  if (index >= size) return;
  float sum = 0;
  for (int round = 0; round < rounds + index % 3; ++round) sum += tile[(threadIdx.x + round) % 96];
  out[index] = sum;
  if (index % 5 == 0) flags[index] = 1;
}
