#include "core/receiver.hpp"

#include <algorithm>
#include <chrono>

namespace gcl {
namespace {

constexpr std::size_t kBatch = 256;  // slots are handed back to the device at least this often
constexpr std::chrono::microseconds kNap{50};

}  // namespace

Receiver::Receiver(const Packet* slots, std::size_t slot_count, Word* consumed, Consume consume)
    : slots_(slots),
      slot_count_(slot_count),
      consumed_(consumed),
      consume_(std::move(consume)),
      thread_([this] { run(); }) {}

void Receiver::run() {
  for (Word next = 0; !stopping_;) {
    const std::size_t first = next % slot_count_;
    const std::size_t most = std::min(kBatch, slot_count_ - first);
    std::size_t count = 0;
    while (count < most && __atomic_load_n(&slots_[first + count].stamp, __ATOMIC_ACQUIRE) == next + count + 1) {
      ++count;
    }
    if (count == 0) {
      std::this_thread::sleep_for(kNap);
      continue;
    }
    consume_(slots_ + first, count);
    next += count;
    __atomic_store_n(consumed_, next, __ATOMIC_RELEASE);
  }
}

bool Receiver::wait_for(Word end) const {
  while (__atomic_load_n(consumed_, __ATOMIC_ACQUIRE) < end) {
    if (stopping_) return false;
    std::this_thread::sleep_for(kNap);
  }
  return true;
}

void Receiver::stop() {
  if (!stopping_.exchange(true)) thread_.join();
}

}  // namespace gcl
