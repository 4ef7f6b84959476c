#include "common/product_avx512.hpp"

#ifdef LIGHTKERN_AVX512_PRODUCTS
#include <immintrin.h>

#include <algorithm>
#include <array>

#include "common/packs.hpp"

#define LIGHTKERN_WIDE [[gnu::target("avx512f")]]

namespace lightkern::avx512 {
namespace {

// 8 × 3 accumulators and their operands fill 28 of the 32 registers.
constexpr Index kMostRows = 8, kMostPanels = 3;
constexpr Index kStepsAhead = 8;  // three panels outgrow the L1 cache, so they are fetched ahead

template <class T>
constexpr Index kLanes = 64 / sizeof(T);

LIGHTKERN_WIDE inline __m512 broadcast(float value) { return _mm512_set1_ps(value); }
LIGHTKERN_WIDE inline __m512d broadcast(double value) { return _mm512_set1_pd(value); }
LIGHTKERN_WIDE inline __m512 load(const float* from) { return _mm512_loadu_ps(from); }
LIGHTKERN_WIDE inline __m512d load(const double* from) { return _mm512_loadu_pd(from); }
LIGHTKERN_WIDE inline __m512 multiply_add(__m512 a, __m512 b, __m512 c) { return _mm512_fmadd_ps(a, b, c); }
LIGHTKERN_WIDE inline __m512d multiply_add(__m512d a, __m512d b, __m512d c) {
  return _mm512_fmadd_pd(a, b, c);
}
LIGHTKERN_WIDE inline void write(float* to, __m512 sums, unsigned lanes, bool add) {
  _mm512_mask_storeu_ps(to, lanes, add ? sums + _mm512_maskz_loadu_ps(lanes, to) : sums);
}
LIGHTKERN_WIDE inline void write(double* to, __m512d sums, unsigned lanes, bool add) {
  _mm512_mask_storeu_pd(to, lanes, add ? sums + _mm512_maskz_loadu_pd(lanes, to) : sums);
}

template <class T>
struct WideTile {
  const T* left;
  Index row_step, depth_step, depth;
  const T* panels;
  T* out;
  Index out_step;
  unsigned last_lanes;  // a bit for each column of the last panel that exists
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
  const unsigned last_lanes = tile.last_lanes;
  const bool add = tile.add;
  LIGHTKERN_UNROLL
  for (int row = 0; row < Rows; ++row, out += out_step) {
    LIGHTKERN_UNROLL
    for (int panel = 0; panel < Panels; ++panel) {
      write(out + panel * kLanes<T>, sums[row][panel], panel + 1 == Panels ? last_lanes : ~0U, add);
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
    const auto last_width = static_cast<unsigned>(width - (n_panels - 1) * kLanes<T>);
    WideTile<T> tile{left,
                     row_step,
                     depth_step,
                     depth,
                     panels + column * depth,
                     nullptr,
                     out.outerStride(),
                     (1U << last_width) - 1U,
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
