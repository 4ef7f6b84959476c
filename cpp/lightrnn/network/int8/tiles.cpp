#include "lightrnn/network/int8/tiles.hpp"

#include <algorithm>

namespace lightkern::lightrnn::int8 {

void write_tiles(const std::int8_t* integers, Size rows, Size cols, std::int8_t* tiles) {
  std::fill_n(tiles, tiled_size(rows, cols), std::int8_t{0});
  for (Size row = 0; row < rows; ++row) {
    for (Size column = 0; column < cols; ++column) {
      tiles[tiled_offset(row, column, cols)] = integers[row * cols + column];
    }
  }
}

}  // namespace lightkern::lightrnn::int8
