// Checks the body of a raw or grouped trace as it streams by, and hands its records to a sink.
#pragma once

#include <memory>

#include "record.hpp"

namespace gcl {

struct Shape {
    std::array<uint64_t, 3> grid = {1, 1, 1};
    uint32_t block_warps = 1;
    bool line_info = false;
    bool one_sm = false;  // most blocks are absent on purpose
    uint64_t shared_base = 0, local_base = 0;

    uint64_t block_count() const { return grid[0] * grid[1] * grid[2]; }
    std::string coordinates(uint64_t block) const;
};

struct Place {
    uint64_t block = 0;
    uint32_t warp = 0;
    // Cluster id x y z, block in cluster x y z, and rank: only from tracers that know clusters.
    bool has_cluster = false;
    std::array<uint64_t, 7> cluster = {};

    uint64_t key() const { return block << 6 | warp; }
};

// The lanes of one warp that have run and not yet exited.
struct Lanes {
    uint32_t live = 0, exited = 0;
    bool replaying = false, exited_in_replay = false;

    // Returns whether the record shows that an earlier EXIT named too many lanes.
    bool update(const Record& record) {
        const OpcodeTraits& traits = record.instruction->traits;
        exited_in_replay = replaying && traits.exits && record.mask;
        // A marker always has a full mask, which says nothing about the lanes.
        if (traits.marker) {
            replaying = traits.opens_replay;
            return false;
        }
        const bool revived = exited & record.mask;
        if (traits.exits) {
            live &= ~record.mask;
            exited |= record.mask;
        } else {
            live |= record.mask;
        }
        return revived;
    }
    // Inside a replay region the tracer drops records, so a last EXIT there need not name every lane.
    bool finished() const { return exited && (!live || exited_in_replay); }
};

class Sink {
public:
    virtual ~Sink() = default;
    virtual void record(const Place& place, const Record& record) = 0;
    // Only grouped traces say where warps and blocks end.
    virtual void end_warp(const Place&) {}
    virtual void end_block() {}
};

class Scanner {
public:
    static constexpr size_t kMaxLineBytes = 1 << 20;

    Scanner(const Shape& shape, Sink& sink, uint64_t lines_before) : shape_(shape), sink_(sink), line_(lines_before) {}

    void feed(std::string_view text);
    void finish();

    uint64_t line() const { return line_; }
    bool raw() const { return state_ == State::kRaw; }
    // Whether a simulator could take the body as it stands.
    bool simulable() const { return !raw() && !irregular_; }
    const std::deque<Instruction>& instructions() const { return parser_.instructions(); }

private:
    enum class State { kStart, kRaw, kBetweenBlocks, kBlockOpened, kBetweenWarps, kWarpOpened, kInWarp };

    struct RawWarp {
        Lanes lanes;
        bool seen = false, awaits_pair = false;
    };
    static constexpr uint64_t kPageWarps = 256;
    static constexpr size_t kMaxPages = 1 << 17;

    void scan_line(std::string_view line);
    void scan_structure(Cursor cursor);
    void scan_record(Cursor& cursor);
    void scan_raw_record(Cursor& cursor);
    void learn_prefix(std::string_view line);
    uint64_t read_block(Cursor& cursor, char separator) const;
    void open_block(Cursor& cursor);
    void open_warp(Cursor& cursor);
    void close_warp();
    void close_block();
    void check_raw_warps() const;
    [[noreturn]] void warp_is_short(const char* what_came) const;

    const Shape shape_;
    Sink& sink_;
    RecordParser parser_;
    State state_ = State::kStart;
    Place place_;
    uint64_t line_;
    std::string unfinished_line_;
    int prefix_fields_ = -1;
    bool irregular_ = false;

    uint64_t promised_ = 0, delivered_ = 0, warps_seen_ = 0, blocks_seen_ = 0;
    Lanes lanes_;
    bool any_warp_exited_ = false;
    // The first warp that has no EXIT, and its last line.
    Place stopped_;
    uint64_t stopped_line_ = 0;
    std::unordered_map<uint64_t, uint64_t> block_bits_;
    // Paged, so that memory follows the records and not the grid that the header claims.
    std::unordered_map<uint64_t, std::array<RawWarp, kPageWarps>> raw_pages_;
};

}  // namespace gcl
