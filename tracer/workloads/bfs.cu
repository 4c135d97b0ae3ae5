// Level-synchronous breadth-first search with a frontier queue.

__global__ void reset_levels(int* level, int* frontier, int vertices, int source) {
  const int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v < vertices) level[v] = v == source ? 0 : -1;
  if (v == 0) frontier[0] = source;
}

__global__ void expand(const int* __restrict__ starts, const int* __restrict__ edges,
                       const int* __restrict__ frontier, int* level, int size, int depth) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= size) return;
  const int v = frontier[i];
#pragma unroll 1
  for (int e = starts[v]; e < starts[v + 1]; ++e) {
    const int neighbour = edges[e];
    if (level[neighbour] < 0) level[neighbour] = depth;
  }
}

// Each warp reserves queue space for its new vertices with one atomic.
__global__ void compact(const int* level, int* frontier, int* sizes, int vertices, int depth) {
  const int v = blockIdx.x * blockDim.x + threadIdx.x;
  const bool found = v < vertices && level[v] == depth;
  const unsigned finders = __ballot_sync(~0u, found);
  if (finders == 0) return;
  const int lane = threadIdx.x % 32;
  int base = 0;
  if (lane == 0) base = atomicAdd(sizes + depth, __popc(finders));
  base = __shfl_sync(~0u, base, 0);
  if (found) frontier[base + __popc(finders & ((1u << lane) - 1))] = v;
}
