// The whole GPU: deals blocks to SMs and moves time forward, one launch after another.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "machine.hpp"
#include "memory.hpp"
#include "program.hpp"
#include "recorder.hpp"
#include "run.hpp"

namespace timing {

// The counters cover the skips too, but the recorder has only the cycles that were simulated in detail.
struct Outcome {
    Counters counters;
    Recorder recorder;
    History history;
};

class Device {
public:
    explicit Device(const Machine& machine) : machine_(machine) {}
    Device(const Device&) = delete;

    const Machine& machine() const { return machine_; }

    // Reads blocks only as SMs have room for them. L1 starts empty; L2 is as the last launch left it.
    Outcome run(const Launch& launch, Detail detail, const Manner& manner, const Reader& read);
    // Puts a line into L2 between launches. See Cache::preload.
    void preload(std::uint64_t line, unsigned read, unsigned written, unsigned filled) {
        if (!memory_) memory_ = std::make_unique<Memory>(machine_, counters_);
        memory_->preload(line, read, written, filled);
    }
    // See Memory::contents.
    std::vector<std::uint64_t> l2_contents() const {
        return memory_ ? memory_->contents() : std::vector<std::uint64_t>();
    }

private:
    Machine machine_;
    Counters counters_;
    std::unique_ptr<Memory> memory_;  // absent until a launch has ended well
    Cycle clock_ = 0;
};

}  // namespace timing
