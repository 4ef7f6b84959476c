#include "kernels/statistics/feature_moments.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include "common/cancellation.hpp"
#include "common/product.hpp"
#include "kernels/features/ordered_reduction.hpp"
#include "kernels/statistics/stored_features.hpp"

namespace lightkern {
namespace {

// Two blocks of 128 features each then fill half of an L2 cache.
template <class T>
constexpr Index kBlockRows = 1024 / Index{sizeof(T)};
// A chunk is summed in the input's precision, so it must stay short.
constexpr Index kLongestChunk = 4096;
constexpr Index kPanelColumns = 32;

template <class T>
struct Workspace {
  std::array<Matrix<T>, 2> features;
  std::array<Vector<T>, 2> squares;  // of each row of the features
  PackedMatrix<T> packed;
};

template <class Sum, class T>
void reset(FeatureMoments<Sum>& moments, const std::vector<FeatureStream<T>>& streams,
           bool with_second_moments) {
  moments.variables.resize(streams.size());
  for (std::size_t v = 0; v < streams.size(); ++v) {
    const Index width = streams[v].map.n_components();
    const Index second_width = with_second_moments ? width : 0;
    FeatureSums<Sum>& sums = moments.variables[v];
    sums.first.setZero(width);
    sums.second.setZero(second_width, second_width);
    sums.third.setZero(second_width);
    sums.fourth = 0;
  }
  if (streams.size() == 2) {
    moments.cross.setZero(streams[0].map.n_components(), streams[1].map.n_components());
    moments.norm_products = {0, Vector<Sum>::Zero(moments.cross.rows()),
                             Vector<Sum>::Zero(moments.cross.cols())};
  }
}

// Works down strips of columns, whose shifts and sums stay in registers.
template <class T>
void shift_and_sum(MatrixView<T> u, const Vector<T>& shift, Vector<T>& sum) {
  constexpr Index kStripColumns = 128 / Index{sizeof(T)};
  using Strip = Eigen::Matrix<T, kStripColumns, 1>;
  Index column = 0;
  for (; column + kStripColumns <= u.cols(); column += kStripColumns) {
    const Strip strip_shift = Strip::Map(&shift[column]);
    Strip strip_sum = Strip::Zero();
    for (Index i = 0; i < u.rows(); ++i) {
      const Strip shifted = Strip::Map(&u(i, column)) - strip_shift;
      Strip::Map(&u(i, column)) = shifted;
      strip_sum += shifted;
    }
    Strip::Map(&sum[column]) += strip_sum;
  }
  const Index rest = u.cols() - column;
  for (Index i = 0; rest > 0 && i < u.rows(); ++i) {
    u.row(i).tail(rest) -= shift.tail(rest).transpose();
    sum.tail(rest) += u.row(i).tail(rest).transpose();
  }
}

// Fills the lower triangle only, panel by panel, for about half the work of a full product.
template <class T>
void add_second_moments(ConstMatrixView<T> u, PackedMatrix<T>& packed, FeatureSums<T>& sums,
                        Vector<T>& squares) {
  squares.resize(u.rows());
  for (Index i = 0; i < u.rows(); ++i) {
    const T square = u.row(i).squaredNorm();
    squares[i] = square;
    sums.third += square * u.row(i).transpose();
    sums.fourth += static_cast<double>(square) * static_cast<double>(square);
  }
  for (Index column = 0; column < u.cols(); column += kPanelColumns) {
    const Index width = std::min(kPanelColumns, u.cols() - column);
    const Index height = u.cols() - column;
    packed.pack(u.middleCols(column, width));
    multiply_transposed<T>(u.rightCols(height), packed, sums.second.block(column, column, height, width),
                           Write::add);
    check_cancelled();
  }
}

template <class T>
void add_norm_products(const Workspace<T>& block, NormProducts<T>& sums) {
  const auto& [x_squares, y_squares] = block.squares;
  for (Index i = 0; i < x_squares.size(); ++i) {
    sums.both += static_cast<double>(x_squares[i]) * static_cast<double>(y_squares[i]);
    sums.along_x += y_squares[i] * block.features[0].row(i).head(sums.along_x.size()).transpose();
    sums.along_y += x_squares[i] * block.features[1].row(i).head(sums.along_y.size()).transpose();
  }
}

template <class T>
void add_block(const std::vector<FeatureStream<T>>& streams, RowRange rows, bool with_second_moments,
               Workspace<T>& workspace, FeatureMoments<T>& moments) {
  for (std::size_t v = 0; v < streams.size(); ++v) {
    const FeatureStream<T>& stream = streams[v];
    FeatureSums<T>& sums = moments.variables[v];
    const Index width = stream.map.n_components();
    workspace.features[v].resize(kBlockRows<T>, spread_stride<T>(width));  // which spares the products a copy
    MatrixView<T> u = workspace.features[v].topLeftCorner(rows.size(), width);
    stream.map.map_block(stream.rows.middleRows(rows.begin, rows.size()), u);
    shift_and_sum<T>(u, stream.shift, sums.first);
    if (with_second_moments) add_second_moments<T>(u, workspace.packed, sums, workspace.squares[v]);
  }
  if (streams.size() == 2) {
    add_cross_product<T>(workspace.features[0].topLeftCorner(rows.size(), moments.cross.rows()),
                         workspace.features[1].topLeftCorner(rows.size(), moments.cross.cols()),
                         workspace.packed, moments.cross);
    if (with_second_moments) add_norm_products(workspace, moments.norm_products);
  }
  check_cancelled();
}

template <class T>
void add_chunk(const FeatureMoments<T>& chunk, FeatureMoments<double>& total) {
  for (std::size_t v = 0; v < chunk.variables.size(); ++v) {
    const FeatureSums<T>& sums = chunk.variables[v];
    total.variables[v].first += sums.first.template cast<double>();
    total.variables[v].second += sums.second.template cast<double>();
    total.variables[v].third += sums.third.template cast<double>();
    total.variables[v].fourth += sums.fourth;
  }
  total.cross += chunk.cross.template cast<double>();
  total.norm_products.both += chunk.norm_products.both;
  total.norm_products.along_x += chunk.norm_products.along_x.template cast<double>();
  total.norm_products.along_y += chunk.norm_products.along_y.template cast<double>();
}

}  // namespace

template <class T>
FeatureMoments<double> stream_moments(const std::vector<FeatureStream<T>>& streams, bool with_second_moments,
                                      int n_threads) {
  require(streams.size() == 1 || streams.size() == 2, "moments take one variable or two");
  require(n_threads >= 1, "n_threads must be at least 1");
  const Index n_rows = streams[0].rows.rows();
  Index width = 0;
  for (const FeatureStream<T>& stream : streams) {
    require(stream.rows.rows() == n_rows, "the variables must have the same number of rows");
    require(stream.rows.cols() == stream.map.n_inputs(), "the rows do not fit the feature map");
    require(stream.shift.size() == stream.map.n_components(), "the shift has the wrong length");
    width += stream.map.n_components();
  }

  FeatureMoments<double> total;
  reset(total, streams, with_second_moments);
  std::vector<Workspace<T>> workspaces(static_cast<std::size_t>(n_threads));
  // Enough chunks to share out, each long enough to pay for allocating and adding its D x D sums.
  const Index wanted_rows = std::min(std::max(n_rows / 4, width), kLongestChunk);
  const Index chunk_rows = ceil_div(wanted_rows, kBlockRows<T>) * kBlockRows<T>;
  reduce_in_order<FeatureMoments<T>>(
      n_rows, chunk_rows, width * width * Index{sizeof(T)}, n_threads,
      [&](RowRange rows, FeatureMoments<T>& chunk, int worker) {
        reset(chunk, streams, with_second_moments);
        for (Index begin = rows.begin; begin < rows.end; begin += kBlockRows<T>) {
          add_block(streams, {begin, std::min(rows.end, begin + kBlockRows<T>)}, with_second_moments,
                    workspaces[worker], chunk);
        }
      },
      [&](const FeatureMoments<T>& chunk) { add_chunk(chunk, total); });

  for (FeatureSums<double>& sums : total.variables) {
    sums.second.triangularView<Eigen::StrictlyUpper>() = sums.second.transpose();
  }
  return total;
}

template FeatureMoments<double> stream_moments(const std::vector<FeatureStream<float>>&, bool, int);
template FeatureMoments<double> stream_moments(const std::vector<FeatureStream<double>>&, bool, int);

}  // namespace lightkern
