#include "lightrnn/training/gradient.hpp"

#include <algorithm>

#include "common/packs.hpp"

namespace lightkern::lightrnn {

template <class T>
double GradientPass<T>::run(const Batch& batch, const Dropout& dropout, MatrixView<T> states, T* gradient) {
  const FlushDenormals flush;
  const MatrixView<T> hidden = lstm_.forward(batch, dropout, states);
  MatrixView<T> d_hidden = first_rows(d_hidden_, hidden.rows(), hidden.cols());
  const double loss = softmaxes_.train(batch, hidden, d_hidden, dropout.softmax_seed(), gradient);
  lstm_.backward(batch, dropout, d_hidden, gradient);
  return loss;
}

template <class T>
double line_gradients(const Shape& shape, const T* values, const WordTable& table, const Text& text,
                      T* gradient) {
  constexpr Index kWordsInBatch = 1024;
  Weights<T> weights(shape, values);
  weights.pack({}, 1);
  GradientPass<T> pass(weights, table);
  std::vector<Segment> lines = split_lines(text);
  std::sort(lines.begin(), lines.end(), [](const Segment& first, const Segment& second) {
    return std::pair(first.length(), first.begin) > std::pair(second.length(), second.begin);
  });

  double loss = 0;
  Batch batch;
  const Segment* const last = lines.data() + lines.size();
  for (const Segment* first = lines.data(); first != last; first += batch.n_lanes) {
    const Index n_lanes = std::clamp<Index>(kWordsInBatch / first->length(), 1, last - first);
    std::vector<Lane> lanes(n_lanes);
    Matrix<T> states = Matrix<T>::Zero(n_lanes, shape.state_size());
    batch.fill(text, table, lanes.data(), n_lanes, 2 * first->length(),
               listed_segments(first, first + n_lanes));
    loss += pass.run(batch, {}, states, gradient);
  }
  return loss;
}

template class GradientPass<float>;
template class GradientPass<double>;
template double line_gradients(const Shape&, const float*, const WordTable&, const Text&, float*);
template double line_gradients(const Shape&, const double*, const WordTable&, const Text&, double*);

}  // namespace lightkern::lightrnn
