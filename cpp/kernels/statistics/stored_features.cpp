#include "kernels/statistics/stored_features.hpp"

#include <algorithm>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "common/product.hpp"
#include "kernels/features/ordered_reduction.hpp"

namespace lightkern {
namespace {

constexpr Index kStoredRows = 128;
constexpr Index kChunkRows = 16 * kStoredRows;

template <class Work>
void for_each_block(Index n_rows, int n_threads, const Work& work) {
  parallel_for(ceil_div(n_rows, kStoredRows), n_threads, [&](Index block, int /*worker*/) {
    const Index begin = block * kStoredRows;
    work(begin, std::min(kStoredRows, n_rows - begin));
    check_cancelled();
  });
}

}  // namespace

void project_features(const FeatureMap<double>& map, ConstMatrixView<double> x,
                      ConstMatrixView<double> directions, MatrixView<double> out, int n_threads) {
  require(x.cols() == map.n_inputs() && directions.rows() == map.n_components() && out.rows() == x.rows() &&
              out.cols() == directions.cols(),
          "the rows, the directions and the output do not fit the feature map");
  PackedMatrix<double> packed;
  packed.pack(directions);
  for_each_block(x.rows(), n_threads, [&](Index begin, Index count) {
    Matrix<double> features(count, map.n_components());
    map.map_block(x.middleRows(begin, count), features);
    multiply<double>(features, packed, out.middleRows(begin, count), Write::assign);
  });
}

Matrix<double> cross_product(ConstMatrixView<double> a, ConstMatrixView<double> b, int n_threads) {
  require(a.rows() == b.rows(), "the variables must have the same number of rows");
  Matrix<double> total = Matrix<double>::Zero(a.cols(), b.cols());
  reduce_in_order<Matrix<double>>(
      a.rows(), kChunkRows, total.size() * Index{sizeof(double)}, n_threads,
      [&](RowRange rows, Matrix<double>& part, int /*worker*/) {
        PackedMatrix<double> packed;
        part.setZero(a.cols(), b.cols());
        for (Index begin = rows.begin; begin < rows.end; begin += kStoredRows) {
          const Index count = std::min(kStoredRows, rows.end - begin);
          add_cross_product<double>(a.middleRows(begin, count), b.middleRows(begin, count), packed, part);
        }
      },
      [&](const Matrix<double>& part) { total += part; });
  return total;
}

void fill_gram_matrix(ConstMatrixView<double> a, MatrixView<double> out, int n_threads) {
  require(out.rows() == a.rows() && out.cols() == a.rows(), "the output must be n x n");
  PackedMatrix<double> packed;
  packed.pack_transposed(a);
  for_each_block(a.rows(), n_threads, [&](Index begin, Index count) {
    multiply<double>(a.middleRows(begin, count), packed, out.middleRows(begin, count), Write::assign);
  });
}

}  // namespace lightkern
