// Half of its traffic is writes, and it computes nothing: the dearest kind of launch to prime.
__global__ void rotate_channels(const float4* __restrict__ source, float4* target) {
  const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 value = source[pixel];
  target[pixel] = make_float4(value.y, value.z, value.w, value.x);
}
