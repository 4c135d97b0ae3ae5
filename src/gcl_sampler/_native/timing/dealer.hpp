// Hands out a launch's blocks in trace order, and reads them only as they are needed.
#pragma once

#include <functional>
#include <utility>

#include "program.hpp"

namespace timing {

// Appends more blocks, or returns false at the end of the trace.
using Reader = std::function<bool(Program&)>;

class Dealer {
public:
    Dealer(Program& program, const Reader& read) : program_(program), read_(read) {}

    bool has_blocks() {
        while (program_.blocks.empty() && more_to_read_) more_to_read_ = read_(program_);
        return !program_.blocks.empty();
    }

    Block deal() {
        Block block = std::move(program_.blocks.front());
        program_.blocks.pop_front();
        block.turn = dealt_++;
        return block;
    }

    std::int64_t dealt() const { return dealt_; }

private:
    Program& program_;
    const Reader& read_;
    bool more_to_read_ = true;
    std::int64_t dealt_ = 0;
};

}  // namespace timing
