#include "program.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace timing {
namespace {

constexpr int word_bytes = 4;
constexpr std::uint64_t local_window_bytes = 16 << 10;

// The addresses of one instruction's active lanes.
struct Lanes {
    const std::uint64_t* first;
    const std::uint64_t* last;
    std::uint32_t mask;

    const std::uint64_t* begin() const { return first; }
    const std::uint64_t* end() const { return last; }
};

// Collects the sectors that one instruction touches, in ascending order.
class Coalescer {
public:
    // Atomics on the same bytes cannot share an access.
    Coalescer(std::vector<Access>& accesses, bool atomic)
        : accesses_(accesses), first_(accesses.size()), atomic_(atomic) {}

    void touch(std::uint64_t address, int width) {
        const std::uint64_t bytes = ((1ull << width) - 1) << address % sector_bytes;
        add({address / sector_bytes, static_cast<std::uint32_t>(bytes)});
        if (const std::uint32_t beyond = bytes >> sector_bytes) add({address / sector_bytes + 1, beyond});
    }

    int count() const { return static_cast<int>(accesses_.size() - first_); }

private:
    // Addresses mostly ascend, so the search from the end stops at once.
    void add(Access access) {
        const auto first = accesses_.begin() + first_;
        auto place = accesses_.end();
        while (place != first && place[-1].sector > access.sector) --place;
        for (auto known = place; known != first && (--known)->sector == access.sector;) {
            if (atomic_ && (known->bytes & access.bytes)) continue;
            known->bytes |= access.bytes;
            return;
        }
        accesses_.insert(place, access);
    }

    std::vector<Access>& accesses_;
    std::size_t first_;
    bool atomic_;
};

// A bank serves one word a pass, to every lane that wants it.
int shared_passes(const Lanes& lanes, std::uint32_t banks) {
    std::array<std::array<std::uint32_t, warp_size>, max_shared_banks> words;
    std::array<std::uint8_t, max_shared_banks> counts{};
    int passes = 1;
    for (const std::uint64_t address : lanes) {
        const auto word = static_cast<std::uint32_t>(address / word_bytes);
        const std::uint32_t bank = word % banks;
        const auto first = words[bank].begin(), last = first + counts[bank];
        if (first != last && std::find(first, last, word) != last) continue;
        *last = word;
        passes = std::max<int>(passes, ++counts[bank]);
    }
    return passes;
}

// Local memory interleaves all threads' words. These are the addresses for the GPU's first warp
// slot; the load/store unit moves them to the warp's own.
void touch_local(Coalescer& coalescer, const Lanes& lanes, int width, const Machine& machine) {
    const std::uint64_t row_bytes = std::uint64_t{line_bytes} * machine.sm_count * machine.warps_per_sm;
    std::uint32_t remaining = lanes.mask;
    for (const std::uint64_t address : lanes) {
        const int lane = __builtin_ctz(remaining);
        remaining &= remaining - 1;
        for (int done = 0; done < width; done += word_bytes) {
            const std::uint64_t row = static_cast<std::uint32_t>(address + done) / word_bytes;
            coalescer.touch(local_region + row * row_bytes + lane * word_bytes, word_bytes);
        }
    }
}

Space resolve_generic(std::uint64_t address, const Launch& launch) {
    if (launch.shared_base == 0 || launch.local_base == 0) return Space::global;
    if (address - launch.local_base < local_window_bytes) return Space::local;
    const bool shared = address >= launch.shared_base && address < launch.local_base;
    return shared ? Space::shared : Space::global;
}

void add_memory_traffic(Step& step, std::vector<Access>& accesses, const Instruction& instruction, const Lanes& lanes,
                        const Launch& launch, const Machine& machine) {
    step.space = instruction.space;
    if (step.space == Space::generic) step.space = resolve_generic(*lanes.first, launch);
    if (step.space == Space::shared) {
        step.transactions = shared_passes(lanes, machine.shared_banks);
        return;
    }
    Coalescer coalescer(accesses, instruction.action == Action::atomic);
    if (step.space == Space::local) {
        touch_local(coalescer, lanes, instruction.width, machine);
    } else {
        for (const std::uint64_t address : lanes) coalescer.touch(address, instruction.width);
    }
    step.transactions = coalescer.count();
}

}  // namespace

void Program::append(const Batch& batch, const Launch& launch, const Machine& machine) {
    for (std::size_t w = 0; w < batch.warps; ++w) {
        if (w == 0 || batch.warp_block[w] != batch.warp_block[w - 1]) blocks.push_back({batch.warp_block[w], {}});
        const std::int64_t first = batch.warp_offsets[w], last = batch.warp_offsets[w + 1];
        if (first == last) continue;
        if (static_cast<int>(blocks.back().warps.size()) == launch.warps_per_block)
            throw std::invalid_argument("a block has more warps than its size allows");

        WarpTrace& warp = blocks.back().warps.emplace_back();
        warp.index = batch.warp_index[w];
        if (warp.index < 0 || warp.index >= launch.warps_per_block)
            throw std::invalid_argument("a warp's number lies outside its block");
        std::vector<Step> steps;
        std::vector<Access> accesses;
        steps.reserve(last - first);
        for (std::int64_t i = first; i < last; ++i) {
            const Instruction& instruction = instructions.at(batch.instruction[i]);
            const Lanes lanes{batch.addresses + batch.address_offsets[i],
                              batch.addresses + batch.address_offsets[i + 1], batch.mask[i]};
            Step step{static_cast<std::int32_t>(batch.instruction[i]), 0,
                      static_cast<std::uint8_t>(__builtin_popcount(lanes.mask)), Space::none};
            if (instruction.space != Space::none && lanes.first != lanes.last) {
                if (lanes.last - lanes.first > step.lanes)
                    throw std::invalid_argument("an instruction has more addresses than active lanes");
                add_memory_traffic(step, accesses, instruction, lanes, launch, machine);
            }
            steps.push_back(step);
        }
        warp.steps = Tape(std::move(steps));
        warp.accesses = Tape(std::move(accesses));
    }
}

}  // namespace timing
