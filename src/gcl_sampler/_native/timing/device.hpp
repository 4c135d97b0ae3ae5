// The whole GPU: deals blocks to SMs and moves time forward, one launch after another.
#pragma once

#include <functional>
#include <memory>

#include "machine.hpp"
#include "memory.hpp"
#include "program.hpp"
#include "recorder.hpp"

namespace timing {

struct Outcome {
    Counters counters;
    Recorder recorder;
};

class Device {
public:
    // Appends more blocks, or returns false at the end of the trace.
    using Reader = std::function<bool(Program&)>;

    explicit Device(const Machine& machine) : machine_(machine) {}
    Device(const Device&) = delete;

    const Machine& machine() const { return machine_; }

    // Reads blocks only as SMs have room for them. L1 starts empty; L2 is as the last launch left it.
    Outcome run(const Launch& launch, Detail detail, const Reader& read);
    // Puts a line into L2 between launches. See Cache::preload.
    void preload(std::uint64_t line, unsigned read, unsigned written, unsigned filled) {
        if (!memory_) memory_ = std::make_unique<Memory>(machine_, counters_);
        memory_->preload(line, read, written, filled);
    }

private:
    Machine machine_;
    Counters counters_;
    std::unique_ptr<Memory> memory_;  // absent until a launch has ended well
    Cycle clock_ = 0;
};

}  // namespace timing
