// What each warp executed, kept until its block ends, since a trace lists one warp after another.
// A warp holds a bounded part of its log in memory. The rest waits in a temporary file.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "rows.hpp"

namespace gcl::emulator {

// Consecutive records, in the columns of Python's Records. Its first and last warp may be incomplete.
struct Piece {
  std::vector<int64_t> warp_block, warp_offsets{0}, address_offsets{0};
  std::vector<int32_t> warp_index;
  std::vector<uint32_t> instruction, mask;
  std::vector<uint64_t> addresses;
  std::vector<int64_t> warp_length;  // each warp's records in all pieces together

  void reserve(size_t records) {
    instruction.reserve(records);
    mask.reserve(records);
    address_offsets.reserve(records + 1);
    addresses.reserve(records * kLanes);
  }
};

struct SpillError : std::runtime_error {
  explicit SpillError(int error_number) : std::runtime_error(std::strerror(error_number)) {}
};

// Has no name, and is created when it is first needed.
class SpillFile {
 public:
  explicit SpillFile(std::string directory) : directory_(std::move(directory)) {}
  SpillFile(const SpillFile&) = delete;
  ~SpillFile();

  uint64_t append(const void* bytes, size_t size);  // returns their offset
  void overwrite(uint64_t offset, const void* bytes, size_t size);
  void read(uint64_t offset, void* bytes, size_t size) const;
  void clear() { end_ = 0; }

 private:
  std::string directory_;
  int descriptor_ = -1;
  uint64_t end_ = 0;
};

class WarpLog {
 public:
  struct Position {
    size_t segment, offset;
  };

  WarpLog(SpillFile& file, size_t segment_bytes);
  void clear();

  void add(uint32_t instruction, Mask mask) {
    if (used_ > segment_bytes_) spill();
    last_ = used_;
    put(Entry{instruction << kFormBits, mask});
    ++length_;
  }

  // Gives the last record an address for each lane of its mask.
  void add_addresses(const Row& addresses) {
    const Mask mask = last().mask;
    const uint64_t base = addresses[__builtin_ctz(mask)], stride = addresses[1] - addresses[0];
    const auto differences = [&](auto function) {
      return any_bits([&](int lane) { return function(addresses[lane] - base) & ones_in(mask, lane); });
    };
    uint64_t uneven = 0;
    for (int lane = 1; lane < kLanes; ++lane) uneven |= (addresses[lane] - addresses[lane - 1]) ^ stride;
    if (!uneven) {
      last().head |= uint32_t(Form::STRIDED);
      put(std::array<uint64_t, 2>{addresses[0], stride});
    } else if (!differences([](uint64_t offset) { return (offset + (1u << 15)) >> 16; })) {
      put_offsets<int16_t>(Form::NEAR, base, addresses);
    } else if (!differences([](uint64_t offset) { return (offset + (1u << 31)) >> 32; })) {
      put_offsets<int32_t>(Form::FAR, base, addresses);
    } else {
      put_offsets<int64_t>(Form::ANYWHERE, base, addresses);
    }
  }

  Mask& last_mask() { return last().mask; }
  Position last_position() const { return {spilled_.size(), last_}; }
  void remove(Position position);  // of a record without addresses
  int64_t length() const { return length_; }

  // Moves the oldest records to the piece until it holds `limit`. Nothing may be added afterwards.
  void drain(Piece& piece, size_t limit);
  bool is_drained() const { return drained_ == length_; }

 private:
  // What follows an entry: nothing, a base and a stride, or a base and 32 offsets of 2, 4 or 8 bytes.
  enum class Form : uint32_t { PLAIN, REMOVED, STRIDED, NEAR, FAR, ANYWHERE };
  static constexpr int kFormBits = 3;
  struct __attribute__((may_alias)) Entry {
    uint32_t head;  // the instruction, above the form
    Mask mask;
  };
  struct Segment {
    uint64_t offset, size;
  };
  static constexpr size_t kLargestRecord = sizeof(Entry) + sizeof(uint64_t) + sizeof(Row);

  Entry& last() { return *reinterpret_cast<Entry*>(bytes_.get() + last_); }

  template <typename Data>
  void put(const Data& data) {
    const size_t place = used_;
    used_ += sizeof data;
    std::memcpy(bytes_.get() + place, &data, sizeof data);
  }

  template <typename Offset>
  void put_offsets(Form form, uint64_t base, const Row& addresses) {
    std::array<Offset, kLanes> offsets;
    for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = addresses[lane] - base;
    last().head |= uint32_t(form);
    put(base);
    put(offsets);
  }

  template <typename Data>
  Data take();
  template <typename Offset>
  void take_offsets(Row& addresses);
  void spill();
  void load_next_segment();

  SpillFile& file_;
  size_t segment_bytes_;
  std::unique_ptr<uint8_t[]> bytes_;
  size_t used_ = 0, last_ = 0, taken_ = 0;
  std::vector<Segment> spilled_;
  size_t segments_loaded_ = 0;
  int64_t length_ = 0, drained_ = 0;
};

}  // namespace gcl::emulator
