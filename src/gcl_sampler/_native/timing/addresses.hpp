// Where an address lives: its L2 slice, and its DRAM channel, bank and row.
#pragma once

#include <array>
#include <cstdint>

#include "machine.hpp"

namespace timing {

// Spreads every power-of-two stride evenly over the buckets. It takes the remainder of a number's low
// 32 bits, read as a polynomial over GF(2), by a primitive polynomial (Rau, ISCA 1991).
class PolynomialHash {
public:
    explicit PolynomialHash(int buckets);

    int operator()(std::uint64_t number) const {
        const int remainder = remainders_[0][number & 0xff] ^ remainders_[1][number >> 8 & 0xff] ^
                              remainders_[2][number >> 16 & 0xff] ^ remainders_[3][number >> 24 & 0xff];
        return remainder < buckets_ ? remainder : remainder - buckets_;
    }

private:
    int buckets_;
    std::array<std::array<std::int32_t, 256>, 4> remainders_{};  // of each byte, by its place
};

struct DramPlace {
    int bank;
    std::uint64_t row;
};

class AddressMap {
public:
    explicit AddressMap(const Machine& machine);

    int slice(std::uint64_t sector) const;
    int l2_set(std::uint64_t sector) const;
    DramPlace dram_place(std::uint64_t sector) const;

private:
    // The address with the channel taken out of it.
    std::uint64_t within_channel(std::uint64_t sector) const;
    int bank(std::uint64_t address_within_channel) const;

    const Machine& machine_;
    int slices_per_channel_;
    std::uint64_t slice_mask_ = 0;  // the lowest bank bits, which also choose among a channel's slices
    PolynomialHash slice_hash_;
    PolynomialHash set_hash_;
};

}  // namespace timing
