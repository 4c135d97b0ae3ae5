// Whole warps in columns, as traces.Records holds them.
#pragma once

#include <utility>

#include "scanner.hpp"

namespace gcl {

struct Columns {
    std::vector<int64_t> warp_block;
    std::vector<int32_t> warp_index;
    std::vector<int64_t> warp_offsets = {0};
    std::vector<uint32_t> instruction, mask;
    std::vector<int64_t> address_offsets = {0};
    std::vector<uint64_t> addresses;

    void add(const Record& record) {
        instruction.push_back(record.instruction->index);
        mask.push_back(record.mask);
        addresses.insert(addresses.end(), record.addresses.begin(), record.addresses.end());
        address_offsets.push_back(int64_t(addresses.size()));
    }

    void add_all(const Columns& other) {
        instruction.insert(instruction.end(), other.instruction.begin(), other.instruction.end());
        mask.insert(mask.end(), other.mask.begin(), other.mask.end());
        for (size_t record = 1; record < other.address_offsets.size(); ++record)
            address_offsets.push_back(int64_t(addresses.size()) + other.address_offsets[record]);
        addresses.insert(addresses.end(), other.addresses.begin(), other.addresses.end());
    }

    // Ends a warp. Real tracers can name lanes in an EXIT that go on running, so those are cleared.
    void close_warp(uint64_t block, uint32_t warp, const std::deque<Instruction>& instructions) {
        uint32_t later = 0;
        for (size_t record = mask.size(); record-- > size_t(warp_offsets.back());) {
            const uint32_t lanes = mask[record];
            const Instruction& executed = instructions[instruction[record]];
            if (executed.traits.exits && !executed.width) mask[record] &= ~later;
            later |= lanes;
        }
        warp_block.push_back(int64_t(block));
        warp_index.push_back(int32_t(warp));
        warp_offsets.push_back(int64_t(mask.size()));
    }
};

// Gathers a grouped trace into batches of whole blocks.
class Collector final : public Sink {
public:
    static constexpr size_t kBatchRecords = 1 << 18;

    Collector(const Shape& shape, uint64_t lines_before) : scanner(shape, *this, lines_before) {}

    void record(const Place&, const Record& record) override {
        if (!record.instruction->traits.marker) open_.add(record);
    }
    void end_warp(const Place& place) override { open_.close_warp(place.block, place.warp, scanner.instructions()); }
    void end_block() override {
        if (open_.mask.size() >= kBatchRecords) flush();
    }

    void finish() {
        scanner.finish();
        if (!open_.warp_block.empty()) flush();
    }
    std::vector<Columns> take() { return std::exchange(full_, {}); }

    Scanner scanner;

private:
    void flush() { full_.push_back(std::exchange(open_, {})); }

    Columns open_;
    std::vector<Columns> full_;
};

}  // namespace gcl
