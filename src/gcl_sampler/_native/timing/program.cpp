#include "program.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace timing {
namespace {

constexpr int word_bytes = 4;
constexpr std::uint64_t local_window_bytes = 16 << 10;
constexpr std::uint64_t local_region = 1ull << 56;  // above every real address

// The addresses of one instruction's active lanes.
struct Lanes {
    const std::uint64_t* first;
    const std::uint64_t* last;
    std::uint32_t mask;

    const std::uint64_t* begin() const { return first; }
    const std::uint64_t* end() const { return last; }
};

// Collects the sectors that one instruction touches.
class Coalescer {
public:
    // Atomics on the same bytes cannot share an access.
    Coalescer(std::vector<Access>& accesses, bool atomic)
        : accesses_(accesses), first_(accesses.size()), atomic_(atomic) {}

    void touch(std::uint64_t address, int width) {
        while (width > 0) {
            const int offset = address % sector_bytes;
            const int length = std::min(width, sector_bytes - offset);
            add({address / sector_bytes, static_cast<std::uint32_t>(((1ull << length) - 1) << offset)});
            address += length;
            width -= length;
        }
    }

    int finish() {
        std::stable_sort(accesses_.begin() + first_, accesses_.end(),
                         [](const Access& a, const Access& b) { return a.sector < b.sector; });
        return static_cast<int>(accesses_.size() - first_);
    }

private:
    void add(Access access) {
        for (std::size_t i = accesses_.size(); i-- > first_;) {
            Access& known = accesses_[i];
            if (known.sector == access.sector && !(atomic_ && (known.bytes & access.bytes))) {
                known.bytes |= access.bytes;
                return;
            }
        }
        accesses_.push_back(access);
    }

    std::vector<Access>& accesses_;
    std::size_t first_;
    bool atomic_;
};

// A bank serves one word a pass, to every lane that wants it.
int shared_passes(const Lanes& lanes, int banks) {
    std::array<std::uint64_t, warp_size> words;
    auto last = std::transform(lanes.begin(), lanes.end(), words.begin(),
                               [](std::uint64_t address) { return address / word_bytes; });
    std::sort(words.begin(), last);
    last = std::unique(words.begin(), last);
    if (last[-1] - words[0] < static_cast<std::uint64_t>(banks)) return 1;

    std::for_each(words.begin(), last, [banks](std::uint64_t& word) { word %= banks; });
    std::sort(words.begin(), last);
    int passes = 1;
    for (auto word = words.begin(); word + passes < last;) {
        if (word[passes] == *word) {
            ++passes;
        } else {
            ++word;
        }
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

void add_memory_traffic(Step& step, WarpTrace& warp, const Instruction& instruction, const Lanes& lanes,
                        const Launch& launch, const Machine& machine) {
    step.space = instruction.space;
    if (step.space == Space::generic) step.space = resolve_generic(*lanes.first, launch);
    if (step.space == Space::shared) {
        step.transactions = shared_passes(lanes, machine.shared_banks);
        return;
    }
    Coalescer coalescer(warp.accesses, instruction.action == Action::atomic);
    if (step.space == Space::local) {
        touch_local(coalescer, lanes, instruction.width, machine);
    } else {
        for (const std::uint64_t address : lanes) coalescer.touch(address, instruction.width);
    }
    step.transactions = coalescer.finish();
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
        warp.steps.reserve(last - first);
        for (std::int64_t i = first; i < last; ++i) {
            const Instruction& instruction = instructions.at(batch.instruction[i]);
            const Lanes lanes{batch.addresses + batch.address_offsets[i],
                              batch.addresses + batch.address_offsets[i + 1], batch.mask[i]};
            Step step{static_cast<std::int32_t>(batch.instruction[i]), 0,
                      static_cast<std::uint8_t>(__builtin_popcount(lanes.mask)), Space::none};
            if (instruction.space != Space::none && lanes.first != lanes.last) {
                if (lanes.last - lanes.first > step.lanes)
                    throw std::invalid_argument("an instruction has more addresses than active lanes");
                add_memory_traffic(step, warp, instruction, lanes, launch, machine);
            }
            warp.steps.push_back(step);
        }
    }
}

}  // namespace timing
