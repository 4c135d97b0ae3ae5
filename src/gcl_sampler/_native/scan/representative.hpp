// A bounded record of the blocks that one SM would be dealt, and a digest of how they behave.
#pragma once

#include <algorithm>
#include <map>

#include "columns.hpp"
#include "footprint.hpp"

namespace gcl {

class Representative {
public:
    static constexpr uint64_t kMaxWarps = 256, kMaxRecords = 1 << 18;

    struct Warp {
        Columns records;
        uint64_t digest = 0;
        std::unordered_map<uint64_t, uint64_t> first_record_at;  // by first address
    };

    Representative(const Shape& shape, uint64_t sm_count) : one_sm_(shape.one_sm) {
        const uint64_t dealt = (shape.block_count() + sm_count - 1) / sm_count;
        const uint64_t room = std::max<uint64_t>(1, kMaxWarps / shape.block_warps);
        block_stride_ = sm_count * ((dealt + room - 1) / room);
        max_blocks_ = room;
        warp_records_ = kMaxRecords / (std::min(dealt, room) * shape.block_warps);
    }

    // The warp's record, or null if it is not kept.
    Warp* find(const Place& place) {
        if (!one_sm_) return place.block % block_stride_ ? nullptr : &warps_[place.key()];
        // A one-SM trace holds only this SM's blocks, and the first ones stand for it.
        if (std::find(first_blocks_.begin(), first_blocks_.end(), place.block) == first_blocks_.end()) {
            if (first_blocks_.size() == max_blocks_) return nullptr;
            first_blocks_.push_back(place.block);
        }
        return &warps_[place.key()];
    }

    void add(Warp& warp, const Record& record, Kind kind) const {
        const uint64_t position = warp.records.mask.size();
        if (position >= warp_records_ || warp.records.addresses.size() >= warp_records_ * 32) return;
        warp.records.add(record);
        warp.digest = mix(warp.digest + (uint64_t{kind} << 32 | record.mask), record.instruction->digest);
        if (record.addresses.empty()) return;
        const uint64_t first = record.addresses[0];
        uint64_t pattern = first % kLineBytes;
        for (uint64_t address : record.addresses) pattern = pattern * 0x9E3779B97F4A7C15ull + (address - first);
        warp.digest = mix(mix(warp.digest, pattern), warp.first_record_at.try_emplace(first, position).first->second);
    }

    std::vector<uint64_t> warp_digests() const {
        std::vector<uint64_t> digests;
        for (const auto& [key, warp] : warps_) digests.push_back(warp.digest);
        return digests;
    }

    Columns columns(const std::deque<Instruction>& instructions) const {
        Columns all;
        for (const auto& [key, warp] : warps_) {
            all.add_all(warp.records);
            all.close_warp(key >> 6, key & 63, instructions);
        }
        return all;
    }

private:
    bool one_sm_;
    uint64_t block_stride_, max_blocks_, warp_records_;
    std::vector<uint64_t> first_blocks_;
    std::map<uint64_t, Warp> warps_;
};

}  // namespace gcl
