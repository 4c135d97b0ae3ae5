// The connection to the `trace` command, which holds the emulator. ../protocol.py is the other end.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gcl::cudart {

// protocol.py says what each request carries.
enum class Request : uint32_t {
  kHello,
  kMap,
  kUnmap,
  kLoad,
  kFindKernel,
  kFindVariable,
  kRead,
  kWrite,
  kLaunch,
  kProfile,
  kRefused,
  kLacks,
  kDriver,
};

struct Reply {
  cudaError_t status;
  std::vector<uint64_t> numbers;
  std::string bytes;
};

class Channel {
 public:
  Channel();
  Channel(const Channel&) = delete;

  // Does not return if `trace` has gone or tells the program to stop. `file` is a descriptor to hand over.
  Reply ask(Request request, const std::vector<uint64_t>& numbers = {}, std::string_view bytes = {},
            int file = -1);

  // For a forked process, whose requests would mix with its parent's.
  void close();

 private:
  void send_all(std::string_view bytes, int file);
  void receive_all(void* data, size_t size);

  int socket_;
};

// Ends the program, with what it has printed so far flushed. Its exit handlers could call CUDA, so none runs.
[[noreturn]] void stop_program(const char* cause = nullptr);

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace gcl::cudart
