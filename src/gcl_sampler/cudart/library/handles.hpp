// Objects that the program holds by handle. A handle is never used twice, so a stale one is always noticed.
#pragma once

#include <map>

#include "channel.hpp"

namespace gcl::cudart {

template <typename Handle, typename Object>
class Handles {
 public:
  Handle add(Object object) {
    const auto handle = static_cast<Handle>(pointer_to(++last_));
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Object* find(Handle handle) {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : &found->second;
  }

  cudaError_t remove(Handle handle) { return objects_.erase(handle) ? cudaSuccess : cudaErrorInvalidResourceHandle; }

  // How many there have been.
  uint64_t count() const { return last_ - kReserved; }

 private:
  // CUDA gives small values a meaning, as in cudaStreamPerThread.
  static constexpr uint64_t kReserved = 0x1000;

  std::map<Handle, Object> objects_;
  uint64_t last_ = kReserved;
};

}  // namespace gcl::cudart
