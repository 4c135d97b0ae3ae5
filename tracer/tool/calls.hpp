// Reads the arguments of the driver calls that start kernels or put them in graphs.
#pragma once

#include <optional>

#include "tool/context.hpp"

namespace gcl {

// Streams are given as the tool's own driver calls must name them.
std::optional<KernelCall> kernel_call(nvbit_api_cuda_t call, const void* arguments);
std::optional<CUstream> graph_launch_stream(nvbit_api_cuda_t call, const void* arguments);
// The kernel that the call makes a graph node run, or null.
CUfunction graph_node_kernel(nvbit_api_cuda_t call, const void* arguments);
bool begins_capture(nvbit_api_cuda_t call);
// Launch calls that CUDA has deprecated, and that the tracer does not follow.
bool is_deprecated_launch(nvbit_api_cuda_t call);

}  // namespace gcl
