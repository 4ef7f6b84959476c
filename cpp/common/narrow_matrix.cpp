#include "common/narrow_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "common/packs.hpp"

namespace lightkern {
namespace {

namespace simd = Eigen::internal;
using Floats = simd::packet_traits<float>::type;
using Integers = simd::unpacket_traits<Floats>::integer_packet;

constexpr Index kFloats = simd::packet_traits<float>::size;
constexpr Index kParts = 4;  // twice as many sums are in flight, which hides their latency
constexpr Index kPanelPairs = kParts * kFloats, kPanelRows = 2 * kPanelPairs;
constexpr int kLeastExponent = -40;  // keeps every scale far from the denormal numbers

}  // namespace

NarrowMatrix::NarrowMatrix(const ConstMatrixView<float>& matrix, Index block_depth)
    : rows_(matrix.rows()), cols_(matrix.cols()), block_depth_(block_depth) {
  if (matrix.size() == 0) return;
  scales_.resize(ceil_div(rows_, kPanelRows) * kPanelRows);
  decltype(pairs_) pairs(scales_.size() / 2 * cols_);
  for (Index row = 0; row < rows_; ++row) {
    int exponent = 0;
    std::frexp(matrix.row(row).cwiseAbs().maxCoeff(), &exponent);
    exponent = std::clamp(exponent, kLeastExponent, -kLeastExponent);
    scales_[row] = std::ldexp(1.0F, exponent - 31);
    const double to_code = std::ldexp(1.0, 15 - exponent);
    const unsigned shift = row % kPanelRows < kPanelPairs ? 0 : 16;
    std::int32_t* pair = &pairs[row / kPanelRows * kPanelPairs * cols_ + row % kPanelPairs];
    for (Index column = 0; column < cols_; ++column, pair += kPanelPairs) {
      const double code = matrix(row, column) * to_code;
      if (!(std::abs(code) < 32768) || code != static_cast<std::int16_t>(code)) return;
      const std::uint32_t bits = static_cast<std::uint16_t>(static_cast<std::int16_t>(code));
      *pair = static_cast<std::int32_t>(static_cast<std::uint32_t>(*pair) | bits << shift);
    }
  }
  pairs_ = std::move(pairs);
}

void NarrowMatrix::multiply(const float* x, float* out) const {
  const Integers upper_half = simd::pset1<Integers>(-65536);
  const std::int32_t* pair = pairs_.data();
  for (Index row = 0; row < rows_; row += kPanelRows) {
    float totals[kPanelRows] = {};
    for (Index first = 0; first < cols_; first += block_depth_) {
      Floats sums[2 * kParts];
      LIGHTKERN_UNROLL
      for (Floats& sum : sums) sum = simd::pset1<Floats>(0);
      const float* end = x + std::min(cols_, first + block_depth_);
      for (const float* next = x + first; next != end; ++next, pair += kPanelPairs) {
        const Floats factor = simd::pset1<Floats>(*next);
        LIGHTKERN_UNROLL
        for (Index part = 0; part < kParts; ++part) {
          // Either half, alone at the top of 32 bits, converts to 65,536 times its value.
          const Integers both = simd::pload<Integers>(pair + part * kFloats);
          const Floats lower = simd::pcast<Integers, Floats>(simd::plogical_shift_left<16>(both));
          const Floats upper = simd::pcast<Integers, Floats>(simd::pand(both, upper_half));
          sums[part] = simd::pmadd(factor, lower, sums[part]);
          sums[kParts + part] = simd::pmadd(factor, upper, sums[kParts + part]);
        }
      }
      LIGHTKERN_UNROLL
      for (Index part = 0; part < 2 * kParts; ++part) {
        float* total = totals + part * kFloats;
        const Floats scale = simd::ploadu<Floats>(&scales_[row + part * kFloats]);
        simd::pstoreu(total, simd::pmadd(sums[part], scale, simd::ploadu<Floats>(total)));
      }
    }
    std::copy_n(totals, std::min(kPanelRows, rows_ - row), out + row);
  }
}

}  // namespace lightkern
