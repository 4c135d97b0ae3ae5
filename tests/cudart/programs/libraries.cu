// CUB and Thrust, whose kernels are compiled into the program and chosen by what the runtime says of the device.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include <cstdio>
#include <cub/device/device_scan.cuh>
#include <vector>

int main() {
  const int count = 6000;
  std::vector<int> shuffled(count);
  for (int i = 0; i < count; ++i) shuffled[i] = i * 7 % count;
  thrust::device_vector<int> values(shuffled.begin(), shuffled.end()), sums(count);

  size_t bytes = 0;
  cub::DeviceScan::InclusiveSum(nullptr, bytes, values.data().get(), sums.data().get(), count);
  thrust::device_vector<char> scratch(bytes);
  cub::DeviceScan::InclusiveSum(scratch.data().get(), bytes, values.data().get(), sums.data().get(), count);
  std::printf("%d %d\n", int(sums[count - 1]), thrust::reduce(values.begin(), values.end()));
}
