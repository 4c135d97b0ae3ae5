#include "summary.hpp"

#include <cstring>
#include <numeric>

namespace gcl {
namespace {

constexpr uint64_t kWindowBytes = 1 << 24;
// Sets the lines of local memory apart from global ones, among a warp's recent lines.
constexpr uint64_t kLocalLine = 0xFFF00000;
// More than any GPU runs at once. Past the second limit even unfinished blocks are closed.
constexpr size_t kOpenWarps = 1 << 15, kMaxOpenWarps = 1 << 16;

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

uint32_t atomic_repeats(const std::vector<uint64_t>& addresses, uint64_t line) {
    uint8_t lanes[kLineBytes / 4] = {};
    for (uint64_t address : addresses) lanes[address % kLineBytes / 4] += address / kLineBytes == line;
    uint32_t repeats = 0;
    for (const uint8_t* sector = lanes; sector != std::end(lanes); sector += kSectorBytes / 4)
        repeats += uint32_t(std::max(*std::max_element(sector, sector + kSectorBytes / 4) - 1, 0));
    return repeats;
}

}  // namespace

Summariser::Summariser(const Shape& shape, uint64_t lines_before, uint64_t sm_count)
    : scanner(shape, *this, lines_before),
      representative(shape, sm_count),
      shape_(shape),
      sms_(shape.one_sm ? 1 : std::min(sm_count, shape.block_count())) {}

void Summariser::switch_to(const Place& place) {
    current_key_ = place.key();
    auto open = open_blocks_.find(place.block);
    if (open == open_blocks_.end()) {
        make_room();
        open = open_blocks_.try_emplace(place.block, shape_.block_warps).first;
        oldest_first_.push_back(place.block);
    }
    block_ = &open->second;
    clock_ = &block_->warps[place.warp];
    sm_ = &sms_[place.block % sms_.size()];
    const uint64_t warp_slot = place.block / sms_.size() * shape_.block_warps + place.warp;
    scheduler_instructions_ = &sm_->instructions[warp_slot % kSchedulers];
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
        uint32_t repeats;  // atomics on bytes that another lane has too, which go one after another
    } lines[32];
    size_t count = 0;
    GlobalAccess access;
    const uint32_t l1 = kind == kGlobalAtomic ? 0 : 1u << (sm_ - sms_.data()) % 32;
    const Moment moment{clock_->trips, clock_->turns};
    const auto flush = [&] {
        for (size_t index = 0; index < count; ++index) {
            const Line& line = lines[index];
            uint32_t sectors = 0;
            for (int sector = 0; sector < 4; ++sector) sectors |= uint32_t(line.bytes[sector] != 0) << sector;
            const uint32_t requests = uint32_t(lane_count(sectors)) + line.repeats;
            footprint.touch(line.number, line.bytes, {block, l1, kind != kGlobalStore, kind == kGlobalLoad ? 0 : requests, moment});
            access.sectors += requests;
            for (int bank = 0; bank < 4; ++bank) access.by_bank[bank] += sectors >> bank & 1;
            if (kind != kGlobalLoad) {
                access.l1_misses += requests;
                sm_->set_requests[line.number % kL1Sets] += requests;
                crowding_.add(moment, line.number, requests);
                continue;
            }
            const WarpClock::Reuse reuse = clock_->load(line.number, sectors);
            const auto misses = uint32_t(lane_count(reuse.missed));
            access.l1_misses += misses;
            sm_->set_requests[line.number % kL1Sets] += misses;
            crowding_.add(moment, line.number, misses);
            counters[kWarpReadMisses] += misses;
            counters[kDistantRereads] += uint64_t(lane_count(reuse.distant));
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
            lines[count] = {address / kLineBytes, {}, 0};
            index = ++count;
        }
        lines[index - 1].bytes[address / kSectorBytes % 4] |= width_bits << address % kSectorBytes;
    }
    // A sector takes as many requests as there are lanes on its most wanted word.
    if (kind == kGlobalAtomic && record.addresses.size() <= 32)
        for (size_t index = 0; index < count; ++index) lines[index].repeats = atomic_repeats(record.addresses, lines[index].number);
    flush();
    return access;
}

// Local memory is interleaved by lane, so each word of a warp has a line. Returns the sectors that a load misses.
uint32_t Summariser::access_local(const Record& record, Kind kind) {
    const uint64_t bytes = record.addresses.size() * record.instruction->width;
    const auto sectors = uint32_t((bytes + kSectorBytes - 1) / kSectorBytes);
    const bool is_new = clock_->load(kLocalLine + record.addresses[0] % kWindowBytes / 4, 1).missed;
    if (is_new) counters[kLocalLines] += std::max(record.instruction->width / 4, 1u);
    if (kind != kLocalLoad) return 0;
    counters[kLocalLoadSectors] += sectors;
    counters[kLocalMisses] += is_new ? sectors : 0;
    return is_new ? sectors : 0;
}

Timing Summariser::access_memory(const Record& record, Kind kind, uint64_t block) {
    Timing timing = timing_of(kind);
    uint32_t passes = 0, misses = 0;
    if (is_global(kind)) {
        const GlobalAccess access = access_global(record, kind, block);
        counters[kGlobalLoadSectors + (kind - kGlobalLoad)] += access.sectors;
        passes = *std::max_element(std::begin(access.by_bank), std::end(access.by_bank));
        misses = access.l1_misses;
    } else if (is_shared(kind)) {
        passes = bank_passes(record.addresses);
    } else {
        misses = access_local(record, kind);
        passes = uint32_t((record.addresses.size() * record.instruction->width + kLineBytes - 1) / kLineBytes);
    }
    sm_->memory_cycles += passes;
    counters[kMemoryCycles] += passes;
    // Misses leave the SM one a cycle.
    timing.interval = std::max({passes, misses, 1u});
    if (misses) timing.wait = kForL2;
    return timing;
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

    ++*scheduler_instructions_;
    const bool accesses = !record.addresses.empty();
    const Timing timing = accesses ? access_memory(record, kind, place.block) : timing_of(kind);
    clock_->issue(instruction, timing, accesses && (kind == kGlobalAtomic || kind == kSharedAtomic));
    clock_->lanes.update(record);
    if (accesses && (kind == kGlobalStore || kind == kLocalStore)) clock_->wrote();
    if (instruction.traits.joins_block) block_->pass_barrier(*clock_);
}

void Summariser::make_room() {
    for (int tries = 2; tries > 0 && open_blocks_.size() * shape_.block_warps >= kOpenWarps; --tries) {
        if (open_blocks_.size() * shape_.block_warps >= kMaxOpenWarps || open_blocks_.at(oldest_first_.front()).finished()) {
            retire_oldest();
        } else {
            oldest_first_.push_back(oldest_first_.front());
            oldest_first_.pop_front();
        }
    }
}

void Summariser::retire_oldest() {
    const uint64_t number = oldest_first_.front();
    BlockClock block = std::move(open_blocks_.extract(number).mapped());
    oldest_first_.pop_front();
    const Span span = block.finish();
    ++counters[kBlocks];
    counters[kBlockCycles] += span.cycles;
    counters[kBlockTrips] += span.trips;
    for (size_t wait = 0; wait < kWaitCount; ++wait) counters[kCounterCount + kKindCount + wait] += span.waits[wait];
    if (std::tie(span.cycles, number) > std::tie(slowest_block_.cycles, counters[kSlowestBlock])) counters[kSlowestBlock] = number;
    slowest_block_.keep_longer(span);
    for (const WarpClock& warp : block.warps) counters[kLongestWarp] = std::max(counters[kLongestWarp], warp.instructions);
}

void Summariser::retire_all() {
    while (!oldest_first_.empty()) retire_oldest();
    current_key_ = UINT64_MAX;
}

void Summariser::finish() {
    scanner.finish();
    retire_all();
    counters[kSlowestBlockCycles] = slowest_block_.cycles;
    counters[kSlowestBlockTrips] = slowest_block_.trips;
    counters[kBusiestLineWrites] = footprint.busiest_line_writes();
    for (const Sm& sm : sms_) {
        const uint64_t instructions = std::accumulate(std::begin(sm.instructions), std::end(sm.instructions), uint64_t{0});
        counters[kBusiestIssueCycles] = std::max(counters[kBusiestIssueCycles], instructions / kSchedulers);
        for (uint64_t own : sm.instructions) counters[kBusiestSchedulerCycles] = std::max(counters[kBusiestSchedulerCycles], own);
        counters[kBusiestSetRequests] += *std::max_element(std::begin(sm.set_requests), std::end(sm.set_requests));
        counters[kBusiestMemoryCycles] = std::max(counters[kBusiestMemoryCycles], sm.memory_cycles);
    }
    const auto fills = footprint.l1_fills();
    counters[kL1Fills] = fills.all;
    counters[kL1ReadFills] = fills.read;
    counters[kLines] = footprint.line_count();
    counters[kForgottenSectors] = footprint.forgotten_sectors();
    const auto rows = footprint.row_openings();
    counters[kRowsByTurn] = rows.by_turn;
    counters[kRowsByTrip] = rows.by_trip;
    counters[kBusiestBankRows] = rows.busiest_bank;
    const Crowding::Skews skews = crowding_.skews();
    std::memcpy(&counters[counters.size() - kSkewWords], &skews, sizeof skews);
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
