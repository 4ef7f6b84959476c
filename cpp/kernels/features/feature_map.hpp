// Random Fourier features (Rahimi and Recht 2007) of a block of rows.
#pragma once

#include <cstdint>
#include <limits>

#include "common/matrix.hpp"
#include "common/product.hpp"

namespace lightkern {

inline constexpr double kRadiansPerTurn = 6.283185307179586;

// The m angles of a row x are ((x - centre) / scale) * frequencies + phases.
// With D = n_components and p = D - m, its features are
// sqrt(2 / D) [cos of the first p | sin of the first p | cos of the other m - p].
struct FourierBasis {
  Matrix<double> frequencies;  // n_inputs x m
  Vector<double> phases;
  Vector<double> centre;
  Vector<double> scale;
  Index n_components = 0;

  // Throws unless the shapes agree and every value is finite.
  void check() const;
};

// Past this many turns, T keeps fewer than 7 bits of an angle's fraction.
template <class T>
inline constexpr double kResolvedTurns = std::uint64_t{1} << unsigned{std::numeric_limits<T>::digits - 7};

// An angle with no fraction left is zero, which would make a wild value look like the centre.
// So a value past the limit moves to an arbitrary place that is still far from all ordinary ones.
double fold_wild_turns(double turns, double limit);

// The usual size of one input's non-zero frequencies; 0 if it has none.
double typical_frequency(const double* frequencies, Index count);

// Writes some rows' features, given their angles in turns.
template <class T>
void features_from_turns(ConstMatrixView<T> turns, MatrixView<T> features);

// A basis made ready for one dtype. Read-only, so threads may share it.
template <class T>
class FeatureMap {
 public:
  explicit FeatureMap(const FourierBasis& basis);

  Index n_inputs() const { return centre_.size(); }
  Index n_components() const { return n_components_; }

  // Maps any number of rows on the calling thread. Throws on NaN or infinity.
  void map_block(ConstMatrixView<T> x, MatrixView<T> out) const;

 private:
  void centre_row(const T* x, T* centred) const;

  Index n_angles_;
  Index n_components_;
  Vector<double> centre_;
  Vector<double> turns_per_unit_;  // of each input, at its typical frequency
  PackedMatrix<T> frequencies_;    // relative to the typical ones; a last row holds the phases
};

}  // namespace lightkern
