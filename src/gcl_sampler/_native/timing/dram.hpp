// One DRAM channel: its queue, its banks' rows, and the least gaps between its commands.
#pragma once

#include <cstdint>
#include <vector>

#include "addresses.hpp"
#include "containers.hpp"
#include "machine.hpp"

namespace timing {

// A read of one sector, or the write-back of a line's dirty ones.
struct Transfer {
    DramPlace place;
    int bursts;
    bool write;
    int slice;
    int cache_place;  // that a read fills
};

class Channel {
public:
    explicit Channel(const Machine& machine);

    bool has_room() const;
    void accept(const Transfer& transfer, Cycle now) { approaching_.push(transfer, now + machine_.dram_latency); }
    void tick(Cycle now);
    Cycle next_event(Cycle now) const;

    DelayQueue<Transfer> finished_reads;

private:
    // From here on, times are in the DRAM's own cycles.
    enum class Command : std::uint8_t { precharge, activate, column };

    struct Bank {
        std::vector<Transfer> waiting;
        Transfer serving{};  // while it has bursts left
        bool open = false;
        std::uint64_t row = 0;
        int group = 0;
        Cycle may_precharge = 0, may_activate = 0, may_read = 0, may_write = 0;

        Command next_command() const;
    };
    struct BankGroup {
        Cycle may_column = 0, may_precharge = 0;
    };

    void take_next(Bank& bank, Cycle time);
    void choose_command(Cycle earliest);
    Cycle allowed_at(const Bank& bank) const;
    void issue(int bank, Cycle time);
    void transfer_burst(Bank& bank, Cycle time);

    const Machine& machine_;
    const DramTiming& timing_;
    DelayQueue<Transfer> approaching_;
    int waiting_ = 0;
    std::vector<Bank> banks_;
    std::vector<BankGroup> groups_;
    std::uint64_t serving_banks_ = 0;  // a bit for each
    int first_bank_ = 0;               // wins a tie
    int chosen_bank_ = 0;
    Cycle chosen_time_ = never;
    Cycle may_column_ = 0, may_row_ = 0, may_activate_ = 0, may_read_ = 0, may_write_ = 0;
};

}  // namespace timing
