// The two cyclic redundancy checks of the xz format.
#pragma once

#include <cstdint>
#include <string_view>

namespace gcl {

std::uint32_t crc32(std::string_view bytes);
std::uint64_t crc64(std::string_view bytes);

}  // namespace gcl
