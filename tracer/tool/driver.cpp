#include "tool/driver.hpp"

#include <cuda.h>
#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <stdexcept>
#include <string>

#ifndef GCL_RING_SLOTS
#define GCL_RING_SLOTS 65536
#endif

namespace gcl {
namespace {

constexpr std::size_t kSlots = GCL_RING_SLOTS;
static_assert((kSlots & (kSlots - 1)) == 0, "the ring's size must be a power of two");

void check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  cuGetErrorName(result, &name);
  throw std::runtime_error(std::string("cannot ") + action + ": " + (name ? name : "unknown CUDA error"));
}

// While any stream is captured into a graph, allocating memory is an error unless the thread opts out.
class IgnoreCaptures {
 public:
  IgnoreCaptures() { cuThreadExchangeStreamCaptureMode(&mode_); }
  ~IgnoreCaptures() { cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

std::uint32_t attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  check(cuFuncGetAttribute(&value, which, function), "inspect a kernel");
  return value;
}

}  // namespace

Kernel inspect_kernel(CUfunction function) {
  int registers = 0;
  if (cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function) != CUDA_SUCCESS) {
    check(cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(function)), "inspect a kernel");
  }
  CUmodule module = nullptr;
  cuFuncGetModule(&module, function);  // needed only to notice an unloading
  return {function, module, attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
          attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS), attribute(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION)};
}

CUmodule module_of(CUlibrary library) {
  CUmodule module = nullptr;
  return cuLibraryGetModule(&module, library) == CUDA_SUCCESS ? module : nullptr;
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(cuStreamIsCapturing(stream, &status), "inspect a stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void synchronise(CUcontext context) {
  if (cuCtxPushCurrent(context) != CUDA_SUCCESS) return;
  cuCtxSynchronize();
  cuCtxPopCurrent(&context);
}

struct Link::HostMemory {
  Packet slots[kSlots];
  Tally tallies[kHandles];
  Word consumed;
};

Link::Link(Receiver::Consume consume) {
  // Ours, not the driver's, so that it cannot vanish under the receiver when the driver shuts down.
  void* memory = mmap(nullptr, sizeof(HostMemory), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  host_ = static_cast<HostMemory*>(memory);

  const IgnoreCaptures ignoring;
  CUdeviceptr mapped = 0;
  check(cuMemHostRegister(host_, sizeof(HostMemory), CU_MEMHOSTREGISTER_DEVICEMAP), "pin the ring");
  check(cuMemHostGetDevicePointer(&mapped, host_, 0), "map the ring");
  check(cuMemAlloc(&tallies_, sizeof host_->tallies + sizeof(Channel)), "allocate the counters");
  channel_ = tallies_ + sizeof host_->tallies;

  Channel channel{};
  channel.consumed = reinterpret_cast<Word*>(mapped + offsetof(HostMemory, consumed));
  channel.slots = reinterpret_cast<Packet*>(mapped + offsetof(HostMemory, slots));
  channel.tallies = reinterpret_cast<Tally*>(tallies_);
  channel.slot_count = kSlots;
  // A stream of our own, which neither waits for the program's work nor joins a capture.
  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  check(cuMemsetD8Async(tallies_, 0, sizeof host_->tallies, stream), "clear the counters");
  check(cuMemcpyHtoDAsync(channel_, &channel, sizeof channel, stream), "set up the ring");
  check(cuStreamSynchronize(stream), "set up the ring");
  cuStreamDestroy(stream);
  receiver_ = std::make_unique<Receiver>(host_->slots, kSlots, &host_->consumed, std::move(consume));
}

void Link::after_launch(CUstream stream, Word word, std::function<void(const Counts&)> finish) {
  Tally* const copy = &host_->tallies[word % kHandles];
  const CUdeviceptr tally = tallies_ + word % kHandles * sizeof(Tally);
  check(cuMemcpyDtoHAsync(copy, tally, sizeof(Tally), stream), "fetch a launch's counters");
  check(cuMemsetD8Async(tally, 0, sizeof(Tally), stream), "clear a launch's counters");

  using Task = std::function<void()>;
  auto task = std::make_unique<Task>([this, copy, finish = std::move(finish)] {
    const Counts counts = Counts::of(*copy);
    if (receiver_->wait_for(counts.tickets_end)) finish(counts);
  });
  const CUhostFn run = [](void* owned) { (*std::unique_ptr<Task>(static_cast<Task*>(owned)))(); };
  check(cuLaunchHostFunc(stream, run, task.get()), "follow a launch");
  task.release();
}

}  // namespace gcl
