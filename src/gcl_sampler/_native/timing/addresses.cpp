#include "addresses.hpp"

namespace timing {
namespace {

// By degree, with a bit for each coefficient.
constexpr std::array<std::uint32_t, 21> primitive_polynomials = {
    0x1,   0x3,    0x7,    0xb,    0x13,   0x25,    0x43,    0x83,    0x11d,   0x211,   0x409,
    0x805, 0x1053, 0x201b, 0x4443, 0x8003, 0x1100b, 0x20009, 0x40081, 0x80027, 0x100009};

int bits_to_count(int count) {
    int bits = 0;
    while (1 << bits < count) ++bits;
    return bits;
}

std::uint64_t lowest_bit(std::uint64_t mask) { return mask & -mask; }

}  // namespace

PolynomialHash::PolynomialHash(int buckets) : buckets_(buckets) {
    const int degree = bits_to_count(buckets);
    std::uint32_t power = 1;  // the remainder of x to the bit's place
    for (auto& table : remainders_) {
        for (int bit = 1; bit < 256; bit *= 2, power *= 2) {
            if (power >> degree) power ^= primitive_polynomials.at(degree);
            for (int lower = 0; lower < bit; ++lower) table[bit + lower] = table[lower] ^ power;
        }
    }
}

AddressMap::AddressMap(const Machine& machine)
    : machine_(machine),
      slices_per_channel_(machine.l2_slices / machine.dram_channels),
      slice_hash_(machine.l2_slices),
      set_hash_(machine.l2.sets) {
    for (int bit = 0; bit < bits_to_count(slices_per_channel_); ++bit)
        slice_mask_ |= lowest_bit(machine.bank_mask & ~slice_mask_);
}

int AddressMap::slice(std::uint64_t sector) const {
    const std::uint64_t chunk = sector * sector_bytes >> machine_.channel_shift;
    const std::uint64_t turn = chunk / machine_.dram_channels;
    const int channel = static_cast<int>(chunk - turn * machine_.dram_channels);
    const int in_turn = channel * slices_per_channel_ + bank(within_channel(sector)) % slices_per_channel_;
    if (!machine_.hashed_slices) return in_turn;
    // Accel-Sim leaves as many bits out of the hash as choose the slice in a channel, if it can shift to divide.
    const bool shifts = (machine_.dram_channels & (machine_.dram_channels - 1)) == 0;
    const std::uint64_t upper = shifts ? turn / slices_per_channel_ : turn;
    return slice_hash_(upper << bits_to_count(machine_.l2_slices) | in_turn);
}

int AddressMap::l2_set(std::uint64_t sector) const {
    std::uint64_t address = within_channel(sector);
    for (std::uint64_t mask = slice_mask_; mask != 0; mask = (mask - lowest_bit(mask)) >> 1) {
        const std::uint64_t below = lowest_bit(mask) - 1;
        address = (address >> 1 & ~below) | (address & below);
    }
    const std::uint64_t line = address / line_bytes;
    return machine_.l2.hashed_sets ? set_hash_(line) : static_cast<int>(line % machine_.l2.sets);
}

DramPlace AddressMap::dram_place(std::uint64_t sector) const {
    const std::uint64_t address = within_channel(sector);
    return {bank(address) % machine_.dram.banks, address & machine_.row_mask};
}

std::uint64_t AddressMap::within_channel(std::uint64_t sector) const {
    const int shift = machine_.channel_shift;
    const std::uint64_t address = sector * sector_bytes;
    return (address >> shift) / machine_.dram_channels << shift | (address & ((1ull << shift) - 1));
}

int AddressMap::bank(std::uint64_t address_within_channel) const {
    int bank = 0, place = 0;
    for (std::uint64_t mask = machine_.bank_mask; mask != 0; mask &= mask - 1)
        bank |= ((address_within_channel & lowest_bit(mask)) != 0) << place++;
    return bank;
}

}  // namespace timing
