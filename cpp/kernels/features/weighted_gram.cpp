#include "kernels/features/weighted_gram.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"

namespace lightkern {
namespace {

// A round maps a few blocks of rows, one a task, and then adds their products, one strip of the
// output a task. So all threads share one output, and only its upper triangle is computed.
constexpr Index kGramRows = 256;
constexpr Index kBlocksPerRound = 8;
constexpr Index kStripWidth = 48;

// Some rows of Z = √W [A | targets], ready to be either side of Zᵀ Z.
template <class T>
struct Block {
  Matrix<T> transposed;
  std::vector<PackedMatrix<T>> strips;

  void pack(const Matrix<T>& z) {
    transposed.resize(z.cols(), z.rows());
    strips.resize(ceil_div(z.cols(), kStripWidth));
    for (Index first = 0; first < z.cols(); first += kStripWidth) {
      strips[first / kStripWidth].pack(z.middleCols(first, std::min(kStripWidth, z.cols() - first)));
    }
    transpose(z);
  }

 private:
  void transpose(const Matrix<T>& z) {
    namespace simd = Eigen::internal;
    using Packet = typename simd::packet_traits<T>::type;
    constexpr Index kLanes = simd::packet_traits<T>::size;
    const Index rows = z.rows() / kLanes * kLanes, cols = z.cols() / kLanes * kLanes;
    for (Index j = 0; j < cols; j += kLanes) {
      for (Index i = 0; i < rows; i += kLanes) {
        simd::PacketBlock<Packet, kLanes> square;
        for (Index k = 0; k < kLanes; ++k) square.packet[k] = simd::ploadu<Packet>(&z(i + k, j));
        simd::ptranspose(square);
        for (Index k = 0; k < kLanes; ++k) simd::pstoreu(&transposed(j + k, i), square.packet[k]);
      }
    }
    transposed.rightCols(z.rows() - rows) = z.bottomRows(z.rows() - rows).transpose();
    transposed.bottomRows(z.cols() - cols) = z.rightCols(z.cols() - cols).transpose();
  }
};

template <class T>
void add_strip(const std::vector<Block<T>>& blocks, Index n_blocks, Index first, MatrixView<double> out) {
  const Index height = std::min(kStripWidth, out.rows() - first);
  Matrix<T> sums(height, out.cols() - first);
  for (Index b = 0; b < n_blocks; ++b) {
    check_cancelled();
    for (Index column = first; column < out.cols(); column += kStripWidth) {
      const PackedMatrix<T>& strip = blocks[b].strips[column / kStripWidth];
      multiply<T>(blocks[b].transposed.middleRows(first, height), strip,
                  sums.middleCols(column - first, strip.cols()), b == 0 ? Write::assign : Write::add);
    }
  }
  out.block(first, first, height, sums.cols()) += sums.template cast<double>();
}

}  // namespace

template <class T>
void weighted_gram(const FeatureRows<T>& rows, const Vector<double>& shift, ConstMatrixView<double> targets,
                   const Eigen::Ref<const Vector<double>>& weights, MatrixView<double> out, int n_threads) {
  const Index n = rows.n_rows(), width = rows.n_components();
  require(shift.size() == width && targets.rows() == n && weights.size() == n && out.rows() == width + 1 &&
              out.cols() == width + 1 + targets.cols(),
          "the shift, targets, weights and output do not fit the features");
  require((weights.array() >= 0).all(), "weights must not be negative");
  const Eigen::RowVectorX<T> offset = shift.transpose().template cast<T>();
  std::vector<Block<T>> blocks(kBlocksPerRound);
  std::vector<Matrix<T>> scratch(kBlocksPerRound);
  for (Index i = 0; i < out.rows(); ++i) {
    check_cancelled();
    out.row(i).setZero();
  }

  for (Index start = 0; start < n; start += kGramRows * kBlocksPerRound) {
    const Index n_blocks = std::min(kBlocksPerRound, ceil_div(n - start, kGramRows));
    parallel_for(n_blocks, n_threads, [&](Index b, int worker) {
      const Index begin = start + b * kGramRows;
      Matrix<T>& z = scratch[worker];
      z.resize(std::min(kGramRows, n - begin), out.cols());
      rows.map_rows(begin, z.leftCols(width));
      for (Index i = 0; i < z.rows(); ++i) {
        const double root = std::sqrt(weights[begin + i]);
        z.row(i).head(width) = (z.row(i).head(width) - offset) * static_cast<T>(root);
        z(i, width) = static_cast<T>(root);
        z.row(i).tail(targets.cols()) = (targets.row(begin + i) * root).template cast<T>();
      }
      blocks[b].pack(z);
    });
    parallel_for(ceil_div(out.rows(), kStripWidth), n_threads,
                 [&](Index strip, int) { add_strip(blocks, n_blocks, strip * kStripWidth, out); });
  }

  parallel_for(ceil_div(out.rows(), kStripWidth), n_threads, [&](Index strip, int) {
    check_cancelled();
    const Index first = strip * kStripWidth, height = std::min(kStripWidth, out.rows() - first);
    for (Index j = 0; j < first; ++j)
      out.col(j).segment(first, height) = out.row(j).segment(first, height).transpose();
  });
}

template void weighted_gram(const FeatureRows<float>&, const Vector<double>&, ConstMatrixView<double>,
                            const Eigen::Ref<const Vector<double>>&, MatrixView<double>, int);
template void weighted_gram(const FeatureRows<double>&, const Vector<double>&, ConstMatrixView<double>,
                            const Eigen::Ref<const Vector<double>>&, MatrixView<double>, int);

}  // namespace lightkern
