#include "common/product_avx512.hpp"

#ifdef LIGHTKERN_AVX512
#include <algorithm>
#include <array>

#include "common/packs.hpp"

namespace lightkern::avx512 {
namespace {

// 8 × 3 accumulators and their operands fill 28 of the 32 registers.
constexpr Index kMostRows = 8, kMostPanels = 3;
constexpr Index kStepsAhead = 8;  // three panels outgrow the L1 cache, so they are fetched ahead

template <class T>
struct WideTile {
  const T* left;
  Index row_step, depth_step, depth;
  const T* panels;
  T* out;
  Index out_step;
  Mask last_lanes;  // a bit for each column of the last panel that exists
  bool add;
};

template <class T, int Rows, int Panels>
LIGHTKERN_WIDE void multiply_tile(const WideTile<T>& tile) {
  using Register = decltype(load(tile.panels));
  Register sums[Rows][Panels];
  LIGHTKERN_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LIGHTKERN_UNROLL
    for (int panel = 0; panel < Panels; ++panel) {
      sums[row][panel] = broadcast(T(0));
      __builtin_prefetch(tile.out + row * tile.out_step + panel * kLanes<T>);
    }
  }
  const T* left = tile.left;
  const T* right = tile.panels;
  const Index row_step = tile.row_step, depth_step = tile.depth_step, panel_size = tile.depth * kLanes<T>;
  for (const T* end = right + panel_size; right != end; right += kLanes<T>, left += depth_step) {
    Register columns[Panels];
    LIGHTKERN_UNROLL
    for (int panel = 0; panel < Panels; ++panel) {
      columns[panel] = load(right + panel * panel_size);
      __builtin_prefetch(right + panel * panel_size + kStepsAhead * kLanes<T>);
    }
    LIGHTKERN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Register factor = broadcast(left[row * row_step]);
      LIGHTKERN_UNROLL
      for (int panel = 0; panel < Panels; ++panel) {
        sums[row][panel] = multiply_add(factor, columns[panel], sums[row][panel]);
      }
    }
  }
  T* out = tile.out;
  const Index out_step = tile.out_step;
  const Mask last_lanes = tile.last_lanes;
  const bool add = tile.add;
  LIGHTKERN_UNROLL
  for (int row = 0; row < Rows; ++row, out += out_step) {
    LIGHTKERN_UNROLL
    for (int panel = 0; panel < Panels; ++panel) {
      T* const to = out + panel * kLanes<T>;
      const Mask lanes = panel + 1 == Panels ? last_lanes : kAllLanes;
      store(to, add ? sums[row][panel] + load(to, lanes) : sums[row][panel], lanes);
    }
  }
}

template <class T, int Panels>
constexpr std::array kByRows{multiply_tile<T, 1, Panels>, multiply_tile<T, 2, Panels>,
                             multiply_tile<T, 3, Panels>, multiply_tile<T, 4, Panels>,
                             multiply_tile<T, 5, Panels>, multiply_tile<T, 6, Panels>,
                             multiply_tile<T, 7, Panels>, multiply_tile<T, 8, Panels>};

}  // namespace

template <class T>
void multiply_block(const T* left, Index row_step, Index depth_step, Index depth, const T* panels,
                    MatrixView<T> out, bool add) {
  static constexpr std::array kKernels{kByRows<T, 1>, kByRows<T, 2>, kByRows<T, 3>};
  const Index n_tiles = ceil_div(out.rows(), kMostRows);
  const Index height = out.rows() / n_tiles, n_taller = out.rows() % n_tiles;
  for (Index column = 0; column < out.cols();) {
    const Index remaining = ceil_div(out.cols() - column, kLanes<T>);
    // A lone last panel would leave the multipliers idle.
    const Index n_panels = remaining == kMostPanels + 1 ? 2 : std::min(remaining, kMostPanels);
    const Index width = std::min(n_panels * kLanes<T>, out.cols() - column);
    WideTile<T> tile{left,
                     row_step,
                     depth_step,
                     depth,
                     panels + column * depth,
                     nullptr,
                     out.outerStride(),
                     lanes_for<T>(width - (n_panels - 1) * kLanes<T>),
                     add};
    for (Index index = 0, row = 0; index < n_tiles; ++index) {
      const Index rows = height + (index < n_taller ? 1 : 0);
      tile.left = left + row * row_step;
      tile.out = &out(row, column);
      kKernels[n_panels - 1][rows - 1](tile);
      row += rows;
    }
    column += width;
  }
}

template void multiply_block(const float*, Index, Index, Index, const float*, MatrixView<float>, bool);
template void multiply_block(const double*, Index, Index, Index, const double*, MatrixView<double>, bool);

}  // namespace lightkern::avx512
#endif
