// One executed warp instruction:  pc mask ndst dst* opcode nsrc src* [gmma] width [mode addresses] [tail]
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "opcodes.hpp"
#include "text.hpp"

namespace gcl {

constexpr uint16_t kZeroRegister = 255;
constexpr uint16_t kUniformRegisters = 256;
constexpr uint64_t kBarrierIds = 16;

inline int lane_count(uint32_t mask) {
    mask -= mask >> 1 & 0x55555555;
    mask = (mask & 0x33333333) + (mask >> 2 & 0x33333333);
    return int(((mask + (mask >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24);
}

struct Registers {
    static constexpr size_t kMost = 15;
    uint16_t numbers[kMost] = {};
    uint16_t count = 0;

    const uint16_t* begin() const { return numbers; }
    const uint16_t* end() const { return numbers + count; }
};

struct Instruction {
    uint64_t pc = 0;
    std::string opcode;
    Registers destinations, sources;
    uint32_t width = 0;
    int64_t immediate = 0;

    OpcodeTraits traits;
    std::string operands;  // the text from ndst to width
    uint64_t digest = 0;
    uint32_t index = 0;
};

struct Record {
    const Instruction* instruction = nullptr;
    uint64_t source_line = 0;
    uint32_t mask = 0;
    std::vector<uint64_t> addresses;
    std::string_view tail;  // all that follows the width

    // Accel-Sim 2.0 takes a barrier's id from the first immediate, unless the record has the value of a
    // register for it. Tracers that keep only the last immediate leave the barrier's thread count there.
    bool has_count_for_barrier_id() const {
        return instruction->traits.joins_block && uint64_t(instruction->immediate) >= kBarrierIds && !instruction->width &&
               !(instruction->destinations.count && tail.find(" Val") != tail.npos);
    }
};

class RecordParser {
public:
    static constexpr size_t kMaxInstructions = 1 << 19;

    // The record stays valid until the next call.
    const Record& parse(Cursor& cursor, bool line_info);
    const std::deque<Instruction>& instructions() const { return instructions_; }

private:
    int64_t parse_tail(Cursor& cursor, const Instruction& instruction);
    void parse_lane_addresses(Cursor& cursor);
    void parse_bulk_addresses(Cursor& cursor);
    Instruction* parse_instruction(Cursor& cursor, uint64_t pc);

    Record record_;
    std::deque<Instruction> instructions_;
    std::unordered_map<uint64_t, Instruction*> by_digest_;
    // The instruction last seen at a PC, which saves parsing nearly every record in full.
    std::array<Instruction*, 4096> recent_by_pc_ = {};
};

// Whether the cursor is on the PC of a replay marker. A marker has no line number, even where records do.
inline bool at_marker(Cursor cursor) { return cursor.take_tokens("0000 ffffffff 0") && cursor.take_word("REPLAY_"); }

// How many numbers stand before the PC, or -1 if the line is not a record. No header announces them.
int count_leading_fields(std::string_view line);

}  // namespace gcl
