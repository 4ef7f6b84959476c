#include "kernels/features/feature_map.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "common/cancellation.hpp"
#include "kernels/features/sincos.hpp"

namespace lightkern {
namespace {

constexpr Index kRowsPerProduct = 96;

}  // namespace

double typical_frequency(const double* frequencies, Index count) {
  // A median, as the mean of a heavy-tailed draw is its one largest value.
  std::array<double, 15> sizes{};
  std::size_t n_sizes = 0;
  for (Index j = 0; j < count && n_sizes < sizes.size(); ++j) {
    if (frequencies[j] != 0) sizes[n_sizes++] = std::abs(frequencies[j]);
  }
  std::nth_element(sizes.data(), sizes.data() + n_sizes / 2, sizes.data() + n_sizes);
  return sizes[n_sizes / 2];
}

double fold_wild_turns(double turns, double limit) {
  if (std::abs(turns) <= limit) return turns;
  constexpr double kLargest = std::numeric_limits<double>::max();
  const double period = 0.6180339887498949 * limit;  // irrational, so round numbers stay apart
  return std::copysign(limit, turns) + std::fmod(std::clamp(turns, -kLargest, kLargest), period);
}

void FourierBasis::check() const {
  const Index n_angles = frequencies.cols();
  require(frequencies.rows() > 0 && n_angles > 0, "the basis needs an input and a frequency");
  require(phases.size() == n_angles, "the basis needs one phase for each frequency");
  require(centre.size() == frequencies.rows() && scale.size() == frequencies.rows(),
          "the basis needs one centre and one scale for each input");
  require(n_angles <= n_components && n_components <= 2 * n_angles,
          "each frequency of the basis must give one or two components");
  require(frequencies.allFinite() && phases.allFinite() && centre.allFinite() && scale.allFinite() &&
              (scale.array() > 0).all(),
          "the basis must be finite, with positive scales");
}

template <class T>
void features_from_turns(ConstMatrixView<T> turns, MatrixView<T> features) {
  const Index n_angles = turns.cols(), n_pairs = features.cols() - n_angles;
  const auto amplitude = static_cast<T>(std::sqrt(2.0 / static_cast<double>(features.cols())));
  const TurnRows rows{turns.rows(), turns.outerStride(), features.outerStride()};
  if (n_pairs > 0) {
    sincos_turns(turns.data(), features.data(), features.data() + n_pairs, n_pairs, amplitude, rows);
  }
  if (n_pairs < n_angles) {
    cos_turns(turns.data() + n_pairs, features.data() + (2 * n_pairs), n_angles - n_pairs, amplitude, rows);
  }
}

template <class T>
FeatureMap<T>::FeatureMap(const FourierBasis& basis)
    : n_angles_(basis.frequencies.cols()),
      n_components_(basis.n_components),
      centre_(basis.centre),
      turns_per_unit_(basis.centre.size()) {
  basis.check();
  // Units are taken out in float64, so that none can overflow or underflow a float32.
  Matrix<T> relative(n_inputs() + 1, n_angles_);
  for (Index k = 0; k < n_inputs(); ++k) {
    const double typical = typical_frequency(basis.frequencies.row(k).data(), n_angles_);
    turns_per_unit_[k] =
        std::min(typical / basis.scale[k] / kRadiansPerTurn, std::numeric_limits<double>::max());
    relative.row(k) = (basis.frequencies.row(k) / (typical > 0 ? typical : 1.0)).template cast<T>();
  }
  for (Index j = 0; j < n_angles_; ++j) {
    relative(n_inputs(), j) = static_cast<T>(std::remainder(basis.phases[j] / kRadiansPerTurn, 1));
  }
  frequencies_.pack(relative);
}

template <class T>
void FeatureMap<T>::centre_row(const T* x, T* centred) const {
  constexpr auto limit = static_cast<T>(kResolvedTurns<T>);
  const Index n = n_inputs();
  const double* centre = centre_.data();
  const double* turns_per_unit = turns_per_unit_.data();
  T any_wild = 0;  // of type T, so that the loop is vectorised
  for (Index k = 0; k < n; ++k) {
    const auto turns = static_cast<T>((x[k] - centre[k]) * turns_per_unit[k]);
    centred[k] = turns;
    any_wild = std::abs(turns) <= limit ? any_wild : T{1};
  }
  centred[n] = 1;  // meets the phases
  if (any_wild == 0) {
    return;
  }
  for (Index k = 0; k < n; ++k) {
    require(std::isfinite(x[k]), "the input contains NaN or infinity");
    const double turns = turns_per_unit[k] > 0 ? (x[k] - centre[k]) * turns_per_unit[k] : 0.0;
    centred[k] = static_cast<T>(fold_wild_turns(turns, limit));
  }
}

template <class T>
void FeatureMap<T>::map_block(ConstMatrixView<T> x, MatrixView<T> out) const {
  require(x.cols() == n_inputs(), "the input's width differs from the feature map's");
  require(out.rows() == x.rows() && out.cols() == n_components_,
          "the output needs one row for each input row, and n_components columns");
  const Index width = n_inputs() + 1;
  thread_local std::vector<T> scratch;
  const auto needed = static_cast<std::size_t>(std::min(x.rows(), kRowsPerProduct) * (n_angles_ + width));
  scratch.resize(std::max(scratch.size(), needed));

  for (Index begin = 0; begin < x.rows(); begin += kRowsPerProduct) {
    check_cancelled();
    const Index n_rows = std::min(kRowsPerProduct, x.rows() - begin);
    Eigen::Map<Matrix<T>> turns(scratch.data(), n_rows, n_angles_);
    Eigen::Map<Matrix<T>> centred(scratch.data() + turns.size(), n_rows, width);
    for (Index i = 0; i < n_rows; ++i) {
      centre_row(x.row(begin + i).data(), centred.row(i).data());
    }
    multiply<T>(centred, frequencies_, turns, Write::assign);
    features_from_turns<T>(turns, out.middleRows(begin, n_rows));
  }
}

template void features_from_turns(ConstMatrixView<float>, MatrixView<float>);
template void features_from_turns(ConstMatrixView<double>, MatrixView<double>);
template class FeatureMap<float>;
template class FeatureMap<double>;

}  // namespace lightkern
