// The text of a grouped trace.
#pragma once

#include "scanner.hpp"

namespace gcl {

inline void append_block_start(std::string& text, const Shape& shape, uint64_t block) {
    text += "#BEGIN_TB\n\nthread block = " + shape.coordinates(block) + "\n";
}

inline void append_block_end(std::string& text) { text += "\n#END_TB\n\n"; }

inline void append_warp_start(std::string& text, uint64_t warp, uint64_t records) {
    append_number(text += "\nwarp = ", warp);
    append_number(text += "\ninsts = ", records);
    text += '\n';
}

inline void append_pc_and_mask(std::string& text, uint64_t pc, uint32_t mask) {
    append_number(text, pc, 16, 4);
    append_number(text += ' ', mask, 16, 8);
    text += ' ';
}

// As the tracer compresses them: a stride for one unbroken run of lanes, otherwise deltas.
inline void append_addresses(std::string& text, uint32_t mask, const uint64_t* addresses, size_t count) {
    if (count == 0) {
        text += "1 0x0 0 ";
        return;
    }
    const uint32_t run = mask / (mask & (0 - mask));
    // The simulator reads a stride into an int.
    const auto fits_int = [](uint64_t step) { return int64_t(step) == int32_t(step); };
    bool strided = count >= 2 && (run & (run + 1)) == 0 && fits_int(addresses[1] - addresses[0]);
    for (size_t lane = 2; strided && lane < count; ++lane)
        strided = addresses[lane] - addresses[lane - 1] == addresses[1] - addresses[0];
    append_number(text += strided ? "1 0x" : "2 0x", addresses[0], 16);
    for (size_t lane = 1; lane < (strided ? 2 : count); ++lane)
        append_number(text += ' ', int64_t(addresses[lane] - addresses[lane - 1]));
    text += ' ';
}

// Records keep neither the barrier nor the byte counts of a bulk copy.
inline void append_bulk_addresses(std::string& text, const uint64_t* addresses, size_t count) {
    append_number(text += "0x0 0 0 0 3 ", count);
    for (size_t index = 0; index < count; ++index) append_number(text += " 0x", addresses[index], 16);
    text += ' ';
}

}  // namespace gcl
