#include "common/product.hpp"

#include <algorithm>
#include <array>

#include "common/packs.hpp"
#include "common/product_avx512.hpp"

namespace lightkern {
namespace {

namespace simd = Eigen::internal;

constexpr Index kTileRows = 6;    // 6 × 2 accumulators and their operands fill 16 registers
constexpr Index kBlockRows = 96;  // this many rows of the left side stay in the L2 cache

void prefetch_to_l2([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address, 0, 2);
#endif
}

template <class T>
struct Tile {
  const T* left;
  Index row_step, depth_step, depth;
  const T* panel;
  T* out;
  Index out_step, width;
  bool add;
};

// Large weights come from the shared cache, so one tile of each panel fetches the next. If all did, their
// fetches would crowd out the loads.
template <class T, int Rows, bool FetchesNextPanel>
void multiply_tile(const Tile<T>& tile) {
  using Packet = typename simd::packet_traits<T>::type;
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth, kLanes = kWidth / 2;
  Packet low[Rows], high[Rows];
  LIGHTKERN_UNROLL
  for (int row = 0; row < Rows; ++row) {
    low[row] = high[row] = simd::pset1<Packet>(0);
    simd::prefetch(tile.out + row * tile.out_step + tile.width - 1);
  }
  const T* left = tile.left;
  const T* panel = tile.panel;
  const Index row_step = tile.row_step, depth_step = tile.depth_step, panel_size = tile.depth * kWidth;
  LIGHTKERN_UNROLL_HOT_LOOP
  for (const T* end = panel + panel_size; panel != end; panel += kWidth, left += depth_step) {
    if constexpr (FetchesNextPanel) prefetch_to_l2(panel + panel_size);
    const Packet right_low = simd::pload<Packet>(panel), right_high = simd::pload<Packet>(panel + kLanes);
    LIGHTKERN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Packet factor = simd::pset1<Packet>(left[row * row_step]);
      low[row] = simd::pmadd(factor, right_low, low[row]);
      high[row] = simd::pmadd(factor, right_high, high[row]);
    }
  }
  if (tile.width == kWidth) {
    T* out = tile.out;
    const Index out_step = tile.out_step;
    const bool add = tile.add;
    LIGHTKERN_UNROLL
    for (int row = 0; row < Rows; ++row, out += out_step) {
      simd::pstoreu(out, add ? simd::padd(low[row], simd::ploadu<Packet>(out)) : low[row]);
      simd::pstoreu(out + kLanes,
                    add ? simd::padd(high[row], simd::ploadu<Packet>(out + kLanes)) : high[row]);
    }
    return;
  }
  T sums[Rows][kWidth];
  LIGHTKERN_UNROLL
  for (int row = 0; row < Rows; ++row) {
    simd::pstoreu(sums[row], low[row]);
    simd::pstoreu(sums[row] + kLanes, high[row]);
  }
  LIGHTKERN_UNROLL
  for (int row = 0; row < Rows; ++row) {
    T* out = tile.out + row * tile.out_step;
    for (Index column = 0; column < tile.width; ++column) {
      out[column] = sums[row][column] + (tile.add ? out[column] : T(0));
    }
  }
}

template <class T, bool FetchesNextPanel>
constexpr std::array kTileKernels{
    multiply_tile<T, 1, FetchesNextPanel>, multiply_tile<T, 2, FetchesNextPanel>,
    multiply_tile<T, 3, FetchesNextPanel>, multiply_tile<T, 4, FetchesNextPanel>,
    multiply_tile<T, 5, FetchesNextPanel>, multiply_tile<T, 6, FetchesNextPanel>};

// One row against two panels. With one, each sum would wait for the one before it.
template <class T>
void multiply_row(const T* left, Index depth_step, Index depth, const T* panel, T* out, bool add) {
  using Packet = typename simd::packet_traits<T>::type;
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth, kLanes = kWidth / 2;
  const Packet zero = simd::pset1<Packet>(0);
  Packet sums[4] = {zero, zero, zero, zero};
  const Index to_next = depth * kWidth;
  for (const T* end = panel + to_next; panel != end; panel += kWidth, left += depth_step) {
    const Packet factor = simd::pset1<Packet>(*left);
    LIGHTKERN_UNROLL
    for (int part = 0; part < 4; ++part) {
      sums[part] = simd::pmadd(factor, simd::pload<Packet>(panel + part / 2 * to_next + part % 2 * kLanes),
                               sums[part]);
    }
  }
  LIGHTKERN_UNROLL
  for (int part = 0; part < 4; ++part, out += kLanes) {
    simd::pstoreu(out, add ? simd::padd(sums[part], simd::ploadu<Packet>(out)) : sums[part]);
  }
}

// One block of rows and depth against all of its panels. Tiles are of near-equal height, as a
// short last tile would leave the multipliers idle.
template <class T>
void multiply_block(const T* left, Index row_step, Index depth_step, const PackedMatrix<T>& right,
                    Index first_depth, MatrixView<T> out, bool add) {
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  const Index depth = std::min(right.block_depth(), right.rows() - first_depth);
#ifdef LIGHTKERN_AVX512
  if (avx512::is_supported() && out.rows() > 1) {
    avx512::multiply_block(left, row_step, depth_step, depth, right.panel(first_depth, 0), out, add);
    return;
  }
#endif
  const Index n_tiles = ceil_div(out.rows(), kTileRows);
  const Index height = out.rows() / n_tiles, n_taller = out.rows() % n_tiles;
  Index column = 0;
  for (; out.rows() == 1 && column + 2 * kWidth <= out.cols(); column += 2 * kWidth) {
    multiply_row(left, depth_step, depth, right.panel(first_depth, column), &out(0, column), add);
  }
  for (; column < out.cols(); column += kWidth) {
    Tile<T> tile{left,
                 row_step,
                 depth_step,
                 depth,
                 right.panel(first_depth, column),
                 nullptr,
                 out.outerStride(),
                 std::min(kWidth, out.cols() - column),
                 add};
    for (Index index = 0, row = 0; index < n_tiles; ++index) {
      const Index rows = height + (index < n_taller ? 1 : 0);
      tile.left = left + row * row_step;
      tile.out = &out(row, column);
      (index == 0 ? kTileKernels<T, true> : kTileKernels<T, false>)[rows - 1](tile);
      row += rows;
    }
  }
}

// Calls visit(first_row, n_rows, first_depth, add) for each block of a product.
template <class T, class Visit>
void for_each_block(Index left_rows, Index left_cols, const PackedMatrix<T>& right, MatrixView<T>& out,
                    Write write, const Visit& visit) {
  require(left_cols == right.rows() && out.rows() == left_rows && out.cols() == right.cols(),
          "the shapes in a matrix product do not match");
  if (left_cols == 0 && write == Write::assign) out.setZero();
  for (Index depth = 0; depth < left_cols; depth += right.block_depth()) {
    for (Index row = 0; row < left_rows; row += kBlockRows) {
      visit(row, std::min(kBlockRows, left_rows - row), depth, write == Write::add || depth > 0);
    }
  }
}

}  // namespace

template <class T>
void PackedMatrix<T>::resize(Index rows, Index cols) {
  rows_ = rows;
  cols_ = cols;
  block_depth_ = rows == 0 ? 1 : ceil_div(rows, ceil_div(rows, kBlockDepth));
  const auto size = static_cast<std::size_t>(rows * ceil_div(cols, kPanelWidth) * kPanelWidth);
  if (values_.size() < size) values_.resize(size);
}

template <class T>
void PackedMatrix<T>::pack(const ConstMatrixView<T>& matrix) {
  using Piece = Eigen::Array<T, kPanelWidth, 1>;
  constexpr Index kRowsAtOnce = 8;  // few enough streams for the prefetcher and the cache's ways
  resize(matrix.rows(), matrix.cols());
  for (Index block = 0; block < rows_; block += block_depth_) {
    const Index block_end = std::min(rows_, block + block_depth_);
    for (Index first = block; first < block_end; first += kRowsAtOnce) {
      for (Index column = 0; column < cols_; column += kPanelWidth) {
        T* out = values_.data() + offset(block, column) + (first - block) * kPanelWidth;
        const Index width = std::min(kPanelWidth, cols_ - column);
        for (Index row = first; row < std::min(block_end, first + kRowsAtOnce); ++row, out += kPanelWidth) {
          const T* in = matrix.data() + row * matrix.outerStride() + column;
          if (width == kPanelWidth) {
            Piece::Map(out) = Piece::Map(in);
          } else {
            std::fill(std::copy_n(in, width, out), out + kPanelWidth, T(0));
          }
        }
      }
    }
  }
}

template <class T>
void PackedMatrix<T>::pack_transposed(const ConstMatrixView<T>& matrix) {
  using Packet = typename simd::packet_traits<T>::type;
  constexpr Index kLanes = kPanelWidth / 2;
  resize(matrix.cols(), matrix.rows());
  for (Index block = 0; block < rows_; block += block_depth_) {
    const Index depth = std::min(block_depth_, rows_ - block);
    for (Index column = 0; column < ceil_div(cols_, kPanelWidth) * kPanelWidth; column += kLanes) {
      T* out = values_.data() + offset(block, column - column % kPanelWidth) + column % kPanelWidth;
      Index row = 0;
      for (; column + kLanes <= cols_ && row + kLanes <= depth; row += kLanes) {
        simd::PacketBlock<Packet, kLanes> square;
        const T* in = matrix.data() + column * matrix.outerStride() + block + row;
        for (Index lane = 0; lane < kLanes; ++lane) {
          square.packet[lane] = simd::ploadu<Packet>(in + lane * matrix.outerStride());
        }
        simd::ptranspose(square);
        for (Index lane = 0; lane < kLanes; ++lane) {
          simd::pstore(out + (row + lane) * kPanelWidth, square.packet[lane]);
        }
      }
      for (; row < depth; ++row) {
        for (Index lane = 0; lane < kLanes; ++lane) {
          out[row * kPanelWidth + lane] = column + lane < cols_ ? matrix(column + lane, block + row) : T(0);
        }
      }
    }
  }
}

template <class T>
void multiply(const Given<ConstMatrixView<T>>& left, const PackedMatrix<T>& right, Given<MatrixView<T>> out,
              Write write) {
  for_each_block(left.rows(), left.cols(), right, out, write,
                 [&](Index row, Index rows, Index depth, bool add) {
                   multiply_block<T>(left.data() + row * left.outerStride() + depth, left.outerStride(), 1,
                                     right, depth, out.middleRows(row, rows), add);
                 });
}

template <class T>
void multiply_transposed(const Given<ConstMatrixView<T>>& left, const PackedMatrix<T>& right,
                         Given<MatrixView<T>> out, Write write) {
  // Other strides would map a whole tile to a few cache sets, so each block is copied close together.
  const Index stride = left.outerStride();
  const bool is_spread = stride == spread_stride<T>(stride);
  constexpr Index kStep = kBlockRows + 16;
  thread_local std::vector<T> block(kStep * PackedMatrix<T>::kBlockDepth);
  T* const copy = block.data();
  for_each_block(left.cols(), left.rows(), right, out, write,
                 [&](Index row, Index rows, Index depth, bool add) {
                   const T* const first = left.data() + depth * stride + row;
                   const Index n_copied = is_spread ? 0 : std::min(right.block_depth(), right.rows() - depth);
                   for (Index step = 0; step < n_copied; ++step) {
                     std::copy_n(first + step * stride, rows, copy + step * kStep);
                   }
                   multiply_block<T>(is_spread ? first : copy, 1, is_spread ? stride : kStep, right, depth,
                                     out.middleRows(row, rows), add);
                 });
}

template class PackedMatrix<float>;
template class PackedMatrix<double>;
template void multiply(const ConstMatrixView<float>&, const PackedMatrix<float>&, MatrixView<float>, Write);
template void multiply(const ConstMatrixView<double>&, const PackedMatrix<double>&, MatrixView<double>,
                       Write);
template void multiply_transposed(const ConstMatrixView<float>&, const PackedMatrix<float>&,
                                  MatrixView<float>, Write);
template void multiply_transposed(const ConstMatrixView<double>&, const PackedMatrix<double>&,
                                  MatrixView<double>, Write);

}  // namespace lightkern
