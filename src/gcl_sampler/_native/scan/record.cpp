#include "record.hpp"

#include <algorithm>

namespace gcl {
namespace {

constexpr uint64_t kMaxWidth = 1 << 12;
constexpr uint64_t kMaxBulkAddresses = 1 << 18;

void parse_registers(Cursor& cursor, const char* what, Registers& registers) {
    for (uint64_t left = cursor.at_most(Registers::kMost, what); left > 0; --left) {
        const Cursor start = cursor;
        Cursor name(cursor.token());
        const bool uniform = name.take_word("U");
        if (name.take_word("P")) continue;  // some forks list predicates
        if (!name.take_word("R") || !(is_digit(name.peek()) || upper(name.peek()) == 'Z')) start.expected("a register");
        const auto number = uint16_t(name.take_word("Z") ? kZeroRegister : name.at_most(255, "a register's number"));
        const bool zero = number == kZeroRegister || (uniform && number == 63);
        registers.numbers[registers.count++] = zero ? kZeroRegister : uint16_t(number + (uniform ? kUniformRegisters : 0));
    }
}

std::string parse_opcode(Cursor& cursor) {
    const Cursor start = cursor;
    std::string opcode(cursor.token());
    // The disassembler prints ??? for a modifier that it does not know.
    const auto allowed = [](char c) { return is_letter(c) || is_digit(c) || c == '.' || c == '_' || c == '?'; };
    if (!is_letter(start.peek()) || opcode.size() > 200 || !std::all_of(opcode.begin(), opcode.end(), allowed))
        start.expected("an opcode");
    // Shapes such as 64x8x16 keep their spelling.
    if (upper(opcode[0]) != opcode[0]) std::transform(opcode.begin(), opcode.end(), opcode.begin(), upper);
    return opcode;
}

size_t count_numbers(Cursor cursor) {
    size_t count = 0;
    for (; cursor.at_number(); cursor.token()) ++count;
    return count;
}

}  // namespace

const Record& RecordParser::parse(Cursor& cursor, bool line_info) {
    if (line_info && !at_marker(cursor)) record_.source_line = cursor.decimal("a source line number");
    const uint64_t pc = cursor.hex("a PC");
    record_.mask = uint32_t(cursor.hex("a mask of 8 hex digits", 8, 8));

    Instruction*& instruction = recent_by_pc_[pc / 8 % recent_by_pc_.size()];
    Cursor guess = cursor;
    if (!instruction || instruction->pc != pc || !guess.take_tokens(instruction->operands) ||
        parse_tail(guess, *instruction) != instruction->immediate)
        instruction = parse_instruction(cursor, pc);
    record_.instruction = instruction;
    return record_;
}

Instruction* RecordParser::parse_instruction(Cursor& cursor, uint64_t pc) {
    const std::string_view text = cursor.rest();
    Instruction parsed;
    parsed.pc = pc;
    parse_registers(cursor, "the number of destinations", parsed.destinations);
    parsed.opcode = parse_opcode(cursor);
    parsed.traits = opcode_traits(parsed.opcode);
    parse_registers(cursor, "the number of sources", parsed.sources);
    // Only tracers that print two immediates print the end-of-group flag.
    if (parsed.traits.warp_group && count_numbers(cursor) >= 4) cursor.at_most(1, "the end-of-group flag");
    parsed.width = uint32_t(cursor.at_most(kMaxWidth, "the memory width"));
    std::string_view operands = text.substr(0, text.size() - cursor.rest().size());
    while (is_space(operands.back())) operands.remove_suffix(1);
    parsed.immediate = parse_tail(cursor, parsed);

    parsed.digest = mix(mix(mix(mix(0, pc), parsed.opcode), parsed.width), uint64_t(parsed.immediate));
    for (const Registers* registers : {&parsed.destinations, &parsed.sources}) {
        parsed.digest = mix(parsed.digest, registers->count);
        for (uint16_t number : *registers) parsed.digest = mix(parsed.digest, number);
    }
    Instruction*& known = by_digest_[mix(parsed.digest, operands)];
    if (known) return known;
    if (instructions_.size() == kMaxInstructions)
        throw Damage("the launch has more than the limit of " + std::to_string(kMaxInstructions) + " distinct instructions.");
    parsed.operands = operands;
    parsed.index = uint32_t(instructions_.size());
    return known = &instructions_.emplace_back(std::move(parsed));
}

// Reads the addresses, and returns the immediate. Whatever follows it differs between tracers and forks.
int64_t RecordParser::parse_tail(Cursor& cursor, const Instruction& instruction) {
    record_.tail = cursor.rest();
    record_.addresses.clear();
    if (instruction.traits.bulk_copy && cursor.at_hex_prefix())
        parse_bulk_addresses(cursor);
    else if (instruction.width)
        parse_lane_addresses(cursor);
    return cursor.at_number() ? int64_t(cursor.decimal("an immediate")) : 0;
}

void RecordParser::parse_lane_addresses(Cursor& cursor) {
    auto& addresses = record_.addresses;
    addresses.resize(size_t(lane_count(record_.mask)));
    const uint64_t mode = cursor.at_most(2, "the address mode");
    if (mode == 0) {
        for (uint64_t& address : addresses) {
            if (!cursor.at_hex_prefix()) cursor.expected("an address for each active lane");
            address = cursor.hex("an address");
        }
        return;
    }
    uint64_t address = cursor.hex("a base address");
    if (mode == 1) {
        const uint64_t stride = cursor.decimal("a stride");
        for (size_t lane = 0; lane < addresses.size(); ++lane) addresses[lane] = address + lane * stride;
        return;
    }
    for (size_t lane = 0; lane < addresses.size(); ++lane)
        addresses[lane] = address += lane ? cursor.decimal("an address delta for each further active lane") : 0;
}

void RecordParser::parse_bulk_addresses(Cursor& cursor) {
    cursor.hex("a barrier address");
    if (cursor.at_most(1, "the multicast flag")) cursor.hex("a block mask");
    cursor.decimal("a byte count");
    cursor.decimal("an out-of-bounds byte count");
    auto& addresses = record_.addresses;
    // The tracer drops out-of-bounds addresses but prints the full count.
    if (cursor.take_tokens("3")) {
        const uint64_t promised = cursor.at_most(kMaxBulkAddresses, "the number of addresses");
        while (addresses.size() < promised && cursor.at_hex_prefix()) addresses.push_back(cursor.hex("an address"));
    } else if (cursor.take_tokens("4")) {
        const uint64_t base = cursor.hex("a base address");
        const uint64_t promised = cursor.at_most(kMaxBulkAddresses, "the number of addresses");
        constexpr size_t kImmediates = 2;
        const size_t present = std::max(count_numbers(cursor), kImmediates) - kImmediates + 1;
        while (addresses.size() < std::min<uint64_t>(promised, present))
            addresses.push_back(addresses.empty() ? base : addresses.back() + cursor.decimal("an address delta"));
    } else {
        cursor.expected("address mode 3 or 4");
    }
}

int count_leading_fields(std::string_view line) {
    const auto is_mask = [](std::string_view token) {
        return token.size() == 8 && std::all_of(token.begin(), token.end(), [](char c) { return kHexDigits[uint8_t(c)] < 16; });
    };
    Cursor cursor(line);
    cursor.token();
    for (int fields = 0; !cursor.done(); ++fields) {
        if (!is_mask(cursor.token())) continue;
        // A large block number has 8 digits too, but is not followed by a count and then a name.
        Cursor after = cursor;
        if (after.token().size() <= 2 && is_letter(after.peek())) return fields;
    }
    return -1;
}

}  // namespace gcl
