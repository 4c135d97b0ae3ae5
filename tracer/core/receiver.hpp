// The host's end of the ring: a thread that hands on packets while kernels run.
// It makes no CUDA call, so no lock in the driver can stall it, and with it the GPU.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "core/protocol.hpp"

namespace gcl {

class Receiver {
 public:
  // Gets packets that lie side by side, oldest first. It must not throw.
  using Consume = std::function<void(const Packet* packets, std::size_t count)>;

  // `slots` and `consumed` start out zeroed, and are the memory that the device sees.
  Receiver(const Packet* slots, std::size_t slot_count, Word* consumed, Consume consume);
  ~Receiver() { stop(); }

  // Waits until every ticket below `end` has been consumed. False if the receiver was stopped first.
  bool wait_for(Word end) const;
  void stop();

 private:
  void run();

  const Packet* slots_;
  std::size_t slot_count_;
  Word* consumed_;
  Consume consume_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace gcl
