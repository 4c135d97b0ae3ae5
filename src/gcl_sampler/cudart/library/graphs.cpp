// Graphs that are captured from streams. A graph is its work in the order of capture, which meets every
// dependency. Graphs cannot be built node by node.
#include "context.hpp"

namespace gcl::cudart {

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode) {
  return with_stream(handle, [](Context&, Stream& stream) {
    if (!stream.id) return cudaErrorStreamCaptureUnsupported;
    if (stream.is_capturing()) return cudaErrorIllegalState;
    stream.capture = std::make_shared<Capture>(Capture{{}, &stream});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return with_stream(handle, [&](Context& c, Stream& stream) {
    if (!stream.is_capturing()) return cudaErrorIllegalState;
    if (stream.capture->origin != &stream) return cudaErrorStreamCaptureUnmatched;
    stream.capture->has_ended = true;
    return put(graph, c.graphs.add(std::move(stream.capture->graph)));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return with_stream(handle, [&](Context&, Stream& stream) {
    return put(status, stream.is_capturing() ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  std::swap(current, *mode);
  return cudaSuccess;
}

// Programs print the count. The nodes themselves have no handles here.
cudaError_t cudaGraphGetNodes(cudaGraph_t handle, cudaGraphNode_t* nodes, size_t* count) {
  if (nodes) lacks("cudaGraphGetNodes for more than the count");
  return call([&](Context& c) {
    const Graph* graph = c.graphs.find(handle);
    return graph ? put(count, graph->size()) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t handle, unsigned long long) {
  return call([&](Context& c) {
    const Graph* graph = c.graphs.find(handle);
    return graph ? put(executable, c.executable_graphs.add(*graph)) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t handle, cudaGraphExecUpdateResultInfo* info) {
  return call([&](Context& c) {
    Graph* updated = c.executable_graphs.find(executable);
    const Graph* graph = c.graphs.find(handle);
    if (!updated || !graph) return cudaErrorInvalidValue;
    *updated = *graph;
    return put(info, cudaGraphExecUpdateResultInfo{cudaGraphExecUpdateSuccess, nullptr, nullptr});
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t, cudaStream_t) { return nothing_to_do(); }

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return with_stream(handle, [&](Context& c, Stream& stream) {
    const Graph* graph = c.executable_graphs.find(executable);
    if (!graph) return cudaErrorInvalidValue;
    // A copy, because other threads may destroy the graph while one of its host functions runs.
    for (const Work& work : Graph(*graph)) {
      if (const cudaError_t error = enqueue(c, stream, work); error || c.fault) return error;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&](Context& c) { return c.graphs.remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&](Context& c) { return c.executable_graphs.remove(executable); });
}

}  // extern "C"
}  // namespace gcl::cudart
