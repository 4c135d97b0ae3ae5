#include "core/xz.hpp"

#include <cstring>
#include <memory>
#include <vector>

#include "core/checksums.hpp"
#include "core/lzma.hpp"

namespace gcl {
namespace {

using namespace std::string_view_literals;

struct Match {
  std::uint32_t distance = 0;
  std::uint32_t length = 0;
  int saving = 0;  // roughly, in bytes of text
};

// Finds earlier text that the text at a place repeats. Places must be asked for in ascending order.
class MatchFinder {
 public:
  explicit MatchFinder(std::string_view text)
      : text_(text), table_bits_(text.size() < 1 << 18 ? 12 : 16), latest_(std::size_t{1} << table_bits_) {}

  Match find(std::size_t place, const std::array<std::uint32_t, 4>& recent) {
    place_ = place;
    best_ = {};
    if (place == 0 || text_.size() - place < sizeof(std::uint64_t)) return best_;
    // Amid text that is new, such as scattered addresses, only the start of a word is worth a search.
    const bool starts_word = text_[place - 1] <= ' ';
    if (place > matched_until_ + kPatience && !starts_word) return best_;
    search(recent, starts_word);
    if (best_.length) matched_until_ = place + best_.length;
    return best_;
  }

 private:
  // What a match costs to code, in bytes of text that would cost the same as literals.
  static constexpr int kRecentCost = 3, kNewCost = 7;
  static constexpr std::size_t kPatience = 4;
  static constexpr std::uint64_t kMixer = 0x9e37'79b9'7f4a'7c15;

  void search(const std::array<std::uint32_t, 4>& recent, bool starts_word) {
    for (const std::uint32_t distance : recent) {
      consider(distance, kRecentCost);
      if (best_.length == lzma::kLongestMatch) return;
    }
    if (place_ >= line_end_) consider_line();
    if (starts_word) consider_latest(word_at(place_), place_);
  }

  std::uint64_t word_at(std::size_t place) const {
    std::uint64_t word;
    std::memcpy(&word, text_.data() + place, sizeof word);
    return word;
  }

  // Tries the latest line that equals this one, and the latest with its PC and mask.
  void consider_line() {
    line_start_ = text_.rfind('\n', place_ - 1) + 1;
    line_end_ = std::min(text_.find('\n', place_), text_.size() - 1) + 1;
    if (line_end_ - line_start_ < 16) return;
    std::uint64_t hash = word_at(line_end_ - 8);
    for (std::size_t at = line_start_; at + 8 < line_end_; at += 8) hash = (hash ^ hash >> 29) * kMixer + word_at(at);
    consider_latest(hash, line_start_);
    consider_latest(word_at(line_start_) * kMixer + word_at(line_start_ + 8), line_start_);
  }

  void consider_latest(std::uint64_t key, std::size_t start) {
    std::uint32_t& latest = latest_[(key ^ key >> 32) * kMixer >> (64 - table_bits_)];
    if (latest < start) consider(start - latest, kNewCost);
    latest = start;
  }

  void consider(std::uint32_t distance, int cost) {
    const std::uint32_t most = std::min<std::size_t>(lzma::kLongestMatch + 7, text_.size() - place_) / 8 * 8;
    std::uint32_t length = 0;
    for (; length < most; length += 8) {
      if (const std::uint64_t difference = word_at(place_ + length) ^ word_at(place_ + length - distance)) {
        length += __builtin_ctzll(difference) / 8;
        break;
      }
    }
    length = std::min(length, lzma::kLongestMatch);
    if (int(length) - cost > best_.saving) best_ = {distance, length, int(length) - cost};
  }

  std::string_view text_;
  int table_bits_;
  std::vector<std::uint32_t> latest_;  // where each hash was last seen
  std::size_t place_ = 0, matched_until_ = 0, line_start_ = 0, line_end_ = 0;
  Match best_;
};

void append_little_endian(std::string& bytes, std::uint64_t number, int size) {
  for (int byte = 0; byte < size; ++byte) bytes += char(number >> 8 * byte);
}

void append_variable_length(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += char(number | 0x80);
  bytes += char(number);
}

void pad_to_words(std::string& bytes) { bytes.append(-bytes.size() % 4, '\0'); }

std::string with_crc32(std::string bytes) {
  pad_to_words(bytes);
  append_little_endian(bytes, crc32(bytes), 4);
  return bytes;
}

// LZMA2 cuts the coded text into chunks. Only the first resets the dictionary and the models.
// With every call inlined, the range coder lives in registers.
__attribute__((flatten)) void append_chunks(std::string& stream, std::string_view text) {
  constexpr std::size_t kMostText = (2 << 20) - lzma::kLongestMatch, kMostCoded = lzma::kMostChunkBytes - 64;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  const auto coder = std::make_unique<lzma::Coder>();
  const std::unique_ptr<std::uint8_t[]> chunk(new std::uint8_t[lzma::kMostChunkBytes]);
  MatchFinder finder(text);
  for (std::size_t place = 0; place < text.size();) {
    const std::size_t start = place, end = std::min(text.size(), start + kMostText);
    lzma::RangeCoder range(chunk.get());
    while (place < end && range.size() < kMostCoded) {
      if (const Match match = finder.find(place, coder->recent); match.length) {
        coder->match(range, match.distance, match.length);
        place += match.length;
      } else {
        coder->literal(range, bytes + place, place ? bytes[place - 1] : 0);
        ++place;
      }
    }
    const std::string_view coded = range.finish();
    const std::size_t last_text = place - start - 1, last_coded = coded.size() - 1;
    stream += {char((start ? 0x80 : 0xe0) | last_text >> 16), char(last_text >> 8), char(last_text),
               char(last_coded >> 8), char(last_coded)};
    if (start == 0) stream += char(lzma::kLiteralContextBits);
    stream += coded;
  }
  stream += '\0';
}

// One filter, LZMA2, with a dictionary that holds the whole text.
std::string block_header(std::size_t text_size) {
  char dictionary = 0;
  while (std::size_t{4096} << dictionary / 2 < text_size) dictionary += 2;
  return with_crc32({2, 0, 0x21, 1, dictionary});
}

}  // namespace

std::string compress_xz(std::string_view text) {
  constexpr auto kFlags = "\0\4"sv;  // the check is CRC64
  std::string stream("\xfd" "7zXZ\0"sv);
  append_little_endian(stream += kFlags, crc32(kFlags), 4);

  const std::size_t block_start = stream.size();
  append_chunks(stream += block_header(text.size()), text);
  std::string index("\0\1"sv);  // of one block
  append_variable_length(index, stream.size() - block_start + sizeof(std::uint64_t));
  append_variable_length(index, text.size());
  index = with_crc32(index);
  pad_to_words(stream);
  append_little_endian(stream, crc64(text), 8);

  std::string footer;
  append_little_endian(footer, index.size() / 4 - 1, 4);
  append_little_endian(stream += index, crc32(footer += kFlags), 4);
  return stream.append(footer).append("YZ");
}

}  // namespace gcl
