#include "pace.hpp"

#include <algorithm>
#include <cmath>

namespace timing {
namespace {

constexpr int fitting_rounds = 6;
// What each stretch leaves of the weight of those before it.
constexpr double kept_weight = 0.15;
// The first warps to pass an instruction are the lucky ones, so this share of all must have run it.
constexpr double known_share_of_warps = 0.125;
constexpr double known_load_issues = 400;
// Gaps grow with the load not at all if latency limits the SM, and in proportion if throughput does.
constexpr double unknown_load_exponent = 0.5;

}  // namespace

void Pace::add_wait(std::int32_t meeting, double cycles, double completed) {
    Tally& waits = entry_of(meeting).waits;
    waits.cycles += cycles;
    waits.count += completed;
}

// Iterative proportional fitting, which keeps the total cycles of each instruction and of each load.
void Pace::fit() {
    for (int round = 0; round < fitting_rounds; ++round) {
        fit_costs();
        fit_factors();
    }
    fit_costs();

    double count = 0, cycles = 0, squares = 0;
    for (const Entry& entry : entries_) {
        for (int load = 0; load < load_levels; ++load) {
            count += entry.gaps[load].count;
            cycles += entry.gaps[load].cycles;
            squares += entry.gaps[load].cycles * entry.cost * factors_[load];
        }
    }
    if (count == 0 || cycles == 0) return;
    mean_gap_ = cycles / count;
    typical_gap_ = squares / cycles;
}

void Pace::fit_costs() {
    for (Entry& entry : entries_) {
        double cycles = 0, count = 0;
        for (int load = 0; load < load_levels; ++load) {
            cycles += entry.gaps[load].cycles;
            count += entry.gaps[load].count * factors_[load];
        }
        if (entry.seen >= 1 && count > 0) entry.cost = std::clamp(cycles / count, 1.0, longest_gap_);
    }
}

void Pace::fit_factors() {
    std::array<double, load_levels> cycles{}, expected{};
    for (const Entry& entry : entries_) {
        for (int load = 0; load < load_levels && entry.cost > 0; ++load) {
            cycles[load] += entry.gaps[load].cycles;
            expected[load] += entry.gaps[load].count * entry.cost;
        }
    }
    const int usual = std::max_element(expected.begin(), expected.end()) - expected.begin();
    if (usual == 0 || cycles[usual] == 0) return;
    for (int load = 1; load < load_levels; ++load) {
        if (!knows_load(load) || expected[load] == 0) continue;
        const double proportion = 1.0 * load / usual;
        const double factor = cycles[load] / expected[load] * expected[usual] / cycles[usual];
        factors_[load] = std::clamp(factor, std::min(proportion, 1.0), std::max(proportion, 1.0));
    }

    for (int load = 1; load < load_levels; ++load) {
        for (int distance = 1; distance < load_levels && !knows_load(load); ++distance) {
            const int nearest = knows_load(load + distance) ? load + distance : load - distance;
            if (!knows_load(nearest)) continue;
            factors_[load] = factors_[nearest] * std::pow(1.0 * load / nearest, unknown_load_exponent);
            break;
        }
    }
}

void Pace::age() {
    const auto age_tally = [](Tally& tally) {
        // A tally that has had no news for long stays as it is, and does not underflow.
        if (tally.count > 1e-6) tally = {tally.cycles * kept_weight, tally.count * kept_weight};
    };
    for (Entry& entry : entries_) {
        std::for_each(entry.gaps.begin(), entry.gaps.end(), age_tally);
        age_tally(entry.waits);
    }
}

double Pace::surprise(const Pace& earlier) const {
    double cycles = 0, missed = 0;
    for (std::int32_t instruction = 0; const Entry* entry = find(instruction); ++instruction) {
        const Entry* before = earlier.find(instruction);
        double miss = 0;
        for (int load = 0; load < load_levels; ++load) {
            const Tally &now = entry->gaps[load], then = before ? before->gaps[load] : Tally{};
            cycles += now.cycles - then.cycles;
            miss += now.cycles - then.cycles - (now.count - then.count) * earlier.gap(instruction, load);
        }
        missed += std::abs(miss);
    }
    return cycles > 0 ? missed / cycles : 1;
}

double Pace::wait(std::int32_t meeting) const {
    const Entry* entry = find(meeting);
    return entry && entry->waits.count > 0 ? entry->waits.cycles / entry->waits.count : 0;
}

bool Pace::knows(std::int32_t instruction, int load, int warps) const {
    const Entry* entry = find(instruction);
    return entry && entry->cost > 0 && entry->seen >= known_share_of_warps * warps && knows_load(load);
}

bool Pace::knows_load(int load) const {
    return load > 0 && load < load_levels && seen_at_load_[load] >= known_load_issues;
}

}  // namespace timing
