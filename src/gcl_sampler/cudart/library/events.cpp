// Events. All work is done when its call returns, so an event has always happened.
#include "context.hpp"

namespace gcl::cudart {
namespace {

// Programs divide by the time between two events, so it is never zero.
constexpr double kEventMilliseconds = 0.001;

cudaError_t require_event(cudaEvent_t event) {
  return call([&](Context& c) { return c.events.find(event) ? cudaSuccess : cudaErrorInvalidResourceHandle; });
}

cudaError_t stamp(Context& c, cudaEvent_t handle) {
  if (Event* event = c.events.find(handle)) event->time_ms = c.clock_ms += kEventMilliseconds;
  return cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  constexpr unsigned known = cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess;
  return call([&](Context& c) {
    return flags & ~known ? cudaErrorInvalidValue : put(event, c.events.add({flags, {}, {}}));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&](Context& c) { return c.events.remove(event); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t stream_handle, unsigned flags) {
  return with_stream(stream_handle, [&](Context& c, Stream& stream) {
    Event* event = c.events.find(handle);
    if (!event) return cudaErrorInvalidResourceHandle;
    event->capture = stream.capture;
    if (!stream.is_capturing()) return stamp(c, handle);
    if (!(flags & cudaEventRecordExternal)) return cudaSuccess;
    return enqueue(c, stream, [=](Context& later, uint64_t) { return stamp(later, handle); });
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t handle, unsigned) {
  return with_stream(stream_handle, [&](Context& c, Stream& stream) {
    const Event* event = c.events.find(handle);
    if (!event) return cudaErrorInvalidResourceHandle;
    if (event->capture && !event->capture->has_ended) stream.capture = event->capture;
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return require_event(event); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return require_event(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start_handle, cudaEvent_t end_handle) {
  return call([&](Context& c) {
    const Event *start = c.events.find(start_handle), *end = c.events.find(end_handle);
    for (const Event* event : {start, end}) {
      if (!event || !event->time_ms || event->flags & cudaEventDisableTiming) return cudaErrorInvalidResourceHandle;
    }
    return put(milliseconds, *end->time_ms - *start->time_ms);
  });
}

}  // extern "C"
}  // namespace gcl::cudart
