// The containers that the model's queues are made of. They allocate on first use, since short launches use few.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "machine.hpp"

namespace timing {

template <typename T>
class Queue {
public:
    bool empty() const { return size_ == 0; }
    int size() const { return size_; }
    const T& front() const { return items_[first_]; }
    const T& operator[](int place) const { return items_[(first_ + place) & last_place_]; }

    void push(const T& item) {
        if (size_ > last_place_) grow();
        items_[(first_ + size_++) & last_place_] = item;
    }

    T pop() {
        const T item = items_[first_];
        first_ = (first_ + 1) & last_place_;
        --size_;
        return item;
    }

private:
    void grow() {
        std::vector<T> larger(size_ == 0 ? 8 : 2 * size_);
        for (int place = 0; place < size_; ++place) larger[place] = (*this)[place];
        items_.swap(larger);
        first_ = 0;
        last_place_ = static_cast<int>(items_.size()) - 1;
    }

    std::vector<T> items_;  // a ring, whose size is a power of two
    int last_place_ = -1;
    int first_ = 0;
    int size_ = 0;
};

// A queue whose items may leave, in order, no earlier than the time that each was given.
template <typename T>
class DelayQueue {
public:
    bool empty() const { return items_.empty(); }
    int size() const { return items_.size(); }
    const T& front() const { return items_.front().item; }
    Cycle ready_at() const { return ready_at_; }
    Cycle ready_at(int place) const { return place < size() ? items_[place].ready_at : never; }

    void push(const T& item, Cycle ready_at) {
        if (empty()) ready_at_ = ready_at;
        items_.push({item, ready_at});
    }

    T pop() {
        const T item = items_.pop().item;
        ready_at_ = ready_at(0);
        return item;
    }

private:
    struct Delayed {
        T item;
        Cycle ready_at;
    };

    Cycle ready_at_ = never;  // the first item's, kept here because it is asked for in every cycle
    Queue<Delayed> items_;
};

// Items that are known by a number, which is used again once it is released.
template <typename T>
class Pool {
public:
    T& operator[](int number) { return items_[number]; }

    int add(const T& item) {
        if (free_.empty()) {
            items_.push_back(item);
            return static_cast<int>(items_.size()) - 1;
        }
        const int number = free_.back();
        free_.pop_back();
        items_[number] = item;
        return number;
    }

    void release(int number) { free_.push_back(number); }
    bool empty() const { return free_.size() == items_.size(); }

    // Those in use.
    std::vector<int> numbers() const {
        std::vector<bool> is_free(items_.size());
        for (const int number : free_) is_free[number] = true;
        std::vector<int> used;
        for (std::size_t number = 0; number < items_.size(); ++number)
            if (!is_free[number]) used.push_back(static_cast<int>(number));
        return used;
    }

private:
    std::vector<T> items_;
    std::vector<int> free_;
};

}  // namespace timing
