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

// Returns the number of records.
uint64_t repair_exit_masks(std::string& records, bool line_info) {
    uint32_t later = 0;
    uint64_t count = 0;
    for (size_t end = records.size(); end > 0; ++count) {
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
        }
        later |= mask;
    }
    return count;
}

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
    append_tokens(text, record.tail);
    text += '\n';
    if (!scanner.raw()) return;
    waiting_bytes_ += text.size() - before + (before ? 0 : kBytesPerWaitingWarp);
    if (waiting_bytes_ > budget_bytes_) spill();
}

void Regrouper::end_warp(const Place& place) {
    emit_warp(place.key(), waiting_[place.key()]);
    waiting_.clear();
}

void Regrouper::spill() {
    for (auto& [key, text] : waiting_) {
        transfer_all(pwrite, spill_descriptor_, text.data(), text.size(), spilled_bytes_);
        pieces_.push_back({key, spilled_bytes_, text.size()});
        spilled_bytes_ += text.size();
    }
    waiting_.clear();
    waiting_bytes_ = 0;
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
    while (finished_ && !pieces_.empty() && output_.size() < kPieceBytes) {
        const uint64_t key = pieces_.front().key;
        std::string records;
        for (; !pieces_.empty() && pieces_.front().key == key; pieces_.pop_front()) {
            const Piece& piece = pieces_.front();
            if (piece.size == 0) {
                records += waiting_.extract(key).mapped();
                continue;
            }
            records.resize(records.size() + piece.size);
            transfer_all(pread, spill_descriptor_, &records[records.size() - piece.size], piece.size, piece.offset);
        }
        emit_warp(key, records);
    }
    if (finished_ && pieces_.empty()) emit_block_end();
    return std::exchange(output_, {});
}

void Regrouper::emit_warp(uint64_t key, std::string& records) {
    if (const uint64_t block = key >> 6; block != open_block_) {
        emit_block_end();
        append_block_start(output_, shape_, open_block_ = block);
        if (const auto cluster = clusters_.extract(block)) {
            const char* const before[] = {"cluster id = ", ",", ",", "\ncluster cta = ", ",", ",", "\ncluster rank = "};
            for (size_t field = 0; field < 7; ++field) append_number(output_ += before[field], cluster.mapped()[field]);
            output_ += '\n';
        }
    }
    append_warp_start(output_, key & 63, repair_exit_masks(records, shape_.line_info));
    output_ += records;
}

void Regrouper::emit_block_end() {
    if (std::exchange(open_block_, UINT64_MAX) != UINT64_MAX) append_block_end(output_);
}

}  // namespace gcl
