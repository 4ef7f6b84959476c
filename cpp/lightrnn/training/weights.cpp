#include "lightrnn/training/weights.hpp"

#include "common/parallel.hpp"

namespace lightkern::lightrnn {

template <class T>
Weights<T>::Weights(const Shape& shape, const T* values, bool packs_output_vectors)
    : layout_(shape), values_(values), dropped_(2 * shape.n_layers) {
  for (const auto& layer : layout_.layers) linears_.push_back({layer.recurrent});
  for (const auto& layer : layout_.layers) linears_.push_back({layer.input});
  const Block& outputs = layout_.output_vectors;
  linears_.push_back({packs_output_vectors ? outputs.middle_rows(0, shape.n_rows) : Block{}});
  linears_.push_back({packs_output_vectors ? outputs.middle_rows(shape.n_rows, shape.n_columns) : Block{}});
  linears_.push_back({layout_.projection});
}

template <class T>
void Weights<T>::pack(const Dropout& dropout, int n_threads) {
  // Each matrix is two tasks, one for each direction.
  parallel_for(2 * static_cast<Index>(linears_.size()), n_threads, [&](Index task, int) {
    const Index index = task / 2;
    const bool is_forward = task % 2 == 0, is_recurrent = index < shape().n_layers;
    Linear<T>& linear = linears_[index];
    const auto pack_from = [&](const ConstMatrixView<T>& matrix) {
      if (is_forward) {
        linear.forward.pack_transposed(matrix);
      } else {
        linear.backward.pack(matrix);
      }
    };
    if (is_recurrent && dropout.rates.recurrent > 0) {
      dropped_[task] = linear.block.of(values_);
      dropout.recurrent(index).template apply<T>(dropped_[task]);
      pack_from(dropped_[task]);
    } else {
      pack_from(linear.block.of(values_));
    }
  });
}

template class Weights<float>;
template class Weights<double>;

}  // namespace lightkern::lightrnn
