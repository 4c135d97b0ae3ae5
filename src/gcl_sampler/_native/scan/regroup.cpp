#include "regroup.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "format.hpp"

namespace gcl {
namespace {

constexpr size_t kPieceBytes = 1 << 20;
constexpr size_t kMaxWarpBytesInMemory = 4 << 20;
constexpr size_t kBytesPerWaitingWarp = 96;

template <typename Transfer>
void transfer_all(Transfer transfer, int descriptor, char* data, size_t size, uint64_t offset) {
    while (size > 0) {
        const ssize_t done = transfer(descriptor, data, size, off_t(offset));
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) throw std::system_error(done < 0 ? errno : EIO, std::generic_category());
        data += done;
        size -= size_t(done);
        offset += uint64_t(done);
    }
}

void append_tokens(std::string& text, std::string_view tokens) {
    for (Cursor cursor(tokens); !cursor.done();) text.append(cursor.token()) += ' ';
}

// Walks one warp's records backwards, a part at a time, and clears from each EXIT the lanes that run on.
struct ExitRepair {
    bool line_info;
    uint32_t later = 0;
    uint64_t record_count = 0;

    // Returns whether the text changed.
    bool repair(std::string& records) {
        bool changed = false;
        for (size_t end = records.size(); end > 0; ++record_count) {
            const size_t start = records.rfind('\n', end - 2) + 1;
            Cursor cursor(std::string_view(records).substr(start, end - 1 - start));
            end = start;
            if (at_marker(cursor)) continue;
            if (line_info) cursor.token();
            cursor.token();
            const auto mask_at = size_t(cursor.rest().data() - records.data());
            const auto mask = uint32_t(cursor.hex("a mask"));
            if (mask & later && cursor.take_tokens("0") && cursor.take_word("EXIT")) {
                std::string repaired;
                append_number(repaired, mask & ~later, 16, 8);
                records.replace(mask_at, 8, repaired);
                changed = true;
            }
            later |= mask;
        }
        return changed;
    }
};

}  // namespace

void Regrouper::record(const Place& place, const Record& record) {
    if (keep_clusters_ && place.has_cluster && place.block != open_block_) clusters_.try_emplace(place.block, place.cluster);
    std::string& text = waiting_[place.key()];
    const size_t before = text.size();
    const bool marker = record.instruction->traits.marker;
    if (shape_.line_info && !marker) {
        append_number(text, record.source_line);
        text += ' ';
    }
    append_pc_and_mask(text, marker ? 0 : record.instruction->pc, marker ? UINT32_MAX : record.mask);
    append_tokens(text, record.instruction->operands);
    Cursor tail(record.tail);
    if (record.has_count_for_barrier_id()) {
        // The id is lost. Barrier 0 for the whole block is what earlier simulators make of every barrier.
        tail.token();
        text += "0 ";
    }
    append_tokens(text, tail.rest());
    text += '\n';
    waiting_bytes_ += text.size() - before + (before ? 0 : kBytesPerWaitingWarp);
    if (text.size() > kMaxWarpBytesInMemory) {
        waiting_bytes_ -= text.size() + kBytesPerWaitingWarp;
        spill(place.key(), text);
        waiting_.erase(place.key());
    } else if (waiting_bytes_ > budget_bytes_) {
        for (auto& [key, records] : waiting_) spill(key, records);
        waiting_.clear();
        waiting_bytes_ = 0;
    }
}

void Regrouper::end_warp(const Place& place) {
    emit_warp(place.key());
    waiting_bytes_ = 0;
}

void Regrouper::spill(uint64_t key, std::string& text) {
    // Once all of the file has been taken, its room is used again.
    if (pieces_.empty() && segments_.empty()) spilled_bytes_ = 0;
    transfer_all(pwrite, spill_descriptor_, text.data(), text.size(), spilled_bytes_);
    pieces_.push_back({key, spilled_bytes_, text.size()});
    spilled_bytes_ += text.size();
}

void Regrouper::finish() {
    scanner.finish();
    // An empty piece stands for what is still in memory, and sorts after its warp's spilled ones.
    for (const auto& [key, text] : waiting_) pieces_.push_back({key, UINT64_MAX, 0});
    std::sort(pieces_.begin(), pieces_.end(),
              [](const Piece& a, const Piece& b) { return std::tie(a.key, a.offset) < std::tie(b.key, b.offset); });
    finished_ = true;
}

std::string Regrouper::take() {
    while (finished_ && !pieces_.empty() && segments_.empty() && output_.size() < kPieceBytes) emit_warp(pieces_.front().key);
    if (finished_ && pieces_.empty()) emit_block_end();
    if (segments_.empty()) return std::exchange(output_, {});
    std::string taken;
    for (; !segments_.empty() && taken.size() < kPieceBytes; segments_.pop_front()) {
        const Segment& segment = segments_.front();
        const size_t start = (taken += segment.text).size();
        taken.resize(start + segment.size);
        transfer_all(pread, spill_descriptor_, &taken[start], segment.size, segment.offset);
    }
    return taken;
}

// The warp's records are the first of `pieces_`, and then what waits in memory.
void Regrouper::emit_warp(uint64_t key) {
    const auto waiting = waiting_.extract(key);
    std::string last = waiting ? std::move(waiting.mapped()) : std::string(), part;
    const auto end = std::find_if(pieces_.begin(), pieces_.end(), [key](const Piece& piece) { return piece.key != key; });
    ExitRepair exits{shape_.line_info};
    exits.repair(last);
    for (auto piece = std::make_reverse_iterator(end); piece != pieces_.rend(); ++piece) {
        part.resize(piece->size);
        transfer_all(pread, spill_descriptor_, part.data(), part.size(), piece->offset);
        if (exits.repair(part)) transfer_all(pwrite, spill_descriptor_, part.data(), part.size(), piece->offset);
    }

    if (const uint64_t block = key >> 6; block != open_block_) {
        emit_block_end();
        append_block_start(output_, shape_, open_block_ = block);
        if (const auto cluster = clusters_.extract(block)) {
            const char* const before[] = {"cluster id = ", ",", ",", "\ncluster cta = ", ",", ",", "\ncluster rank = "};
            for (size_t field = 0; field < 7; ++field) append_number(output_ += before[field], cluster.mapped()[field]);
            output_ += '\n';
        }
    }
    append_warp_start(output_, key & 63, exits.record_count);
    for (auto piece = pieces_.begin(); piece != end; ++piece)
        if (piece->size) segments_.push_back({std::exchange(output_, {}), piece->offset, piece->size});
    pieces_.erase(pieces_.begin(), end);
    output_ += last;
}

void Regrouper::emit_block_end() {
    if (std::exchange(open_block_, UINT64_MAX) != UINT64_MAX) append_block_end(output_);
}

}  // namespace gcl
