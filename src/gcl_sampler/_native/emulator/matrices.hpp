// The tensor cores' product, D = A B + C, in the fragment layouts of PTX's `mma`.
//
// A fragment is a run of registers. Each register holds a tile of eight rows, and lanes 4r to 4r + 3 hold row r
// of it, left to right. A's tiles go down and then right. B is stored transposed. In C and D, a lane holds two
// neighbours in row r, and then two in row r + 8.
#pragma once

#include "floats.hpp"

namespace gcl::emulator {

// The rows of an operand's registers. A stride of 0 repeats one row, as for the zero register.
struct Fragment {
  const Row* first;
  int stride;
  const Row& operator[](int index) const { return first[index * stride]; }
};

inline int bits_in(Element element) {
  switch (element) {
    case Element::BIT: return 1;
    case Element::S4: case Element::U4: return 4;
    case Element::S8: case Element::U8: case Element::E4M3: case Element::E5M2: return 8;
    case Element::F16: case Element::BF16: return 16;
    case Element::F64: return 64;
    default: return 32;
  }
}

// Every lane's element number `index`, as a double. Doubles hold the integers and all their sums exactly.
inline void read_elements(Element element, Fragment fragment, int index, Row& values) {
  const int bits = bits_in(element), start = index * bits % 32;
  const Row& words = fragment[index * bits / 32];
  const auto read = [&](auto function) { fill(values, [&](int i) { return bits_of(function(words[i] >> start)); }); };
  switch (element) {
    case Element::F16: return read([](uint64_t word) { return widen_short(word, kHalf); });
    case Element::E4M3: return read([](uint64_t word) { return widen_short(word, kE4M3); });
    case Element::E5M2: return read([](uint64_t word) { return widen_short(word, kE5M2); });
    case Element::BF16: return read([](uint64_t word) { return single(word << 16); });
    case Element::TF32: return read([](uint64_t word) { return single(word & 0xffffe000); });
    case Element::F32: return read(single);
    case Element::F64: return fill(values, [&](int i) { return words[i] | fragment[2 * index + 1][i] << 32; });
    case Element::S32: case Element::S8: case Element::S4:
      return read([bits](uint64_t word) { return int32_t(sign_extend(word, bits)); });
    default: return read([bits](uint64_t word) { return int32_t(word & ((1 << bits) - 1)); });
  }
}

inline void write_elements(const Product& product, int index, const Row& sums, Row* registers) {
  Row& words = registers[index * bits_in(product.sum) / 32];
  switch (product.sum) {
    case Element::F16:
      return fill(words, [&, start = index % 2 * 16, kept = ones_if(index % 2)](int i) {
        return (words[i] & kept) | narrow_short(real(sums[i]), kHalf, Rounding::NEAREST) << start;
      });
    case Element::F32: return fill(words, [&](int i) { return single_bits(real(sums[i])); });
    case Element::F64:
      fill(words, [&](int i) { return uint32_t(sums[i]); });
      return fill(registers[2 * index + 1], [&](int i) { return sums[i] >> 32; });
    default: return fill(words, [&](int i) { return uint32_t(to_signed(real(sums[i]), product.saturates ? 32 : 64)); });
  }
}

// Sums in double precision, in the order of the depth, and rounds once.
inline void multiply_matrices(const Product& product, Fragment a, Fragment b, Fragment c, Row* d) {
  constexpr int kMostDepth = 256, kColumns = 8;
  const int per_tile = std::max(1, 32 / bits_in(product.left)), halves = product.rows / 8;
  double left[16][kMostDepth], right[kMostDepth][kColumns], sums[16][kColumns];
  Row values;
  const auto scatter = [&](auto place) {
    for (int row = 0; row < 8; ++row) {
      for (int quarter = 0; quarter < 4; ++quarter) place(row, quarter) = real(values[4 * row + quarter]);
    }
  };
  for (int tile = 0; tile < product.depth / (4 * per_tile); ++tile) {
    for (int index = 0; index < per_tile; ++index) {
      const int k = 4 * per_tile * tile + index;
      for (int half = 0; half < halves; ++half) {
        read_elements(product.left, a, (tile * halves + half) * per_tile + index, values);
        scatter([&](int row, int quarter) -> double& { return left[8 * half + row][k + quarter * per_tile]; });
      }
      read_elements(product.right, b, tile * per_tile + index, values);
      scatter([&](int column, int quarter) -> double& { return right[k + quarter * per_tile][column]; });
    }
  }
  for (int index = 0; index < 2 * halves; ++index) {
    read_elements(product.sum, c, index, values);
    scatter([&](int row, int quarter) -> double& { return sums[index / 2 * 8 + row][2 * quarter + index % 2]; });
  }

  for (int k = 0; k < product.depth; ++k) {
    for (int row = 0; row < product.rows; ++row) {
      const double x = left[row][k];
      // For bits, x XOR y is x + (1 - 2x) y.
      if (product.differs) for (double& sum : sums[row]) sum += x;
      const double factor = product.differs ? 1 - 2 * x : x;
#pragma GCC unroll 2
      for (int column = 0; column < kColumns; ++column) {
        sums[row][column] = std::fma(factor, right[k][column], sums[row][column]);
      }
    }
  }

  for (int index = 0; index < 2 * halves; ++index) {
    fill(values, [&](int lane) { return bits_of(sums[index / 2 * 8 + lane / 4][lane % 4 * 2 + index % 2]); });
    write_elements(product, index, values, d);
  }
}

}  // namespace gcl::emulator
