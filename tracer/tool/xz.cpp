#include "tool/xz.hpp"

#include <lzma.h>

#include <stdexcept>

#include "core/output.hpp"

namespace gcl {

std::string compress_xz(std::string_view bytes) {
  std::string stream(lzma_stream_buffer_bound(bytes.size()), '\0');
  std::size_t size = 0;
  const lzma_ret result = lzma_easy_buffer_encode(
      kXzPreset, LZMA_CHECK_CRC64, nullptr, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(),
      reinterpret_cast<std::uint8_t*>(stream.data()), &size, stream.size());
  if (result != LZMA_OK) throw std::runtime_error("xz compression failed with code " + std::to_string(result));
  stream.resize(size);
  return stream;
}

}  // namespace gcl
