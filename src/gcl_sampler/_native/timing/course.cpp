#include "course.hpp"

#include <algorithm>
#include <utility>

namespace timing {
namespace {

constexpr Cycle first_interval = 128;
constexpr std::size_t most_snapshots = 1024;
// The snapshots' copies of L2 hold about this many lines in all, within limits on their number.
constexpr std::size_t room_lines = 4 << 20;

}  // namespace

Course::Course(const Machine& machine, bool wanted)
    : most_with_l2_(std::clamp<std::size_t>(room_lines / machine.l2_slices / machine.l2_slice_lines, 16, 64)),
      next_(wanted ? 0 : never),
      interval_(first_interval) {}

Snapshot& Course::take(Cycle time, std::int64_t blocks_dealt, const Counters& counters, const Memory& memory) {
    if (snapshots.size() == most_snapshots) thin_snapshots();
    if (snapshots.size() >= most_with_l2_ * l2_stride_) thin_l2();
    const bool with_l2 = snapshots.size() % l2_stride_ == 0;
    Snapshot& snapshot = snapshots.emplace_back(Snapshot{time, blocks_dealt, counters, {}, {}, with_l2, {}});
    if (with_l2) snapshot.l2 = memory.contents();
    next_ = (time / interval_ + 1) * interval_;
    return snapshot;
}

void Course::thin_snapshots() {
    for (std::size_t place = 1; 2 * place < snapshots.size(); ++place)
        snapshots[place] = std::move(snapshots[2 * place]);
    snapshots.resize(snapshots.size() / 2);
    interval_ *= 2;
    l2_stride_ /= 2;
}

void Course::thin_l2() {
    l2_stride_ *= 2;
    for (std::size_t place = 0; place < snapshots.size(); ++place) {
        if (place % l2_stride_ == 0) continue;
        snapshots[place].has_l2 = false;
        snapshots[place].l2 = std::vector<std::uint64_t>();
    }
}

}  // namespace timing
