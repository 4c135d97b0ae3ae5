// Rewrites any trace body as the grouped text that a simulator takes: no prefixes, EXIT masks and barrier ids repaired.
#pragma once

#include <map>

#include "scanner.hpp"

namespace gcl {

class Regrouper final : public Sink {
public:
    // Records wait in memory up to `budget_bytes`, and then in the empty file `spill_descriptor`. A warp's
    // must all wait until its end, because a later record can show that an earlier EXIT mask is wrong.
    Regrouper(const Shape& shape, uint64_t lines_before, bool keep_clusters, int spill_descriptor, size_t budget_bytes)
        : scanner(shape, *this, lines_before),
          shape_(shape),
          keep_clusters_(keep_clusters),
          spill_descriptor_(spill_descriptor),
          budget_bytes_(budget_bytes) {}

    void record(const Place& place, const Record& record) override;
    void end_warp(const Place& place) override;
    void finish();
    // The next piece of output, or nothing if none is ready. After finish(), an empty piece is the end.
    std::string take();

    Scanner scanner;

private:
    // Whole lines of one warp, in the spill file.
    struct Piece {
        uint64_t key, offset, size;
    };
    // Output that is ready: some text, and then a part of the spill file.
    struct Segment {
        std::string text;
        uint64_t offset, size;
    };

    void spill(uint64_t key, std::string& text);
    void emit_warp(uint64_t key);
    void emit_block_end();

    const Shape shape_;
    const bool keep_clusters_;
    const int spill_descriptor_;
    const size_t budget_bytes_;

    std::unordered_map<uint64_t, std::string> waiting_;
    std::unordered_map<uint64_t, std::array<uint64_t, 7>> clusters_;
    size_t waiting_bytes_ = 0;
    std::deque<Piece> pieces_;
    uint64_t spilled_bytes_ = 0;
    bool finished_ = false;

    std::deque<Segment> segments_;
    std::string output_;  // follows the segments
    uint64_t open_block_ = UINT64_MAX;
};

}  // namespace gcl
