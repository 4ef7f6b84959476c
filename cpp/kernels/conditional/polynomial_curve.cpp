#include "kernels/conditional/polynomial_curve.hpp"

#include <array>

#include "common/packs.hpp"

namespace lightkern {

void curve_normal_equations(const Eigen::Ref<const Vector<double>>& index,
                            const Eigen::Ref<const Vector<double>>& target, MatrixView<double> out) {
  require(index.size() == target.size() && out.rows() == kCurveTerms && out.cols() == kCurveTerms + 1,
          "a curve needs a target for each index, and a sum for each pair of terms");
  // The product of two powers is a power, so one sum for each fills the matrix.
  std::array<Pack<double>, 2 * kCurveDegree + 1> of_powers;
  std::array<Pack<double>, kCurveTerms> with_target;
  of_powers.fill(Pack<double>::Zero());
  with_target.fill(Pack<double>::Zero());
  for_each_pack<double>(index.size(), [&](auto pack) {
    const Pack<double> clipped = pack.load(index.data()).max(-1.0).min(1.0),
                       targets = pack.load(target.data());
    Pack<double> power = Pack<double>::Ones();
    for (Index degree = 0; degree <= 2 * kCurveDegree; ++degree, power *= clipped) {
      of_powers[degree] += power;
      if (degree < kCurveTerms) with_target[degree] += power * targets;
    }
  });
  for (Index row = 0; row < kCurveTerms; ++row) {
    for (Index column = 0; column < kCurveTerms; ++column) out(row, column) = of_powers[row + column].sum();
    out(row, kCurveTerms) = with_target[row].sum();
  }
  out(0, 0) = static_cast<double>(index.size());  // the last pack's padding was counted too
}

void evaluate_curve(const Eigen::Ref<const Vector<double>>& index,
                    const Eigen::Ref<const Vector<double>>& weights, Eigen::Ref<Vector<double>> values,
                    Eigen::Ref<Vector<double>> slopes) {
  require(weights.size() == kCurveTerms && values.size() == index.size() && slopes.size() == index.size(),
          "a curve needs a weight for each term, and a place for each value and slope");
  for_each_pack<double>(index.size(), [&](auto pack) {
    const Pack<double> clipped = pack.load(index.data()).max(-1.0).min(1.0);
    Pack<double> value = Pack<double>::Zero(), slope = Pack<double>::Zero();
    for (Index degree = kCurveDegree; degree >= 0; --degree) {  // Horner's rule
      slope = slope * clipped + value;
      value = value * clipped + weights[degree];
    }
    pack.store(values.data(), value);
    pack.store(slopes.data(), (clipped.abs() < 1).select(slope, 0.0));
  });
}

}  // namespace lightkern
