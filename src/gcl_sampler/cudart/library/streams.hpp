// Streams, and the work that is given to them.
//
// Work is done at once, in the order of the calls. That is one of the orders that streams and events allow, so
// nothing ever has to wait. Only a stream that is being captured into a graph keeps its work for later.
#pragma once

#include <driver_types.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "handles.hpp"

namespace gcl::cudart {

class Context;

// A launch, a copy or the like. It is given the id of the stream that it runs on.
using Work = std::function<cudaError_t(Context&, uint64_t stream)>;
using Graph = std::vector<Work>;

struct Stream;

// Shared by the stream that began it and those that joined it by waiting for an event.
struct Capture {
  Graph graph;
  const Stream* origin;
  bool has_ended = false;
};

struct Stream {
  uint64_t id = 0;  // as traces show it: 0 for the default stream, then in order of creation
  unsigned flags = 0;
  int priority = 0;
  std::shared_ptr<Capture> capture;

  bool is_capturing() const { return capture && !capture->has_ended; }
};

struct Event {
  unsigned flags;
  std::optional<double> time_ms;
  std::shared_ptr<Capture> capture;  // in which it was last recorded
};

class Streams {
 public:
  cudaStream_t create(unsigned flags, int priority);
  cudaError_t destroy(cudaStream_t handle) { return created_.remove(handle); }
  // Null if the handle names no stream.
  Stream* find(cudaStream_t handle);

 private:
  Stream default_;
  Handles<cudaStream_t, Stream> created_;
};

// While one exists, stream 0 is the calling thread's own. build.py wraps calls in it to make the entry points
// that `nvcc --default-stream per-thread` uses.
struct PerThreadDefault {
  PerThreadDefault();
  ~PerThreadDefault();
};

// As call(), for a body that needs a stream.
cudaError_t with_stream(cudaStream_t handle, const std::function<cudaError_t(Context&, Stream&)>& body);

// Both do the work, or capture it. enqueue() needs the lock to be held, and submit() takes it.
cudaError_t enqueue(Context& context, Stream& stream, const Work& work);
cudaError_t submit(cudaStream_t handle, const Work& work);

}  // namespace gcl::cudart
