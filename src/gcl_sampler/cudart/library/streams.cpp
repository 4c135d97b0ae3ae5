#include "streams.hpp"

#include <algorithm>

#include "context.hpp"

namespace gcl::cudart {
namespace {

constexpr int kLeastPriority = 0, kGreatestPriority = -5;
constexpr double kWorkMilliseconds = 1;

thread_local bool zero_is_per_thread = false;
thread_local cudaStream_t own_stream = nullptr;

cudaError_t wait_for(cudaStream_t handle) {
  return with_stream(handle, [](Context&, Stream& stream) {
    return stream.is_capturing() ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
  });
}

}  // namespace

PerThreadDefault::PerThreadDefault() { zero_is_per_thread = true; }
PerThreadDefault::~PerThreadDefault() { zero_is_per_thread = false; }

cudaStream_t Streams::create(unsigned flags, int priority) {
  return created_.add({created_.count() + 1, flags, std::clamp(priority, kGreatestPriority, kLeastPriority), {}});
}

Stream* Streams::find(cudaStream_t handle) {
  if (handle == cudaStreamPerThread || (!handle && zero_is_per_thread)) {
    if (!own_stream) own_stream = create(cudaStreamDefault, kLeastPriority);
    handle = own_stream;
  }
  return !handle || handle == cudaStreamLegacy ? &default_ : created_.find(handle);
}

cudaError_t with_stream(cudaStream_t handle, const std::function<cudaError_t(Context&, Stream&)>& body) {
  return call([&](Context& c) {
    Stream* stream = c.streams.find(handle);
    return stream ? body(c, *stream) : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t enqueue(Context& context, Stream& stream, const Work& work) {
  if (stream.is_capturing()) {
    stream.capture->graph.push_back(work);
    return cudaSuccess;
  }
  context.clock_ms += kWorkMilliseconds;
  return work(context, stream.id);
}

cudaError_t submit(cudaStream_t handle, const Work& work) {
  return with_stream(handle, [&](Context& c, Stream& stream) { return enqueue(c, stream, work); });
}

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return call([&](Context& c) {
    return flags & ~cudaStreamNonBlocking ? cudaErrorInvalidValue : put(stream, c.streams.create(flags, priority));
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, kLeastPriority);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&](Context& c) { return c.streams.destroy(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return wait_for(stream); }

cudaError_t cudaStreamQuery(cudaStream_t stream) { return wait_for(stream); }

cudaError_t cudaDeviceSynchronize() { return nothing_to_do(); }

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return with_stream(handle, [&](Context&, Stream& stream) { return put(flags, stream.flags); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return with_stream(handle, [&](Context&, Stream& stream) { return put(priority, stream.priority); });
}

cudaError_t cudaStreamGetId(cudaStream_t handle, unsigned long long* id) {
  return with_stream(handle, [&](Context&, Stream& stream) { return put(id, stream.id); });
}

cudaError_t cudaStreamGetDevice(cudaStream_t handle, int* device) {
  return with_stream(handle, [&](Context&, Stream&) { return put(device, 0); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  put(least, kLeastPriority);
  put(greatest, kGreatestPriority);
  return nothing_to_do();
}

// A stream's attributes are hints about caching and waiting, which change no trace.
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*) {
  return nothing_to_do();
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t, cudaStream_t) { return nothing_to_do(); }

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  if (!function) return remember(cudaErrorInvalidValue);
  return submit(stream, [=](Context&, uint64_t) {
    const Unlock unlock;
    function(data);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags) {
  if (!callback || flags) return remember(cudaErrorInvalidValue);
  return submit(stream, [=](Context&, uint64_t) {
    const Unlock unlock;
    callback(stream, cudaSuccess, data);
    return cudaSuccess;
  });
}

}  // extern "C"
}  // namespace gcl::cudart
