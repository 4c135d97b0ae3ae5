#include "dram.hpp"

#include <algorithm>

namespace timing {
namespace {

// From a read's data to the bus's turning round for a write.
constexpr int read_to_write_gap = 2;
// From a read's data to its place in the slice's queue.
constexpr int return_cycles = 2;

void delay(Cycle& allowed, Cycle until) { allowed = std::max(allowed, until); }

}  // namespace

Channel::Channel(const Machine& machine)
    : machine_(machine), timing_(machine.dram), banks_(timing_.banks), groups_(timing_.bank_groups) {
    for (int bank = 0; bank < timing_.banks; ++bank) banks_[bank].group = bank % timing_.bank_groups;
}

bool Channel::has_room() const {
    return waiting_ < machine_.dram_queue &&
           approaching_.size() + waiting_ + finished_reads.size() < machine_.dram_in_flight;
}

void Channel::tick(Cycle now) {
    if (approaching_.ready_at() > now && serving_banks_ == 0) return;
    const Cycle end = ticks_before(now + 1, machine_.dram_rate);
    for (Cycle time = ticks_before(now, machine_.dram_rate); time < end; ++time) {
        while (chosen_time_ <= time) issue(chosen_bank_, time);
        if (approaching_.ready_at() > now || waiting_ >= machine_.dram_queue) continue;
        Bank& bank = banks_[approaching_.front().place.bank];
        bank.waiting.push_back(approaching_.pop());
        ++waiting_;
        if (bank.serving.bursts > 0) continue;
        take_next(bank, time);
        choose_command(time + 1);
    }
}

Cycle Channel::next_event(Cycle now) const {
    const Cycle command = chosen_time_ == never ? never : static_cast<Cycle>(chosen_time_ / machine_.dram_rate) - 1;
    return std::max(now + 1, std::min({approaching_.ready_at(), finished_reads.ready_at(), command}));
}

// The oldest transfer in the open row goes first, and otherwise the oldest of all.
void Channel::take_next(Bank& bank, Cycle time) {
    const std::uint64_t bit = 1ull << (&bank - banks_.data());
    serving_banks_ &= ~bit;
    if (bank.waiting.empty()) return;
    auto next = std::find_if(bank.waiting.begin(), bank.waiting.end(),
                             [&](const Transfer& each) { return each.place.row == bank.row; });
    if (next == bank.waiting.end() || !machine_.dram_reorders) next = bank.waiting.begin();
    bank.serving = *next;
    bank.waiting.erase(next);
    delay(bank.may_precharge, time + 1);
    --waiting_;
    serving_banks_ |= bit;
    if (++first_bank_ == timing_.banks) first_bank_ = 0;
}

Channel::Command Channel::Bank::next_command() const {
    return !open ? Command::activate : row == serving.place.row ? Command::column : Command::precharge;
}

void Channel::choose_command(Cycle earliest) {
    chosen_time_ = never;
    const std::uint64_t from_first = ~0ull << first_bank_;
    for (std::uint64_t banks : {serving_banks_ & from_first, serving_banks_ & ~from_first}) {
        for (; banks != 0; banks &= banks - 1) {
            const int bank = __builtin_ctzll(banks);
            const Cycle time = std::max(earliest, allowed_at(banks_[bank]));
            if (time >= chosen_time_) continue;
            chosen_time_ = time;
            chosen_bank_ = bank;
        }
    }
}

Cycle Channel::allowed_at(const Bank& bank) const {
    const BankGroup& group = groups_[bank.group];
    switch (bank.next_command()) {
    case Command::precharge:
        return std::max({may_row_, bank.may_precharge, group.may_precharge});
    case Command::activate:
        return std::max({may_row_, may_activate_, bank.may_activate});
    default:
        return std::max({may_column_, group.may_column,
                         bank.serving.write ? std::max(may_write_, bank.may_write) : std::max(may_read_, bank.may_read)});
    }
}

void Channel::issue(int number, Cycle time) {
    Bank& bank = banks_[number];
    const Command command = bank.next_command();
    if (command == Command::column) {
        transfer_burst(bank, time);
    } else {
        bank.open = command == Command::activate;
        if (bank.open) {
            bank.row = bank.serving.place.row;
            may_activate_ = time + timing_.rrd;
            bank.may_read = time + timing_.rcd;
            bank.may_write = time + timing_.rcd - (timing_.wl + 1);
            bank.may_precharge = time + timing_.ras;
        }
        delay(bank.may_activate, time + (bank.open ? timing_.rc : timing_.rp));
        first_bank_ = (number + 1) % timing_.banks;
    }
    if (command == Command::column || !machine_.dram_row_bus) delay(may_column_, time + 1);
    if (command != Command::column || !machine_.dram_row_bus) may_row_ = time + 1;
    choose_command(time);
}

void Channel::transfer_burst(Bank& bank, Cycle time) {
    BankGroup& group = groups_[bank.group];
    const int burst = machine_.dram_burst_cycles;
    may_column_ = time + timing_.ccd;
    group.may_column = time + timing_.ccdl;
    if (bank.serving.write) {
        may_read_ = time + timing_.wl + burst + timing_.cdlr;
        delay(bank.may_precharge, time + timing_.wl + burst + timing_.wr);
    } else {
        may_write_ = time + timing_.cl + burst + read_to_write_gap - timing_.wl;
        delay(bank.may_precharge, time + burst);
        group.may_precharge = time + timing_.rtpl;
    }
    if (--bank.serving.bursts > 0) return;
    if (!bank.serving.write)
        finished_reads.push(bank.serving, static_cast<Cycle>((time + timing_.cl + return_cycles) / machine_.dram_rate));
    take_next(bank, time);
}

}  // namespace timing
