// Every call that the tool makes to the CUDA driver. They act on the current context, and failures throw.
// They are kept apart from nvbit.h, which makes names such as cuMemAlloc mean their 32-bit ancestors.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/receiver.hpp"
#include "core/recording.hpp"

struct CUctx_st;
struct CUfunc_st;
struct CUlib_st;
struct CUmod_st;
struct CUstream_st;

namespace gcl {

struct Kernel {
  CUfunc_st* function;  // a true CUfunction, even if the program launched a CUkernel
  CUmod_st* module;
  std::uint32_t static_shared_bytes;
  std::uint32_t registers;
  std::uint32_t binary_version;
};

Kernel inspect_kernel(CUfunc_st* function_or_kernel);
CUmod_st* module_of(CUlib_st* library);  // null if it has none here
bool is_capturing(CUstream_st* stream);
void synchronise(CUctx_st* context);  // of any context; a fault is left for the program to find

// One context's ring, and the memory that its probes use.
// Never destroy one: the driver frees the device's part, and may call back for as long as the context lives.
class Link {
 public:
  explicit Link(Receiver::Consume consume);

  Word channel_address() const { return channel_; }
  // Once the work now in `stream` is done and the launch's packets are consumed, calls `finish` on a thread of
  // the driver. The program is not held up, but the stream is, until `finish` returns.
  void after_launch(CUstream_st* stream, Word word, std::function<void(const Counts&)> finish);
  void stop() { receiver_->stop(); }

 private:
  struct HostMemory;

  HostMemory* host_;
  Word tallies_ = 0;
  Word channel_ = 0;
  std::unique_ptr<Receiver> receiver_;
};

}  // namespace gcl
