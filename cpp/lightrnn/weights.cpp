#include "lightrnn/weights.hpp"

#include "common/parallel.hpp"

namespace lightkern::lightrnn {

template <class T>
Weights<T>::Weights(const Shape& shape, const T* values)
    : layout_(shape), values_(values), dropped_(2 * shape.n_layers) {
  for (const auto& layer : layout_.layers) linears_.push_back({layer.recurrent});
  for (const auto& layer : layout_.layers) linears_.push_back({layer.input});
  linears_.push_back({layout_.output_vectors.middle_rows(0, shape.n_rows)});
  linears_.push_back({layout_.output_vectors.middle_rows(shape.n_rows, shape.n_columns)});
  linears_.push_back({layout_.projection});
}

template <class T>
void Weights<T>::pack(Use use, const Dropout& dropout, int n_threads) {
  const Index n_directions = use == Use::training ? 2 : 1;
  parallel_for(static_cast<Index>(linears_.size()) * n_directions, n_threads, [&](Index task, int) {
    const Index index = task / n_directions;
    Linear<T>& linear = linears_[index];
    const auto pack_from = [&](const ConstMatrixView<T>& matrix) {
      task % n_directions == 0 ? linear.forward.pack_transposed(matrix) : linear.backward.pack(matrix);
    };
    if (index < shape().n_layers && dropout.rates.recurrent > 0) {
      dropped_[task] = linear.block.of(values_);
      dropout.recurrent(index).template apply<T>(dropped_[task]);
      pack_from(dropped_[task]);
    } else {
      pack_from(linear.block.of(values_));
    }
    if constexpr (std::is_same_v<T, float>) {
      // Input products are looked up, or added to a bias, so they never take the narrow path.
      const bool is_input = index / shape().n_layers == 1;
      if (use == Use::scoring && !is_input)
        linear.narrow = {linear.block.of(values_), linear.forward.block_depth()};
    }
  });
}

template class Weights<float>;
template class Weights<double>;

}  // namespace lightkern::lightrnn
