#include "pipeline.hpp"

#include <algorithm>

namespace timing {
namespace {

// From a unit's last stage to a dependent instruction's issue.
constexpr int write_back_cycles = 2;
constexpr int memory_unit = static_cast<int>(Unit::memory);

}  // namespace

Pipeline::Pipeline(const Machine& machine, const Program& program, Operations& operations,
                   LoadStoreUnit& load_store_unit)
    : machine_(machine),
      program_(program),
      operations_(operations),
      load_store_unit_(load_store_unit),
      lanes_(machine.schedulers),
      banks_(machine.schedulers * machine.register_banks),
      collectors_(machine.schedulers * machine.collectors) {}

void Pipeline::enter(int number) {
    const Operation& operation = operations_[number];
    const int unit = static_cast<int>(operation.unit);
    lanes_[operation.scheduler].full_inputs |= 1u << unit;
    in_inputs_[unit].push({number, operation.scheduler, unit, issued_++, 0});
    units_with_inputs_ |= 1u << unit;
}

Cycle Pipeline::tick(Cycle now) {
    moved_ = false;
    Cycle next = start_units(now);
    if (collecting_ == 0 && units_with_inputs_ == 0) return next;
    const Cycle end = (now + 1) * machine_.register_reads;
    for (Cycle step = now * machine_.register_reads; step < end; ++step) {
        leave_collectors(step);
        enter_collectors(step);
    }
    return moved_ || last_ready_step_ >= end ? now + 1 : next;
}

Cycle Pipeline::start_units(Cycle now) {
    Cycle next = never;
    auto kept = in_outputs_.begin();
    for (const Waiting& waiting : in_outputs_) {
        Lane& lane = lanes_[waiting.scheduler];
        const bool memory = waiting.unit == memory_unit;
        if (memory ? !load_store_unit_.is_free() : lane.unit_free_at[waiting.unit] > now) {
            if (!memory) next = std::min(next, lane.unit_free_at[waiting.unit]);
            *kept++ = waiting;
            continue;
        }
        if (memory) {
            load_store_unit_.take(waiting.operation, now);
        } else {
            execute(waiting.operation, now);
        }
        operations_[waiting.operation].started = now;
        lane.full_outputs &= ~(1u << waiting.unit);
    }
    in_outputs_.erase(kept, in_outputs_.end());
    return next;
}

void Pipeline::execute(int number, Cycle now) {
    const Operation& operation = operations_[number];
    const Instruction& instruction = program_.instructions[operation.step.instruction];
    const Cycle written = now + instruction.latency + write_back_cycles;
    lanes_[operation.scheduler].unit_free_at[static_cast<int>(operation.unit)] = now + instruction.interval;
    const Cycle step = written * machine_.register_reads;
    for (const unsigned reg : instruction.destinations) bank_of(operation, reg).written_steps[step % write_horizon] = step;
    operations_.settle(number, {written, Reason::operand});
}

// A scheduler's first collector always wins a latch, as in Accel-Sim, so the others' operations can starve.
void Pipeline::leave_collectors(Cycle step) {
    const Waiting* collectors = collectors_.data();
    for (Lane& lane : lanes_) {
        for (unsigned full = lane.full_collectors; full != 0; full &= full - 1) {
            const int collector = __builtin_ctz(full);
            const Waiting& waiting = collectors[collector];
            if (waiting.ready_step > step || (lane.full_outputs >> waiting.unit & 1)) continue;
            lane.full_outputs |= 1u << waiting.unit;
            lane.full_collectors &= ~(1u << collector);
            --collecting_;
            auto place = in_outputs_.end();
            while (waiting.unit == memory_unit && place != in_outputs_.begin() &&
                   (place[-1].unit != memory_unit || static_cast<std::int32_t>(place[-1].order - waiting.order) > 0))
                --place;
            in_outputs_.insert(place, waiting);
            moved_ = true;
        }
        collectors += machine_.collectors;
    }
}

// As in Accel-Sim, a unit's operations enter in the order of their issue, whatever their scheduler.
// One scheduler with no free collector can therefore stop the others.
void Pipeline::enter_collectors(Cycle step) {
    for (unsigned open = units_with_inputs_; open != 0;) {
        for (unsigned units = open; units != 0; units &= units - 1) {
            const int unit = __builtin_ctz(units);
            Lane& lane = lanes_[in_inputs_[unit].front().scheduler];
            const int collector = __builtin_ctz(~lane.full_collectors);
            if (collector == machine_.collectors) {
                open &= ~(1u << unit);
                continue;
            }
            Waiting waiting = in_inputs_[unit].pop();
            waiting.ready_step = read_registers(operations_[waiting.operation], step);
            last_ready_step_ = std::max(last_ready_step_, waiting.ready_step);
            collectors_[waiting.scheduler * machine_.collectors + collector] = waiting;
            lane.full_collectors |= 1u << collector;
            ++collecting_;
            lane.full_inputs &= ~(1u << unit);
            if (in_inputs_[unit].empty()) open &= units_with_inputs_ &= ~(1u << unit);
            moved_ = true;
        }
    }
}

// Returns the first step at which the collector has all the operands.
Cycle Pipeline::read_registers(const Operation& operation, Cycle step) {
    Cycle last = step;
    for (const unsigned reg : program_.instructions[operation.step.instruction].sources) {
        RegisterBank& bank = bank_of(operation, reg);
        Cycle read = std::max(step + 1, bank.next_step);
        while (bank.written_steps[read % write_horizon] == read) ++read;
        bank.next_step = read + 1;
        last = std::max(last, read);
    }
    return last + 1;
}

Pipeline::RegisterBank& Pipeline::bank_of(const Operation& operation, unsigned reg) {
    const unsigned banks = machine_.register_banks;
    return banks_[operation.scheduler * banks + (reg + operation.slot) % banks];
}

}  // namespace timing
