// What sampling needs to know of an opcode. An unknown one is kOther, never an error.
#pragma once

#include <string_view>

#include "../opcodes/table.hpp"

namespace gcl {

inline bool is_global(Kind kind) { return kind >= kGlobalLoad && kind <= kGlobalAtomic; }
inline bool is_shared(Kind kind) { return kind >= kSharedLoad && kind <= kSharedAtomic; }

struct OpcodeTraits {
    Kind kind = kOther;
    bool generic = false;      // its address decides between global, shared and local
    bool exits = false;
    bool joins_block = false;  // waits for the block's other warps
    bool paired = false;       // raw traces hold two records for each execution
    bool bulk_copy = false;    // has the tensor copy's own address fields
    bool warp_group = false;   // may carry an end-of-group flag
    bool marker = false;       // inserted by the tracer around a spin loop, never executed
    bool opens_replay = false; // the first marker of such a pair
};

OpcodeTraits opcode_traits(std::string_view opcode);

}  // namespace gcl
