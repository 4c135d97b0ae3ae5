#include "tool/calls.hpp"

namespace gcl {
namespace {

// In a `_ptsz` call the null stream is the thread's own default stream.
CUstream named(CUstream stream, bool per_thread) { return per_thread && !stream ? CU_STREAM_PER_THREAD : stream; }

template <typename Shape>
KernelCall call_of(CUfunction function, const Shape& shape, bool per_thread) {
  return {function,
          {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
          {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
          shape.sharedMemBytes,
          named(shape.hStream, per_thread)};
}

template <typename Arguments>
const Arguments& as(const void* arguments) {
  return *static_cast<const Arguments*>(arguments);
}

template <typename Arguments>
KernelCall plain(const void* arguments, bool per_thread) {
  return call_of(as<Arguments>(arguments).f, as<Arguments>(arguments), per_thread);
}

template <typename Arguments>
std::optional<KernelCall> extended(const void* arguments, bool per_thread) {
  const auto& call = as<Arguments>(arguments);
  if (!call.config) return std::nullopt;
  return call_of(call.f, *call.config, per_thread);
}

CUfunction kernel_of(const CUDA_KERNEL_NODE_PARAMS_v1& node) { return node.func; }

template <typename Node>
CUfunction kernel_of(const Node& node) {
  return node.func ? node.func : reinterpret_cast<CUfunction>(node.kern);
}

CUfunction kernel_of(const CUgraphNodeParams& node) {
  return node.type == CU_GRAPH_NODE_TYPE_KERNEL ? kernel_of(node.kernel) : nullptr;
}

template <typename Arguments>
CUfunction node_kernel(const void* arguments) {
  const auto* node = as<Arguments>(arguments).nodeParams;
  return node ? kernel_of(*node) : nullptr;
}

}  // namespace

// The name appears once, so that a call cannot be read through another call's arguments.
#define GCL_CALL(name, read, ...) \
  case API_CUDA_##name:           \
    return read<name##_params>(__VA_ARGS__)

std::optional<KernelCall> kernel_call(nvbit_api_cuda_t call, const void* arguments) {
  switch (call) {
    GCL_CALL(cuLaunchKernel, plain, arguments, false);
    GCL_CALL(cuLaunchKernel_ptsz, plain, arguments, true);
    GCL_CALL(cuLaunchCooperativeKernel, plain, arguments, false);
    GCL_CALL(cuLaunchCooperativeKernel_ptsz, plain, arguments, true);
    GCL_CALL(cuLaunchKernelEx, extended, arguments, false);
    GCL_CALL(cuLaunchKernelEx_ptsz, extended, arguments, true);
    default:
      return std::nullopt;
  }
}

std::optional<CUstream> graph_launch_stream(nvbit_api_cuda_t call, const void* arguments) {
  if (call == API_CUDA_cuGraphLaunch) return as<cuGraphLaunch_params>(arguments).hStream;
  if (call == API_CUDA_cuGraphLaunch_ptsz) return named(as<cuGraphLaunch_ptsz_params>(arguments).hStream, true);
  return std::nullopt;
}

CUfunction graph_node_kernel(nvbit_api_cuda_t call, const void* arguments) {
  switch (call) {
    GCL_CALL(cuGraphAddKernelNode, node_kernel, arguments);
    GCL_CALL(cuGraphAddKernelNode_v2, node_kernel, arguments);
    GCL_CALL(cuGraphKernelNodeSetParams, node_kernel, arguments);
    GCL_CALL(cuGraphKernelNodeSetParams_v2, node_kernel, arguments);
    GCL_CALL(cuGraphExecKernelNodeSetParams, node_kernel, arguments);
    GCL_CALL(cuGraphExecKernelNodeSetParams_v2, node_kernel, arguments);
    GCL_CALL(cuGraphAddNode, node_kernel, arguments);
    GCL_CALL(cuGraphAddNode_v2, node_kernel, arguments);
    GCL_CALL(cuGraphNodeSetParams, node_kernel, arguments);
    GCL_CALL(cuGraphExecNodeSetParams, node_kernel, arguments);
    default:
      return nullptr;
  }
}

bool begins_capture(nvbit_api_cuda_t call) {
  return call == API_CUDA_cuStreamBeginCapture || call == API_CUDA_cuStreamBeginCapture_ptsz ||
         call == API_CUDA_cuStreamBeginCapture_v2 || call == API_CUDA_cuStreamBeginCapture_v2_ptsz ||
         call == API_CUDA_cuStreamBeginCaptureToGraph || call == API_CUDA_cuStreamBeginCaptureToGraph_ptsz;
}

bool is_deprecated_launch(nvbit_api_cuda_t call) {
  return call == API_CUDA_cuLaunch || call == API_CUDA_cuLaunchGrid || call == API_CUDA_cuLaunchGridAsync ||
         call == API_CUDA_cuLaunchCooperativeKernelMultiDevice;
}

}  // namespace gcl
