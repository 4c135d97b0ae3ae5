// The few driver calls that the tool makes, on threads and host memory, with the rules that CUDA documents.
#pragma once

#include <condition_variable>
#include <cstring>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "nvbit.h"
#include "tests/cpu_warps.hpp"

struct CUstream_st {
  std::shared_future<void> last;
  bool capturing = false;

  void enqueue(std::function<void()> work) {
    cpu::require(!capturing, "the tool adds nothing to a stream that is being captured");
    last = std::async(std::launch::async, [before = last, work]() mutable {
      if (before.valid()) before.wait();
      before = {};
      work();
    });
  }
  void wait() const {
    if (last.valid()) last.wait();
  }
};

struct CUctx_st {};
struct CUmod_st {};

namespace fake {

inline CUstream_st streams[5];  // the null stream, two more, the per-thread one, and the tool's own
inline CUmod_st module;
inline bool inside_graph_launch = false;
inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

inline CUstream_st& stream(CUstream handle) {
  cpu::require(!inside_graph_launch, "the driver is not called from a graph node's callback");
  return handle == CU_STREAM_PER_THREAD ? streams[3] : handle ? *handle : streams[0];
}

inline bool any_capture() { return streams[1].capturing || streams[2].capturing; }

inline CUresult unsafe_during_capture() {
  cpu::require(!any_capture() || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED, "captures are left intact");
  return CUDA_SUCCESS;
}

inline CUresult enqueue(CUstream handle, std::function<void()> work) {
  stream(handle).enqueue(std::move(work));
  return CUDA_SUCCESS;
}

inline void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

}  // namespace fake

extern "C" {
CUresult cuGetErrorName(CUresult, const char** name) { return *name = "CUDA_ERROR", CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return std::swap(*mode, fake::capture_mode), CUDA_SUCCESS;
}
CUresult cuFuncGetModule(CUmodule* module, CUfunction) { return *module = &fake::module, CUDA_SUCCESS; }
CUresult cuLibraryGetModule(CUmodule* module, CUlibrary) { return *module = &fake::module, CUDA_SUCCESS; }
CUresult cuCtxPushCurrent_v2(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent_v2(CUcontext*) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() {
  cpu::require(!fake::any_capture(), "the context is not synchronised during a capture");
  for (auto& each : fake::streams) fake::stream(&each).wait();
  return CUDA_SUCCESS;
}
CUresult cuMemHostRegister_v2(void*, size_t, unsigned) { return fake::unsafe_during_capture(); }
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* host, unsigned) {
  return *address = reinterpret_cast<CUdeviceptr>(host), CUDA_SUCCESS;
}
CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t size) {
  *address = reinterpret_cast<CUdeviceptr>(std::memset(aligned_alloc(256, (size + 255) / 256 * 256), 0xab, size));
  return fake::unsafe_during_capture();
}
CUresult cuStreamCreate(CUstream* stream, unsigned) { return *stream = &fake::streams[4], CUDA_SUCCESS; }
CUresult cuStreamDestroy_v2(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { return fake::stream(stream).wait(), fake::unsafe_during_capture(); }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = fake::stream(stream).capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return fake::enqueue(stream, [=] { std::memset(fake::pointer(to), value, size); });
}
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return fake::enqueue(stream, [=] { std::memcpy(fake::pointer(to), from, size); });
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return fake::enqueue(stream, [=] { std::memcpy(to, fake::pointer(from), size); });
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  return fake::enqueue(stream, [=] {
    static std::mutex one_driver_thread;
    const std::lock_guard lock(one_driver_thread);
    function(argument);
  });
}
}
