#include "summary.hpp"

#include <tuple>

namespace gcl {
namespace {

constexpr uint64_t kWindowBytes = 1 << 24;
constexpr uint64_t kSchedulers = 4;

// The most distinct words that any one bank must serve.
uint32_t bank_passes(const std::vector<uint64_t>& addresses) {
    uint64_t last_word[32];
    uint8_t words[32] = {};
    uint32_t passes = 1;
    for (uint64_t address : addresses) {
        const uint64_t word = address / 4, bank = word % 32;
        if (words[bank] && last_word[bank] == word) continue;
        last_word[bank] = word;
        passes = std::max<uint32_t>(passes, ++words[bank]);
    }
    return passes;
}

}  // namespace

Summariser::Summariser(const Shape& shape, uint64_t lines_before, uint64_t sm_count)
    : scanner(shape, *this, lines_before),
      representative(shape, sm_count),
      shape_(shape),
      sms_(shape.one_sm ? 1 : std::min(sm_count, shape.block_count())) {}

void Summariser::switch_to(const Place& place) {
    current_key_ = place.key();
    clock_ = &running_[current_key_];
    sm_ = &sms_[place.block % sms_.size()];
    kept_ = representative.find(place);
}

Kind Summariser::kind_of(const Record& record) const {
    const OpcodeTraits& traits = record.instruction->traits;
    if (!traits.generic || record.addresses.empty()) return traits.kind;
    if (shape_.shared_base && record.addresses[0] - shape_.shared_base < kWindowBytes)
        return Kind(traits.kind - kGlobalLoad + kSharedLoad);
    if (shape_.local_base && record.addresses[0] - shape_.local_base < kWindowBytes)
        return traits.kind == kGlobalLoad ? kLocalLoad : kLocalStore;
    return traits.kind;
}

Summariser::GlobalAccess Summariser::access_global(const Record& record, Kind kind, uint64_t block) {
    struct Line {
        uint64_t number;
        uint32_t bytes[4];
    } lines[32];
    size_t count = 0;
    GlobalAccess access;
    const auto flush = [&] {
        for (size_t index = 0; index < count; ++index) {
            const Line& line = lines[index];
            footprint.touch(line.number, line.bytes, kind != kGlobalStore, kind != kGlobalLoad, block);
            uint32_t sectors = 0;
            for (int sector = 0; sector < 4; ++sector) sectors |= uint32_t(line.bytes[sector] != 0) << sector;
            access.sectors += uint32_t(lane_count(sectors));
            access.l1_misses += uint32_t(lane_count(kind == kGlobalLoad ? clock_->load(line.number, sectors) : sectors));
        }
        count = 0;
    };
    const uint32_t width = record.instruction->width;
    const uint32_t width_bits = width == 0 || width >= kSectorBytes ? UINT32_MAX : (1u << width) - 1;
    for (uint64_t address : record.addresses) {
        size_t index = count;
        while (index > 0 && lines[index - 1].number != address / kLineBytes) --index;
        if (index == 0) {
            if (count == 32) flush();
            lines[count] = {address / kLineBytes, {}};
            index = ++count;
        }
        lines[index - 1].bytes[address / kSectorBytes % 4] |= width_bits << address % kSectorBytes;
    }
    flush();
    return access;
}

void Summariser::record(const Place& place, const Record& record) {
    const Instruction& instruction = *record.instruction;
    if (instruction.traits.marker) return;
    if (place.key() != current_key_) switch_to(place);
    const Kind kind = kind_of(record);
    if (instruction.index >= executions_.size()) executions_.resize(instruction.index + 1);
    ++executions_[instruction.index];
    ++counters[kWarpInstructions];
    ++counters[kCounterCount + kind];
    counters[kThreadInstructions] += uint64_t(lane_count(record.mask));
    if (kept_) representative.add(*kept_, record, kind);

    uint32_t interval = issue_interval(kind), latency = result_latency(kind), memory_cycles = 0;
    sm_->issue_cycles += interval;
    bool goes_to_l2 = false;
    if (!record.addresses.empty()) {
        if (is_global(kind)) {
            const GlobalAccess access = access_global(record, kind, place.block);
            counters[kind == kGlobalLoad ? kGlobalLoadSectors : kGlobalStoreSectors] += access.sectors;
            counters[kL2Sectors] += access.l1_misses;
            goes_to_l2 = access.l1_misses > 0;
            latency = goes_to_l2 ? kL2Latency : kL1Latency;
            memory_cycles = access.sectors;
        } else if (is_shared(kind)) {
            memory_cycles = bank_passes(record.addresses);
        } else {
            // Local memory is interleaved by lane, so its accesses coalesce.
            memory_cycles = uint32_t((record.addresses.size() * instruction.width + kSectorBytes - 1) / kSectorBytes);
            if (kind == kLocalLoad) counters[kLocalLoadSectors] += memory_cycles;
        }
        sm_->memory_cycles += memory_cycles;
    }
    clock_->issue(instruction, std::max(interval, memory_cycles), latency, goes_to_l2);
    clock_->lanes.update(record);
    if (instruction.traits.exits && clock_->lanes.finished()) retire_current();
}

void Summariser::retire(WarpClock& clock) {
    clock.drain();
    ++counters[kWarps];
    counters[kWarpCycles] += clock.now;
    counters[kWarpTrips] += clock.trips;
    counters[kLongestWarp] = std::max(counters[kLongestWarp], clock.instructions);
    auto slowest = std::tie(counters[kSlowestWarpCycles], counters[kSlowestWarpTrips]);
    if (slowest < std::tie(clock.now, clock.trips)) slowest = std::tie(clock.now, clock.trips);
}

void Summariser::retire_current() {
    if (current_key_ == UINT64_MAX) return;
    retire(*clock_);
    running_.erase(std::exchange(current_key_, UINT64_MAX));
}

void Summariser::finish() {
    scanner.finish();
    for (auto& [key, clock] : running_) retire(clock);
    running_.clear();
    current_key_ = UINT64_MAX;
    for (const Sm& sm : sms_) {
        counters[kBusiestIssueCycles] = std::max(counters[kBusiestIssueCycles], sm.issue_cycles / kSchedulers);
        counters[kBusiestMemoryCycles] = std::max(counters[kBusiestMemoryCycles], sm.memory_cycles);
    }
    counters[kForgottenSectors] = footprint.forgotten_sectors();
}

std::string Summariser::opcode_counts() const {
    std::map<std::string_view, uint64_t> counts;
    for (size_t index = 0; index < executions_.size(); ++index)
        if (executions_[index]) counts[scanner.instructions()[index].opcode] += executions_[index];
    std::string text;
    for (const auto& [opcode, count] : counts) {
        text.append(opcode) += ' ';
        append_number(text, count);
        text += ' ';
    }
    return text;
}

std::vector<float> Summariser::basic_block_vector() const {
    std::vector<const Instruction*> code;
    for (size_t index = 0; index < executions_.size(); ++index)
        if (executions_[index]) code.push_back(&scanner.instructions()[index]);
    std::sort(code.begin(), code.end(), [](auto* a, auto* b) { return std::tie(a->pc, a->opcode) < std::tie(b->pc, b->opcode); });

    std::vector<float> vector(kBlockVectorSize);
    uint64_t identity = 0, executed = 0;
    for (size_t position = 0; position < code.size(); ++position) {
        const Instruction& instruction = *code[position];
        identity = mix(mix(identity, instruction.pc), instruction.opcode);
        executed += executions_[instruction.index];
        const bool continues = position + 1 < code.size() && instruction.traits.kind != kControl &&
                               executions_[code[position + 1]->index] == executions_[instruction.index];
        if (continues) continue;
        const auto share = float(double(executed) / double(counters[kWarpInstructions]));
        for (size_t axis = 0; axis < kBlockVectorSize; ++axis) vector[axis] += identity >> axis & 1 ? share : -share;
        identity = executed = 0;
    }
    return vector;
}

}  // namespace gcl
