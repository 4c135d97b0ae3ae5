// An SM's way from issue to execution.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "containers.hpp"
#include "load_store_unit.hpp"
#include "machine.hpp"
#include "operation.hpp"
#include "program.hpp"

namespace timing {

// An operation waits in its scheduler's input latch for an operand collector, reads its registers
// there, and waits in an output latch for its unit. A scheduler has a latch of each kind for each
// unit, but few collectors, so operations that wait for one unit soon hold up those for the others.
class Pipeline {
public:
    Pipeline(const Machine& machine, const Program& program, Operations& operations, LoadStoreUnit& load_store_unit);

    // A bit for each unit whose input latch is taken.
    unsigned full_inputs(int scheduler) const { return lanes_[scheduler].full_inputs; }
    void enter(int operation);
    // Returns the next cycle in which something can move, unless it waits for the load/store unit.
    Cycle tick(Cycle now);

private:
    static constexpr int write_horizon = 32;

    // Registers are read in steps, of which a cycle has several. A write takes its cycle's first.
    struct RegisterBank {
        Cycle next_step = 0;
        std::array<Cycle, write_horizon> written_steps{};  // each kept at its remainder
    };
    struct Waiting {
        int operation;
        int scheduler;
        int unit;
        std::uint32_t order;  // of issue
        Cycle ready_step;
    };
    // One scheduler's part. The masks have a bit for each unit or collector.
    struct Lane {
        unsigned full_inputs = 0;
        unsigned full_outputs = 0;
        unsigned full_collectors = 0;
        std::array<Cycle, unit_count> unit_free_at{};
    };

    Cycle start_units(Cycle now);
    void execute(int operation, Cycle now);
    void leave_collectors(Cycle step);
    void enter_collectors(Cycle step);
    Cycle read_registers(const Operation& operation, Cycle step);
    RegisterBank& bank_of(const Operation& operation, unsigned reg);

    const Machine& machine_;
    const Program& program_;
    Operations& operations_;
    LoadStoreUnit& load_store_unit_;
    std::vector<Lane> lanes_;
    std::vector<RegisterBank> banks_;
    std::array<Queue<Waiting>, unit_count> in_inputs_;
    unsigned units_with_inputs_ = 0;
    std::vector<Waiting> collectors_;  // by scheduler
    int collecting_ = 0;
    Cycle last_ready_step_ = 0;
    std::vector<Waiting> in_outputs_;  // of those for memory, the oldest comes first
    std::uint32_t issued_ = 0;
    bool moved_ = false;
};

}  // namespace timing
