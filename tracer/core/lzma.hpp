// The LZMA coder: turns literals and matches into bytes. Which matches to use is decided in xz.cpp.
// The models and their layout are fixed by the format, as the LZMA SDK's specification describes it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace gcl::lzma {

constexpr std::uint32_t kShortestMatch = 2;
constexpr std::uint32_t kLongestMatch = 273;
constexpr std::size_t kMostChunkBytes = 1 << 16;  // of coded bytes, in LZMA2
// A literal is modelled on this many upper bits of the byte before it. Four tell a digit from a space.
constexpr int kLiteralContextBits = 4;

// The chance that a bit is 0, in 2048ths.
struct Probability {
  std::uint16_t of_zero = 1024;
};

class RangeCoder {
 public:
  explicit RangeCoder(std::uint8_t* bytes) : start_(bytes), next_(bytes) { *next_++ = 0; }

  std::size_t size() const { return next_ - start_; }

  std::string_view finish() {
    for (int byte = 0; byte < 4; ++byte) shift();
    return {reinterpret_cast<const char*>(start_), size()};
  }

  // Has no branch on the bit, which the processor could not predict.
  void bit(Probability& probability, std::uint32_t bit) {
    const std::uint32_t chance = probability.of_zero, bound = (range_ >> 11) * chance, if_one = -bit;
    low_ += bound & if_one;
    range_ = bound + ((range_ - 2 * bound) & if_one);
    probability.of_zero = chance + ((2048 - chance) >> 5 & ~if_one) - (chance >> 5 & if_one);
    if (range_ < 1u << 24) shift();
  }

  // A number's bits from the highest down, each modelled on those before it.
  void tree(Probability* nodes, int bits, std::uint32_t number) {
    number |= 1u << bits;
    while (bits--) bit(nodes[number >> (bits + 1)], number >> bits & 1);
  }

  void reverse_tree(Probability* nodes, int bits, std::uint32_t number) {
    for (std::uint32_t node = 1; bits--; number >>= 1) {
      bit(nodes[node], number & 1);
      node = 2 * node + (number & 1);
    }
  }

  void unmodelled(int bits, std::uint32_t number) {
    while (bits--) {
      range_ >>= 1;
      low_ += range_ & -(number >> bits & 1);
      if (range_ < 1u << 24) shift();
    }
  }

 private:
  void shift() {
    if (low_ >> 32) {
      for (std::uint8_t* carried = next_ - 1; ++*carried == 0;) --carried;
    }
    *next_++ = low_ >> 24;
    low_ = (low_ & 0xff'ffff) << 8;
    range_ <<= 8;
  }

  std::uint64_t low_ = 0;
  std::uint32_t range_ = UINT32_MAX;
  std::uint8_t *start_, *next_;
};

class Coder {
 public:
  // The distances of the latest four matches, newest first. Using one again costs only a few bits.
  std::array<std::uint32_t, 4> recent{1, 1, 1, 1};

  // `place` points into the text; `before` is the byte that precedes it.
  void literal(RangeCoder& range, const std::uint8_t* place, std::uint8_t before) {
    range.bit(is_match_[state_], 0);
    Probability* nodes = literals_[before >> (8 - kLiteralContextBits)].data();
    if (state_ < kFirstStateAfterMatch) {
      range.tree(nodes, 8, *place);
    } else {
      // Bits are also modelled on the byte that would have continued the match, while they agree with it.
      std::uint32_t expected = *(place - recent[0]), agreeing = 0x100;
      for (std::uint32_t symbol = *place | 0x100; symbol < 0x1'0000;) {
        expected <<= 1;
        range.bit(nodes[agreeing + (expected & agreeing) + (symbol >> 8)], symbol >> 7 & 1);
        symbol <<= 1;
        agreeing &= ~(expected ^ symbol);
      }
    }
    state_ = state_ < 4 ? 0 : state_ < 10 ? state_ - 3 : state_ - 6;
  }

  void match(RangeCoder& range, std::uint32_t distance, std::uint32_t length) {
    const auto age = std::find(recent.begin(), recent.end(), distance) - recent.begin();
    const bool after_literal = state_ < kFirstStateAfterMatch;
    range.bit(is_match_[state_], 1);
    range.bit(is_recent_[state_], age < 4);
    if (age < 4) {
      range.bit(is_older_[0][state_], age > 0);
      if (age == 0) range.bit(is_long_[state_], 1);
      if (age > 0) range.bit(is_older_[1][state_], age > 1);
      if (age > 1) range.bit(is_older_[2][state_], age > 2);
      recent_lengths_.code(range, length);
      state_ = after_literal ? 8 : 11;
    } else {
      new_lengths_.code(range, length);
      code_distance(range, distance - 1, length);
      state_ = after_literal ? 7 : 10;
    }
    for (auto older = std::min<std::ptrdiff_t>(age, 3); older > 0; --older) recent[older] = recent[older - 1];
    recent[0] = distance;
  }

 private:
  static constexpr std::uint32_t kStates = 12, kFirstStateAfterMatch = 7;
  template <std::size_t Size>
  using Model = std::array<Probability, Size>;

  struct Lengths {
    Probability is_over_9, is_over_17;
    Model<8> short_ones, middle_ones;
    Model<256> long_ones;

    void code(RangeCoder& range, std::uint32_t length) {
      range.bit(is_over_9, length > 9);
      if (length <= 9) return range.tree(short_ones.data(), 3, length - kShortestMatch);
      range.bit(is_over_17, length > 17);
      if (length <= 17) return range.tree(middle_ones.data(), 3, length - 10);
      range.tree(long_ones.data(), 8, length - 18);
    }
  };

  // The slot gives the offset's highest two bits and their place, and the other bits follow.
  void code_distance(RangeCoder& range, std::uint32_t offset, std::uint32_t length) {
    const int other_bits = offset < 4 ? 0 : 30 - __builtin_clz(offset);
    const std::uint32_t slot = 2 * other_bits + (offset >> other_bits), rest = offset & ((1u << other_bits) - 1);
    range.tree(slots_[std::min(length - kShortestMatch, 3u)].data(), 6, slot);
    if (slot < near_offsets_.size()) return range.reverse_tree(near_offsets_[slot].data(), other_bits, rest);
    range.unmodelled(other_bits - 4, rest >> 4);
    range.reverse_tree(lowest_bits_.data(), 4, rest);
  }

  std::uint32_t state_ = 0;  // the kinds of the latest few symbols
  Model<kStates> is_match_, is_recent_, is_long_;
  std::array<Model<kStates>, 3> is_older_;
  Lengths new_lengths_, recent_lengths_;
  std::array<Model<64>, 4> slots_;
  std::array<Model<32>, 14> near_offsets_;
  Model<16> lowest_bits_;
  std::array<Model<0x300>, 1 << kLiteralContextBits> literals_;
};

}  // namespace gcl::lzma
