// An xz encoder for trace text. Any xz decoder reads what it writes, and any bytes may be given to it.
//
// Nearly all of a trace repeats earlier lines. liblzma indexes every byte of those repeats, which takes
// several times as long as emulating the instructions. This encoder indexes only where a repeat breaks off.
#pragma once

#include <string>
#include <string_view>

namespace gcl {

// One complete stream, of less than 1 GiB of text. Streams back to back make a valid .xz file.
std::string compress_xz(std::string_view text);

}  // namespace gcl
