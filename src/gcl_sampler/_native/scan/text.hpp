// Tokens and numbers of one line of a trace.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gcl {

// What is wrong with the trace. The scanner knows the line.
struct Damage : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline char upper(char c) { return c >= 'a' && c <= 'z' ? char(c - 'a' + 'A') : c; }
inline bool is_letter(char c) { return upper(c) >= 'A' && upper(c) <= 'Z'; }

inline constexpr auto kHexDigits = [] {
    std::array<uint8_t, 256> digits{};
    for (int c = 0; c < 256; ++c) {
        const int letter = c | 0x20;
        digits[c] = uint8_t(c >= '0' && c <= '9' ? c - '0' : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : 16);
    }
    return digits;
}();

inline std::string quoted(std::string_view text) {
    std::string shown = "'";
    for (char c : text.substr(0, 40)) shown += c >= ' ' && c <= '~' ? c : '?';
    return shown + "'";
}

// Always rests on the start of a token, or at the end.
class Cursor {
public:
    explicit Cursor(std::string_view text) : at_(text.data()), end_(at_ + text.size()) { skip_spaces(); }

    bool done() const { return at_ == end_; }
    char peek() const { return done() ? '\0' : *at_; }
    std::string_view rest() const { return {at_, size_t(end_ - at_)}; }
    bool at_number() const { return is_digit(peek()) || peek() == '-'; }
    bool at_hex_prefix() const { return end_ - at_ > 2 && at_[0] == '0' && upper(at_[1]) == 'X'; }

    std::string_view token() {
        const char* start = at_;
        while (at_ != end_ && !is_space(*at_)) ++at_;
        const std::string_view found(start, size_t(at_ - start));
        skip_spaces();
        return found;
    }

    // Consumes whole tokens that equal `text` exactly.
    bool take_tokens(std::string_view text) {
        if (rest().substr(0, text.size()) != text) return false;
        if (at_ + text.size() != end_ && !is_space(at_[text.size()])) return false;
        at_ += text.size();
        skip_spaces();
        return true;
    }

    // Consumes `word`, given in capitals, in any letter case.
    bool take_word(std::string_view word) {
        if (rest().size() < word.size()) return false;
        for (size_t i = 0; i < word.size(); ++i)
            if (upper(at_[i]) != word[i]) return false;
        at_ += word.size();
        skip_spaces();
        return true;
    }

    uint64_t hex(const char* what, int min_digits = 1, int max_digits = 16) {
        const char* digits = at_ + (at_hex_prefix() ? 2 : 0);
        const char* stop = digits;
        uint64_t value = 0;
        for (uint8_t digit; stop != end_ && (digit = kHexDigits[uint8_t(*stop)]) < 16; ++stop) value = value << 4 | digit;
        finish_number(stop, stop - digits >= min_digits && stop - digits <= max_digits, what);
        return value;
    }

    // Negative numbers wrap, as address arithmetic wants.
    uint64_t decimal(const char* what, char separator = ' ') {
        const bool negative = peek() == '-';
        const char* digits = at_ + negative;
        const char* stop = digits;
        uint64_t value = 0;
        for (; stop != end_ && is_digit(*stop); ++stop) value = value * 10 + uint64_t(*stop - '0');
        const std::string_view text(digits, size_t(stop - digits));
        const bool fits = !text.empty() && (text.size() < 20 || (text.size() == 20 && text <= "18446744073709551615"));
        finish_number(stop, fits, what, separator);
        return negative ? 0 - value : value;
    }

    uint64_t at_most(uint64_t limit, const char* what, char separator = ' ') {
        const uint64_t value = decimal(what, separator);
        if (value > limit)
            throw Damage(std::string(what) + " is " + std::to_string(int64_t(value)) + ", outside the limits of 0 to " +
                         std::to_string(limit) + ".");
        return value;
    }

    [[noreturn]] void expected(const char* what) const {
        if (done()) throw Damage(std::string("the line ends where ") + what + " should be.");
        throw Damage(std::string("expected ") + what + ", found " + quoted(Cursor(*this).token()) + ".");
    }

private:
    void skip_spaces() {
        while (at_ != end_ && is_space(*at_)) ++at_;
    }

    void finish_number(const char* stop, bool valid, const char* what, char separator = ' ') {
        if (!valid || (stop != end_ && !is_space(*stop) && *stop != separator)) expected(what);
        at_ = stop;
        skip_spaces();
    }

    const char* at_;
    const char* end_;
};

template <typename Integer>
void append_number(std::string& text, Integer value, int base = 10, size_t min_digits = 0) {
    char digits[24];
    const size_t length = size_t(std::to_chars(digits, digits + sizeof digits, value, base).ptr - digits);
    if (length < min_digits) text.append(min_digits - length, '0');
    text.append(digits, length);
}

inline uint64_t mix(uint64_t state, uint64_t value) {
    state = (state ^ value) * 0x9E3779B97F4A7C15ull + 0xD1B54A32D192ED03ull;
    state = (state ^ state >> 32) * 0xD6E8FEB86659FD93ull;
    return state ^ state >> 29;
}

inline uint64_t mix(uint64_t state, std::string_view text) {
    for (char c : text) state = (state ^ uint8_t(c)) * 0x100000001B3ull;
    return mix(state, text.size());
}

}  // namespace gcl
