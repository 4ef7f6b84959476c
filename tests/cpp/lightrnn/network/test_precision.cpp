#include <doctest/doctest.h>

#include <cmath>
#include <list>
#include <numeric>

#include "lightrnn/fixtures.hpp"
#include "lightrnn/network/evaluation.hpp"
#include "lightrnn/network/int8/tiles.hpp"
#include "lightrnn/training/gradient.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

namespace {

Vector<double> running_losses(const Model& model, const std::vector<Word>& words) {
  Vector<double> losses(words.size());
  word_losses(model, text_of(words), Context::running, 1, losses.data());
  return losses;
}

// A float model's weights, as an int8 file would hold them.
StoredWeights stored_in_int8(const Model& model, bool is_tiled) {
  const auto matrices = std::make_shared<std::list<RoundedMatrix>>();
  StoredWeights stored{model.stored_weights().blocks, matrices};
  const Layout layout(model.shape());
  StoredBlock* next = stored.blocks.data();
  for (const auto& [name, block] : layout.named_blocks()) {
    StoredBlock& kept = *next++;
    if (block.offset >= layout.first_bias) continue;
    RoundedMatrix& rounded = matrices->emplace_back(round_to_int8(kept.values, block.rows, block.cols));
    if (is_tiled) {
      std::vector<std::int8_t> tiles(int8::tiled_size(block.rows, block.cols),
                                     99);  // padding may hold anything
      for (Index index = 0; index < block.size(); ++index) {
        tiles[int8::tiled_offset(index / block.cols, index % block.cols, block.cols)] =
            rounded.integers[index];
      }
      rounded.integers = tiles;
    }
    kept = {nullptr, rounded.integers.data(), rounded.scales.data(), is_tiled};
  }
  return stored;
}

}  // namespace

TEST_CASE("losses in int8 are near those in float32, and the same however the weights are stored") {
  const std::vector<Word> words = random_words(500);
  for (const bool with_additions : {false, true}) {
    const Shape shape = small_shape(with_additions);
    const Model floats(shape, random_weights<float>(shape), small_cells(shape));
    const Vector<double> rounded =
        running_losses({shape, floats.stored_weights(), floats.table(), Precision::int8}, words);
    const double worst = (rounded - running_losses(floats, words)).cwiseAbs().maxCoeff();
    CHECK((0 < worst && worst < 0.03));
    for (const bool is_tiled : {false, true}) {
      const StoredWeights stored = stored_in_int8(floats, is_tiled);
      CHECK(running_losses({shape, stored, floats.table(), Precision::int8}, words) == rounded);
      const Model restored(shape, stored, floats.table(), Precision::float32);
      const Model from_floats(shape, restored.float_weights(), small_cells(shape));
      CHECK(running_losses(restored, words) == running_losses(from_floats, words));
      CHECK((running_losses(restored, words) - rounded).cwiseAbs().maxCoeff() < 0.03);
    }
  }
}

TEST_CASE("a state moves on alike alone, among others, and with shared gates") {
  const Shape shape = small_shape(true);
  for (const Precision precision : {Precision::float32, Precision::int8}) {
    const Model model(shape, random_weights<float>(shape), small_cells(shape), precision);
    const std::vector<Symbol> symbols{0, 2, 9, 4, 4, 1, 7, 5};
    const Matrix<float> before = Matrix<float>::Random(8, model.state_size());
    Matrix<float> together = before;
    model.advance(symbols.data(), together);
    for (Index row = 0; row < before.rows(); ++row) {
      Matrix<float> alone = before.row(row), sharing = alone;
      const Matrix<float> gates = model.recurrent_gates(alone);
      model.advance(&symbols[row], alone);
      model.advance(&symbols[row], sharing, &gates);
      CHECK(alone == together.row(row));
      CHECK(sharing == alone);
    }
  }
}

TEST_CASE("rounding to int8 errs by half a unit at most, and changes nothing the second time") {
  const Matrix<float> weights = Matrix<float>::Random(200, 9);
  const RoundedMatrix once = round_to_int8(weights.data(), 200, 9);
  const Matrix<float> restored =
      StoredMatrix{{nullptr, once.integers.data(), once.scales.data()}, 200, 9}.to_floats();
  CHECK((restored - weights).cwiseAbs().maxCoeff() <= 0.5 / 126);
  const RoundedMatrix twice = round_to_int8(restored.data(), 200, 9);
  CHECK(twice.integers == once.integers);
  CHECK(twice.scales == once.scales);
}

TEST_CASE("a small file cannot ask for a large model") {
  // Short vectors for many rows: the gates of every symbol would be 800 times the weights.
  const Shape shape{200'000, 200'000, 1700, 200'000, 1, 256, 1, true, false};
  const auto n_weights = static_cast<std::uint64_t>(Layout(shape).size);
  CHECK(model_bytes(shape, Precision::float32) < 20 * n_weights);
  CHECK(model_bytes(shape, Precision::int8) < 20 * n_weights);
  CHECK(shape_fault({1'000'000'000, 1'000'000, 1'000'000, 0, 1, 1}) != nullptr);
}

TEST_CASE("a model without a table of gates scores as the training pass does") {
  constexpr Index kWords = 2000;
  const Shape shape{kWords, kWords, 1, kWords, 1, 16, 1, true, false};
  Matrix<Word> cells(kWords, 1);
  std::iota(cells.data(), cells.data() + kWords, 0);
  const std::vector<float> weights = random_weights<float>(shape);
  const Model model(shape, weights, cells);
  const std::vector<Word> line{5, 1999, 7, kEndMark};
  std::vector<float> gradient(weights.size());
  const double loss = line_gradients(shape, weights.data(), model.table(), text_of(line), gradient.data());
  CHECK(running_losses(model, line).sum() == doctest::Approx(loss));
}
