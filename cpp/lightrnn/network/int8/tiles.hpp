#pragma once

#include <cstddef>
#include <cstdint>

// How an int8 matrix lies for the integer products, in memory and in a compact file. It is padded
// with zeros to a multiple of 16 rows and of 8 columns, and cut into tiles of 16 rows by 4 columns.
// As an array it is [rows / 16][columns / 4][16][4]. A tile is one cache line, and just what a CPU's
// dot-product instructions take: four neighbouring bytes for each of their sums.
namespace lightkern::lightrnn::int8 {

using Size = std::ptrdiff_t;

constexpr Size kTileRows = 16, kTileColumns = 4, kTileBytes = kTileRows * kTileColumns;
constexpr Size kColumnMultiple = 2 * kTileColumns;  // NEON takes two tiles at a time

constexpr Size padded_rows(Size rows) { return (rows + kTileRows - 1) / kTileRows * kTileRows; }
constexpr Size padded_columns(Size cols) {
  return (cols + kColumnMultiple - 1) / kColumnMultiple * kColumnMultiple;
}
constexpr Size tiled_size(Size rows, Size cols) { return padded_rows(rows) * padded_columns(cols); }

// Where one entry lies, in a matrix of `cols` columns.
constexpr Size tiled_offset(Size row, Size column, Size cols) {
  const Size band = row / kTileRows * kTileRows * padded_columns(cols);
  return band + column / kTileColumns * kTileBytes + row % kTileRows * kTileColumns + column % kTileColumns;
}

// Writes the tiled_size(rows, cols) bytes of a matrix that lies row after row.
void write_tiles(const std::int8_t* integers, Size rows, Size cols, std::int8_t* tiles);

}  // namespace lightkern::lightrnn::int8
