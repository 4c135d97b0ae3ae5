#pragma once

#include <string>
#include <string_view>

namespace gcl {

// The tool's Compress. It is not in core/, so that the Python package builds without liblzma's headers.
std::string compress_xz(std::string_view bytes);

}  // namespace gcl
