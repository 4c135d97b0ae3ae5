// libFuzzer's entry to the scanner. Beyond not crashing, its three readers must agree with one another.
//
// An input is kShapeBytes that stand for the header (see seeds.py), and then a trace's body.
#include <cstdio>
#include <cstdlib>

#include "scan/regroup.hpp"
#include "scan/summary.hpp"

namespace {

using namespace gcl;

constexpr size_t kShapeBytes = 8;
enum Flag { kLineInfo = 1, kOneSm = 2, kKeepClusters = 4, kSpill = 8, kHugeGrid = 16 };

void require(bool holds, const char* rule) {
    if (holds) return;
    std::fprintf(stderr, "broken: %s\n", rule);
    std::abort();
}

template <typename Reader>
bool accepts(Reader& reader, std::string_view text, size_t chunk_bytes = SIZE_MAX) {
    try {
        // Each chunk has memory of its own, so that reading past it or keeping it is caught.
        for (; !text.empty(); text.remove_prefix(std::min(chunk_bytes, text.size()))) {
            const std::vector<char> chunk(text.begin(), text.begin() + std::min(chunk_bytes, text.size()));
            reader.scanner.feed({chunk.data(), chunk.size()});
        }
        reader.finish();
        return true;
    } catch (const Damage&) {
        return false;
    }
}

void check_summary(const Summariser& summary) {
    const Columns kept = summary.representative.columns(summary.scanner.instructions());
    require(kept.mask.size() <= summary.counters[kWarpInstructions], "the representative SM is part of the launch");
    require(summary.representative.warp_digests().size() == kept.warp_block.size(), "each kept warp has a digest");
    require(summary.opcode_counts().empty() == !summary.counters[kWarpInstructions], "instructions have opcodes");
    require(summary.basic_block_vector().size() == Summariser::kBlockVectorSize, "the block vector has its size");
    require(summary.footprint.runs().size() % 3 == 0, "a footprint has whole runs");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    if (size < kShapeBytes) return 0;
    const uint8_t flags = data[4];
    Shape shape;
    shape.grid = {flags & kHugeGrid ? 32767u : data[0] + 1u, data[1] + 1u, data[2] + 1u};
    shape.block_warps = data[3] % 64u + 1;
    shape.line_info = flags & kLineInfo;
    shape.one_sm = flags & kOneSm;
    shape.shared_base = 0x7F1001000000;
    shape.local_base = 0x7F1002000000;
    const uint64_t sm_count = data[5] + 1u;
    const size_t chunk_bytes = data[6] + 256u * data[7] + 1;
    const std::string_view body(reinterpret_cast<const char*>(data) + kShapeBytes, size - kShapeBytes);

    static const int spill = fileno(std::tmpfile());
    Summariser summary(shape, 0, sm_count);
    Regrouper regrouper(shape, 0, flags & kKeepClusters, spill, flags & kSpill ? 500 : SIZE_MAX);
    const bool whole = accepts(summary, body);
    require(accepts(regrouper, body, chunk_bytes) == whole, "readers agree on damage, however the text is cut");
    require(regrouper.scanner.line() == summary.scanner.line(), "readers stop on the same line");
    if (!whole) return 0;
    check_summary(summary);

    std::string grouped;
    for (std::string piece; !(piece = regrouper.take()).empty();) grouped += piece;
    Collector collector(shape, 0);
    require(accepts(collector, grouped), "a regrouped trace is whole");
    uint64_t records = 0;
    for (const Columns& batch : collector.take()) records += batch.mask.size();
    require(records == summary.counters[kWarpInstructions], "regrouping keeps every record");
    return 0;
}
