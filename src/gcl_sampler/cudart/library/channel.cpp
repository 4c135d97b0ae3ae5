#include "channel.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace gcl::cudart {
namespace {

constexpr uint32_t kStop = 0xffffffff;
constexpr char kTraceHasGone[] = "`gcl-sampler trace` has ended, so this program has no GPU";

// Starts a request and a reply alike. The numbers follow, and then the bytes.
struct Heading {
  uint32_t code;
  uint32_t number_count;
  uint64_t byte_count;
};

}  // namespace

void stop_program(const char* cause) {
  if (cause) std::fprintf(stderr, "error: %s.\n", cause);
  std::fflush(stdout);
  std::fflush(stderr);
  _exit(2);
}

Channel::Channel() : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const char* name = std::getenv("GCL_EMULATOR_SOCKET");
  if (!name) stop_program("this CUDA runtime works only under `gcl-sampler trace --emulate`");
  // The name is in the abstract namespace, which a leading zero byte selects.
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = strnlen(name, sizeof address.sun_path - 1);
  std::memcpy(address.sun_path + 1, name, length);
  if (connect(socket_, reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + 1 + length)) {
    stop_program(kTraceHasGone);
  }
}

Reply Channel::ask(Request request, const std::vector<uint64_t>& numbers, std::string_view bytes, int file) {
  Heading heading{static_cast<uint32_t>(request), static_cast<uint32_t>(numbers.size()), bytes.size()};
  std::string message(reinterpret_cast<const char*>(&heading), sizeof heading);
  message.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(uint64_t));
  send_all(message.append(bytes), file);

  receive_all(&heading, sizeof heading);
  if (heading.code == kStop) stop_program();
  Reply reply{static_cast<cudaError_t>(heading.code), std::vector<uint64_t>(heading.number_count),
              std::string(heading.byte_count, '\0')};
  receive_all(reply.numbers.data(), reply.numbers.size() * sizeof(uint64_t));
  receive_all(reply.bytes.data(), reply.bytes.size());
  return reply;
}

void Channel::close() { ::close(std::exchange(socket_, -1)); }

void Channel::send_all(std::string_view bytes, int file) {
  while (!bytes.empty()) {
    iovec part{const_cast<char*>(bytes.data()), bytes.size()};
    msghdr message{};
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof file)] = {};
    if (file >= 0) {
      message.msg_control = control;
      message.msg_controllen = sizeof control;
      cmsghdr* rights = CMSG_FIRSTHDR(&message);
      rights->cmsg_len = CMSG_LEN(sizeof file);
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), &file, sizeof file);
    }
    const ssize_t sent = sendmsg(socket_, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) stop_program(kTraceHasGone);
    bytes.remove_prefix(sent);
    file = -1;
  }
}

void Channel::receive_all(void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t received = recv(socket_, static_cast<char*>(data) + done, size - done, 0);
    if (received < 0 && errno == EINTR) continue;
    if (received <= 0) stop_program(kTraceHasGone);
    done += received;
  }
}

}  // namespace gcl::cudart
