// Limits on bandwidth and on requests in flight.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "machine.hpp"

namespace timing {

// Serves one request every `period` cycles. A request's whole journey is booked when it issues, so
// bookings come out of order. Hence a calendar: with only a "next free" time, a booking far ahead
// would hold up all the earlier ones.
class Port {
public:
    explicit Port(double period = 1) : period_(period), rate_(1 / period) {}

    // Takes the first free slot that is not over by `time`, and returns when service starts.
    Cycle book(Cycle time) {
        const std::int64_t slot = std::max(slot_at(time) - first_slot_, std::int64_t{0});
        std::size_t word = slot / word_slots;
        std::uint64_t open = ~taken(word) & (~0ull << slot % word_slots);
        while (open == 0) open = ~taken(++word);
        const int bit = __builtin_ctzll(open);
        taken(word) |= 1ull << bit;
        const std::int64_t booked = first_slot_ + static_cast<std::int64_t>(word) * word_slots + bit;
        return std::max(time, static_cast<Cycle>(booked * period_));
    }

    // Keeps the calendar short. Nothing may be booked before `time` afterwards.
    void forget_before(Cycle time) {
        const std::int64_t words = (slot_at(time) - first_slot_) / word_slots;
        taken_.erase(taken_.begin(), taken_.begin() + std::min<std::int64_t>(words, taken_.size()));
        first_slot_ += words * word_slots;
    }

private:
    static constexpr int word_slots = 64;

    std::int64_t slot_at(Cycle time) const { return static_cast<std::int64_t>(time * rate_); }

    std::uint64_t& taken(std::size_t word) {
        if (word >= taken_.size()) taken_.resize(word + 1);
        return taken_[word];
    }

    double period_;
    double rate_;
    std::int64_t first_slot_ = 0;
    std::vector<std::uint64_t> taken_;
};

// A queue of `size` places: a request may enter once the one `size` before it has left.
class Window {
public:
    explicit Window(int size) : size_(size) {}

    Cycle opens() const { return next_ < leaves_.size() ? leaves_[next_] : 0; }

    void hold_until(Cycle time) {
        // Places are made on first use, since short launches use few.
        (next_ < leaves_.size() ? leaves_[next_] : leaves_.emplace_back()) = time;
        if (++next_ == size_) next_ = 0;
    }

private:
    std::size_t size_;
    std::vector<Cycle> leaves_;
    std::size_t next_ = 0;
};

}  // namespace timing
