// An array that is written once and then read from front to back. A long one lies in a temporary file, so
// that a wave of long warps takes little memory.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace timing {

// A read-only mapping of a copy of some bytes in an unnamed file.
class Spill {
public:
    // Null if the bytes are too few to matter, or if no temporary file can take them.
    static std::unique_ptr<Spill> of(const void* data, std::size_t bytes);
    Spill(void* data, std::size_t bytes) : data_(data), bytes_(bytes) {}
    Spill(const Spill&) = delete;
    ~Spill();

    const void* data() const { return data_; }
    // Gives the memory back. Pages that are read again come from the file.
    void page_out() const;

private:
    void* data_;
    std::size_t bytes_;
};

template <typename T>
class Tape {
public:
    Tape() = default;
    explicit Tape(std::vector<T> items)
        : spill_(Spill::of(items.data(), items.size() * sizeof(T))), size_(items.size()) {
        if (!spill_) items_ = std::move(items);
        data_ = spill_ ? static_cast<const T*>(spill_->data()) : items_.data();
    }

    std::size_t size() const { return size_; }
    const T* data() const { return data_; }
    const T& operator[](std::size_t place) const { return data_[place]; }
    void page_out() const {
        if (spill_) spill_->page_out();
    }

private:
    std::unique_ptr<Spill> spill_;
    std::vector<T> items_;
    const T* data_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace timing
