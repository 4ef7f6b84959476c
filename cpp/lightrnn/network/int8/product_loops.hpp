// The integer product, for any instruction set. This file has no include guard: it is included once
// in the namespace of each set, which first defines
//   LIGHTKERN_TARGET         the attribute that lets a function use the set
//   Sums                     the 16 sums of one row of inputs with one band of tiles; {} is zero
//   add_products, kDepth     adds kDepth inputs times their tiles to such sums
//   kRows, kBands            how many rows and bands of sums fill the registers
//   kBandsForOneRow          how many bands keep the multipliers busy with a single row
//   store                    writes the 16 sums

template <int Rows, int Bands>
LIGHTKERN_TARGET void sum_block(const std::uint8_t* inputs, const std::int8_t* tiles, Size depth,
                                std::int32_t* out) {
  Sums sums[Rows][Bands] = {};
  for (Size column = 0; column < depth; column += kDepth) {
    LIGHTKERN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      LIGHTKERN_UNROLL
      for (int band = 0; band < Bands; ++band) {
        add_products(sums[row][band], inputs + row * depth + column,
                     tiles + (band * depth + column) * kTileRows);
      }
    }
  }
  LIGHTKERN_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LIGHTKERN_UNROLL
    for (int band = 0; band < Bands; ++band) store(sums[row][band], out + (row * Bands + band) * kTileRows);
  }
}

// The same for any number of rows up to Rows.
template <int Rows, int Bands>
LIGHTKERN_TARGET void sum_rows(Size n_rows, const std::uint8_t* inputs, const std::int8_t* tiles, Size depth,
                               std::int32_t* out) {
  if constexpr (Rows > 1) {
    if (n_rows < Rows) return sum_rows<Rows - 1, Bands>(n_rows, inputs, tiles, depth, out);
  }
  sum_block<Rows, Bands>(inputs, tiles, depth, out);
}

// Turns one row's sums into n outputs, from number `first`.
LIGHTKERN_TARGET inline void write_outputs(const Product& product, Size row, Size first, Size n,
                                           const std::int32_t* sums, float* __restrict out) {
  const float input_scale = product.input_scales[row];
  const float* weight_scales = product.weight_scales + first;
  const std::int32_t* zero_sums = product.zero_sums + first;
  const float* bias = product.bias + first;
  LIGHTKERN_KEEP_LOOP
  for (Size index = 0; index < n; ++index) {
    const auto sum = static_cast<float>(sums[index] - zero_sums[index]);
    out[index] = sum * (input_scale * weight_scales[index]) + bias[index];
  }
}

// Every row against some bands, which stay in the first-level cache meanwhile.
template <int Rows, int Bands>
LIGHTKERN_TARGET void multiply_bands(const Product& product, Size first_output) {
  constexpr Size kWidth = Bands * kTileRows;
  const Size depth = product.depth, width = std::min(kWidth, product.n_outputs - first_output);
  alignas(kTileBytes) std::int32_t sums[Rows * kWidth];
  for (Size first_row = 0; first_row < product.n_rows; first_row += Rows) {
    const Size n_rows = std::min<Size>(Rows, product.n_rows - first_row);
    sum_rows<Rows, Bands>(n_rows, product.inputs + first_row * depth, product.tiles + first_output * depth,
                          depth, sums);
    for (Size row = first_row; row < first_row + n_rows; ++row) {
      const std::int32_t* of_row = sums + (row - first_row) * kWidth;
      float* out = product.out + row * product.out_stride + first_output;
      if (width == kWidth) {  // a constant count makes for straight code
        write_outputs(product, row, first_output, kWidth, of_row, out);
      } else {
        write_outputs(product, row, first_output, width, of_row, out);
      }
    }
  }
}

template <int Rows, int Bands>
LIGHTKERN_TARGET void multiply_in_blocks(const Product& product) {
  Size first = 0;
  for (; first + Bands * kTileRows <= padded_rows(product.n_outputs); first += Bands * kTileRows) {
    multiply_bands<Rows, Bands>(product, first);
  }
  for (; first < product.n_outputs; first += kTileRows) multiply_bands<Rows, 1>(product, first);
}

LIGHTKERN_TARGET inline void multiply(const Product& product) {
  if (product.n_rows == 1) {
    multiply_in_blocks<1, kBandsForOneRow>(product);
  } else {
    multiply_in_blocks<kRows, kBands>(product);
  }
}
