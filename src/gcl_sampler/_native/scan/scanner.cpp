#include "scanner.hpp"

#include <algorithm>

namespace gcl {
namespace {

using std::to_string;

constexpr int kPlaceFields = 4, kClusterFields = 7, kCoreFields = 2;

bool take_setting(Cursor& cursor, std::initializer_list<std::string_view> words) {
    Cursor after = cursor;
    for (std::string_view word : words)
        if (!after.take_word(word)) return false;
    if (!after.take_word("=")) return false;
    cursor = after;
    return true;
}

// A simulator knows one spelling of each line between the records.
bool is_spelt_as_usual(std::string_view line) {
    for (std::string_view start : {"warp = ", "insts = ", "thread block = ", "#BEGIN_TB", "#END_TB"})
        if (line.substr(0, start.size()) == start) return true;
    return false;
}

// Whether the line holds a marker after this many fields.
bool marker_follows(std::string_view line, int fields) {
    Cursor cursor(line);
    while (fields-- > 0) cursor.token();
    return at_marker(cursor);
}

void expect_end(const Cursor& cursor) {
    if (!cursor.done()) cursor.expected("the end of the line");
}

}  // namespace

std::string Shape::coordinates(uint64_t block) const {
    return to_string(block % grid[0]) + "," + to_string(block / grid[0] % grid[1]) + "," +
           to_string(block / grid[0] / grid[1]);
}

void Scanner::feed(std::string_view text) {
    if (text.find_first_of('\r') != text.npos || text.find_first_of('\t') != text.npos) irregular_ = true;
    while (!text.empty()) {
        const size_t length = std::min(text.find('\n'), text.size());
        if (unfinished_line_.size() + length > kMaxLineBytes) {
            ++line_;
            throw Damage("the line is longer than the limit of 1 MiB.");
        }
        if (length == text.size()) {
            unfinished_line_ += text;
            return;
        }
        if (unfinished_line_.empty()) {
            scan_line(text.substr(0, length));
        } else {
            scan_line(unfinished_line_ += text.substr(0, length));
            unfinished_line_.clear();
        }
        text.remove_prefix(length + 1);
    }
}

void Scanner::finish() {
    const bool cut = !Cursor(unfinished_line_).done();
    if (cut) {
        irregular_ = true;
        if (state_ == State::kInWarp) {
            ++line_;
            warp_is_short("the file ends in the middle of a line,");
        }
        try {
            scan_line(unfinished_line_);
        } catch (const Damage& damage) {
            throw Damage(std::string("the file ends in the middle of a line: ") + damage.what());
        }
    }
    if (state_ == State::kRaw) return check_raw_warps();
    if (state_ == State::kInWarp) warp_is_short("the file ends");
    if (state_ != State::kStart && state_ != State::kBetweenBlocks)
        throw Damage("the file ends inside a block, before its #END_TB.");
    if (blocks_seen_ != shape_.block_count() && !shape_.one_sm)
        throw Damage("the grid has " + to_string(shape_.block_count()) + " blocks but the file ends after " +
                     to_string(blocks_seen_) + ".");
}

void Scanner::scan_line(std::string_view line) {
    ++line_;
    Cursor cursor(line);
    irregular_ |= cursor.rest().size() != line.size();
    if (cursor.done()) return;
    const bool starts_with_number = kHexDigits[uint8_t(cursor.peek())] < 16;
    if (state_ == State::kInWarp && starts_with_number) return scan_record(cursor);
    if (state_ == State::kStart && is_digit(cursor.peek())) state_ = State::kRaw;
    if (state_ == State::kRaw && cursor.peek() != '#') return scan_raw_record(cursor);
    irregular_ |= !is_spelt_as_usual(line);
    scan_structure(cursor);
}

void Scanner::scan_structure(Cursor cursor) {
    const bool begins = cursor.take_word("#BEGIN_TB"), ends = !begins && cursor.take_word("#END_TB");
    if (!begins && !ends && cursor.peek() == '#') {
        irregular_ = true;
        return;
    }
    switch (state_) {
        case State::kRaw:
            throw Damage("a block marker stands among raw records.");
        case State::kInWarp:
            if (begins || ends) warp_is_short("its block ends");
            if (take_setting(cursor, {"WARP"})) warp_is_short("the next warp starts");
            cursor.expected("a record");
        case State::kStart:
        case State::kBetweenBlocks:
            if (ends) throw Damage("#END_TB closes no block.");
            if (!begins) cursor.expected("#BEGIN_TB");
            state_ = State::kBlockOpened;
            return;
        case State::kBlockOpened:
            if (begins || ends) throw Damage("the block is empty.");
            return open_block(cursor);
        case State::kBetweenWarps:
            if (begins) throw Damage("a block begins before the last one's #END_TB.");
            return ends ? close_block() : open_warp(cursor);
        case State::kWarpOpened:
            if (!take_setting(cursor, {"INSTS"})) cursor.expected("`insts = …`");
            promised_ = cursor.at_most(UINT32_MAX, "the warp's instruction count");
            expect_end(cursor);
            if (promised_ == 0)
                throw Damage("warp " + to_string(place_.warp) + " of block " + shape_.coordinates(place_.block) + " is empty.");
            delivered_ = 0;
            lanes_ = {};
            state_ = State::kInWarp;
    }
}

uint64_t Scanner::read_block(Cursor& cursor, char separator) const {
    uint64_t block = 0, stride = 1;
    for (uint64_t size : shape_.grid) {
        block += stride * cursor.at_most(size - 1, "a block's coordinate in the grid", separator);
        stride *= size;
        if (separator == ',') cursor.take_word(",");
    }
    return block;
}

void Scanner::open_block(Cursor& cursor) {
    if (!take_setting(cursor, {"THREAD", "BLOCK"})) cursor.expected("`thread block = x,y,z`");
    place_ = {};
    place_.block = read_block(cursor, ',');
    expect_end(cursor);
    uint64_t& bits = block_bits_[place_.block / 64];
    if (bits >> place_.block % 64 & 1) throw Damage("block " + shape_.coordinates(place_.block) + " appears twice.");
    bits |= uint64_t{1} << place_.block % 64;
    warps_seen_ = 0;
    state_ = State::kBetweenWarps;
}

void Scanner::open_warp(Cursor& cursor) {
    if (cursor.take_word("CLUSTER")) {
        size_t field = take_setting(cursor, {"ID"}) ? 0 : take_setting(cursor, {"CTA"}) ? 3 : 6;
        if (field == 6 && !take_setting(cursor, {"RANK"})) cursor.expected("a cluster's id, cta or rank");
        for (const size_t last = std::min<size_t>(field + 3, kClusterFields); field < last; cursor.take_word(","))
            place_.cluster[field++] = cursor.decimal("a cluster coordinate", ',');
        place_.has_cluster = irregular_ = true;
        return;
    }
    if (!take_setting(cursor, {"WARP"})) {
        if (warps_seen_ && count_leading_fields(cursor.rest()) >= 0)
            throw Damage("warp " + to_string(place_.warp) + " promises " + to_string(promised_) + " instructions but has more.");
        cursor.expected("`warp = …` or #END_TB");
    }
    place_.warp = uint32_t(cursor.at_most(shape_.block_warps - 1, "the warp's number in its block"));
    expect_end(cursor);
    if (warps_seen_ >> place_.warp & 1) throw Damage("warp " + to_string(place_.warp) + " appears twice in its block.");
    warps_seen_ |= uint64_t{1} << place_.warp;
    state_ = State::kWarpOpened;
}

void Scanner::close_block() {
    const int warps = lane_count(uint32_t(warps_seen_)) + lane_count(uint32_t(warps_seen_ >> 32));
    if (uint32_t(warps) != shape_.block_warps)
        throw Damage("block " + shape_.coordinates(place_.block) +
                     (warps ? " has " + to_string(warps) + " of its " + to_string(shape_.block_warps) + " warps." : " is empty."));
    ++blocks_seen_;
    state_ = State::kBetweenBlocks;
    sink_.end_block();
}

void Scanner::learn_prefix(std::string_view line) {
    const int leading = count_leading_fields(line);
    if (leading < 0) throw Damage(quoted(line) + " is not a record: it has no PC, mask and opcode.");
    const int fields = leading - (shape_.line_info && !marker_follows(line, leading));
    const bool placed = fields == kPlaceFields || fields == kPlaceFields + kCoreFields ||
                        fields == kPlaceFields + kClusterFields || fields == kPlaceFields + kClusterFields + kCoreFields;
    if (!placed && (raw() || (fields != 0 && fields != kCoreFields)))
        throw Damage("the record has " + to_string(leading) + " numbers before its PC, which fits no " +
                     (raw() ? "raw" : "grouped") + " trace with line info " + (shape_.line_info ? "on." : "off."));
    prefix_fields_ = fields;
    if (fields != 0) irregular_ = true;
}

void Scanner::scan_record(Cursor& cursor) {
    if (prefix_fields_ < 0) learn_prefix(cursor.rest());
    for (int field = 0; field < prefix_fields_; ++field) cursor.decimal("a block, warp or core number");
    const Record& record = parser_.parse(cursor, shape_.line_info);
    irregular_ |= lanes_.update(record) || record.has_count_for_barrier_id();
    sink_.record(place_, record);
    if (++delivered_ == promised_) close_warp();
}

// Grouping a cut trace gives it counts that agree. A trace of a window of instructions has no EXIT at all.
void Scanner::close_warp() {
    any_warp_exited_ |= lanes_.exited != 0;
    if (!lanes_.exited && !stopped_line_) {
        stopped_ = place_;
        stopped_line_ = line_;
    }
    if (any_warp_exited_ && stopped_line_) {
        line_ = stopped_line_;
        throw Damage("warp " + to_string(stopped_.warp) + " of block " + shape_.coordinates(stopped_.block) +
                     " stops without an EXIT: the trace was cut short before it was grouped.");
    }
    sink_.end_warp(place_);
    state_ = State::kBetweenWarps;
}

void Scanner::scan_raw_record(Cursor& cursor) {
    if (prefix_fields_ < 0) learn_prefix(cursor.rest());
    place_.block = read_block(cursor, ' ');
    place_.warp = uint32_t(cursor.at_most(shape_.block_warps - 1, "the warp's number in its block"));
    int left = prefix_fields_ - kPlaceFields;
    if ((place_.has_cluster = left >= kClusterFields)) {
        for (uint64_t& field : place_.cluster) field = cursor.decimal("a cluster coordinate");
        left -= kClusterFields;
    }
    for (; left > 0; --left) cursor.decimal("a core number");
    const Record& record = parser_.parse(cursor, shape_.line_info);

    const uint64_t index = place_.block * shape_.block_warps + place_.warp;
    RawWarp& warp = raw_pages_[index / kPageWarps][index % kPageWarps];
    if (raw_pages_.size() > kMaxPages)
        throw Damage("the launch has more than the limit of " + to_string(kMaxPages * kPageWarps) + " warps for a raw trace.");
    warp.seen = true;
    // Of an asynchronous copy's two records, the second has the global addresses.
    if (record.instruction->traits.paired && (warp.awaits_pair = !warp.awaits_pair)) return;
    warp.lanes.update(record);
    sink_.record(place_, record);
}

// A raw trace has no counts: it is whole when every warp is there and has exited.
void Scanner::check_raw_warps() const {
    uint64_t seen = 0, first_unfinished = UINT64_MAX;
    for (const auto& [page, warps] : raw_pages_)
        for (uint64_t slot = 0; slot < kPageWarps; ++slot) {
            seen += warps[slot].seen;
            if (warps[slot].seen && !warps[slot].lanes.finished())
                first_unfinished = std::min(first_unfinished, page * kPageWarps + slot);
        }
    if (first_unfinished != UINT64_MAX)
        throw Damage("the file ends before warp " + to_string(first_unfinished % shape_.block_warps) + " of block " +
                     shape_.coordinates(first_unfinished / shape_.block_warps) + " exits.");
    const uint64_t expected = shape_.block_count() * shape_.block_warps;
    if (shape_.one_sm ? seen % shape_.block_warps != 0 : seen != expected)
        throw Damage("the grid has " + to_string(shape_.block_count()) + " blocks of " + to_string(shape_.block_warps) +
                     " warps but the file ends after " + to_string(seen) + " warps.");
}

void Scanner::warp_is_short(const char* what_came) const {
    throw Damage("warp " + to_string(place_.warp) + " promises " + to_string(promised_) + " instructions but " + what_came +
                 " after " + to_string(delivered_) + ".");
}

}  // namespace gcl
