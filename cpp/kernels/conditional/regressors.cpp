#include "kernels/conditional/regressors.hpp"

#include <algorithm>
#include <cmath>

#include "common/parallel.hpp"

namespace lightkern {
namespace {

// Coefficients of 1, t, t² and t³.
using Cubic = Eigen::Array4d;

Cubic times_line(const Cubic& cubic, double offset, double slope) {
  return (offset * cubic) + (slope * Cubic(0.0, cubic[0], cubic[1], cubic[2]));
}

// The Cox-de Boor recursion on polynomials, for the interval after knot `interval`. Row s holds
// spline s. Clamping the knot index repeats the two end knots.
Eigen::Array44d spline_cubics(const std::vector<double>& knots, Index interval) {
  const auto last = static_cast<Index>(knots.size()) - 1;
  const auto knot = [&](Index offset) { return knots[std::clamp<Index>(interval + offset, 0, last)]; };
  const double length = knot(1) - knot(0);
  Eigen::Array44d cubics = Eigen::Array44d::Zero();
  cubics(0, 0) = 1.0;
  for (Index degree = 1; degree <= 3; ++degree) {
    Cubic carried = Cubic::Zero();
    for (Index spline = 0; spline < degree; ++spline) {
      const double left = knot(spline + 1 - degree);
      const double right = knot(spline + 1);
      const double span = right - left;
      const Cubic lower = cubics.row(spline).transpose();
      cubics.row(spline) =
          (carried + times_line(lower, (right - knot(0)) / span, -length / span)).transpose();
      carried = times_line(lower, (knot(0) - left) / span, length / span);
    }
    cubics.row(degree) = carried.transpose();
  }
  return cubics;
}

}  // namespace

SplineRegressors::SplineRegressors(const Eigen::Ref<const Vector<double>>& values,
                                   const std::vector<double>& knots)
    : intervals_(values.size()), shares_(values.size()) {
  require(knots.size() >= 2, "splines need at least two knots");
  std::vector<double> inverse_lengths;
  for (Index interval = 0; interval + 1 < static_cast<Index>(knots.size()); ++interval) {
    const double length = knots[interval + 1] - knots[interval];
    require(length > 0.0 && std::isnormal(length), "knots must be finite and increase");
    const Eigen::Array44d cubics = spline_cubics(knots, interval);
    pieces_.push_back({cubics.col(0), cubics.col(1), cubics.col(2), cubics.col(3)});
    inverse_lengths.push_back(1.0 / length);
  }
  for (Index row = 0; row < values.size(); ++row) {
    // With a dozen knots, counting beats a binary search, whose branches cannot be predicted.
    const double value = values[row];
    const auto interval =
        std::count_if(knots.begin() + 1, knots.end() - 1, [&](double knot) { return value >= knot; });
    intervals_[row] = static_cast<std::int32_t>(interval);
    shares_[row] = (value - knots[interval]) * inverse_lengths[interval];
  }
}

void SplineRegressors::fill(Index first_row, MatrixView<double> out) const {
  out.setZero();
  for (Index row = 0; row < out.rows(); ++row) {
    Eigen::Array4d::Map(&out(row, interval_of(first_row + row))) = nonzeros_of(first_row + row);
  }
}

ProductRegressors::ProductRegressors(SharedMatrix inputs, std::vector<std::pair<Index, Index>> pairs)
    : inputs_(std::move(inputs)), pairs_(std::move(pairs)) {
  for (const auto& [left, right] : pairs_) {
    require(std::min(left, right) >= 0 && std::max(left, right) < inputs_.values.cols(),
            "a pair names a column that does not exist");
  }
}

void ProductRegressors::fill(Index first_row, MatrixView<double> out) const {
  for (Index row = 0; row < out.rows(); ++row) {
    const auto values = inputs_.values.row(first_row + row);
    Index column = 0;
    for (const auto& [left, right] : pairs_) {
      out(row, column++) = values[left] * values[right];
    }
  }
}

FourierRegressors::FourierRegressors(SharedMatrix inputs, const FourierBasis& basis)
    : inputs_(std::move(inputs)), map_(basis) {
  require(inputs_.values.cols() == map_.n_inputs(), "the basis is for another number of columns");
}

void FourierRegressors::fill(Index first_row, MatrixView<double> out) const {
  map_.map_block(inputs_.values.middleRows(first_row, out.rows()), out);
}

Design::Design(std::vector<std::shared_ptr<Regressors>> parts) : parts_(std::move(parts)) {
  require(!parts_.empty(), "a design needs regressors");
  for (const auto& part : parts_) {
    require(part != nullptr, "a design holds only regressors");
    require(part->n_rows() == n_rows(), "the regressors differ in their number of rows");
    width_ += part->width();
  }
}

void Design::fill(Index first_row, MatrixView<double> out) const {
  Index column = 0;
  for (const auto& part : parts_) {
    part->fill(first_row, out.middleCols(column, part->width()));
    column += part->width();
  }
}

void evaluate(const Design& design, MatrixView<double> out, int n_threads) {
  require(out.rows() == design.n_rows() && out.cols() == design.width(), "the output has the wrong shape");
  constexpr Index kRowsPerTask = 120;
  parallel_for(ceil_div(out.rows(), kRowsPerTask), n_threads, [&](Index task, int /*worker*/) {
    const Index first = task * kRowsPerTask;
    design.fill(first, out.middleRows(first, std::min(kRowsPerTask, out.rows() - first)));
  });
}

void StoredRegressors::fill(Index first_row, MatrixView<double> out) const {
  for (Index row = 0; row < out.rows(); ++row) {
    std::copy_n(inputs_.values.row(first_row + row).data(), out.cols(), out.row(row).data());
  }
}

}  // namespace lightkern
