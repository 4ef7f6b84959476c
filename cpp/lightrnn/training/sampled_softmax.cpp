#include "lightrnn/training/sampled_softmax.hpp"

#include <algorithm>
#include <cmath>

#include "common/split_mix.hpp"
#include "lightrnn/training/cross_entropy.hpp"

namespace lightkern::lightrnn {
namespace {

// A bias is about the log of its class's frequency. A rare class is likely in some contexts, so the chances
// are flatter than the frequencies.
constexpr double kFrequencyPower = 0.75;
constexpr double kEvenOdds = 0.1;  // added to all, as a share of the mean, so that no correction is huge

// Chances in proportion to `odds`, but at most 1, whose sum is within one of `total`.
Eigen::ArrayXd chances_of(const Eigen::ArrayXd& odds, Index total) {
  if (total >= odds.size()) return Eigen::ArrayXd::Ones(odds.size());
  const auto wanted = static_cast<double>(total);
  Eigen::ArrayXd chances = (odds * (wanted / odds.sum())).min(1.0);
  while (chances.sum() <= wanted - 1) {
    const auto n_certain = static_cast<double>((chances == 1.0).count());
    chances = (chances * ((wanted - n_certain) / (chances.sum() - n_certain))).min(1.0);
  }
  return chances;
}

// From 0 up to 1.
double uniform(std::uint64_t bits) { return static_cast<double>(bits >> 11U) * 0x1p-53; }

template <class T>
void add_scaled(T* sums, T scale, const T* values, Index n) {
  for (Index index = 0; index < n; ++index) sums[index] += scale * values[index];
}

// By packs, so that a resumed run, whose weights lie elsewhere in memory, rounds alike.
template <class T>
T dot(const T* first, const T* second, Index n) {
  Pack<T> sums = Pack<T>::Zero();
  for_each_pack<T>(n, [&](auto pack) { sums += pack.load(first) * pack.load(second); });
  return sums.sum();
}

}  // namespace

template <class T>
SampledSoftmax<T>::SampledSoftmax(const Weights<T>& weights, const WordTable& table, Index n_sampled)
    : weights_(weights), table_(table), n_sampled_(n_sampled), empty_columns_(weights.shape().n_rows) {
  const Shape& shape = weights.shape();
  for (Index row = shape.n_dedicated; row < shape.n_rows; ++row) {
    const Word* words = table.words_in(row);
    for (std::int32_t column = 0; column < shape.n_columns; ++column) {
      if (words[column] == kEmpty) empty_columns_[row].push_back(column);
    }
  }
}

template <class T>
void SampledSoftmax<T>::begin(Predicts kind) {
  const Shape& shape = weights_.shape();
  const bool of_rows = kind == Predicts::row;
  const Index first = of_rows ? 0 : shape.n_rows, n_classes = of_rows ? shape.n_rows : shape.n_columns;
  kind_ = kind;
  vectors_ = weights_.layout().output_vectors.middle_rows(first, n_classes);
  biases_ = weights_.layout().output_bias.middle_rows(first, n_classes);

  const Eigen::ArrayXd biases =
      Vector<T>::Map(weights_.values() + biases_.offset, n_classes).template cast<double>();
  const Eigen::ArrayXd odds = (kFrequencyPower * (biases - biases.maxCoeff())).exp();
  chances_ = chances_of(odds + kEvenOdds * odds.mean(), n_sampled_);
  if (!of_rows) return;
  for (const Symbol row : table_.empty_rows()) chances_[row] = 0;
}

template <class T>
double SampledSoftmax<T>::train(const Chunk& chunk, std::uint64_t seed, const ConstMatrixView<T>& features,
                                MatrixView<T> d_features, T* gradient) {
  draw(seed);
  MatrixView<T> logits = forward(chunk, features);
  const double loss = take_losses(chunk, logits, gradient);
  backward(chunk, features, logits, d_features, gradient);
  return loss;
}

template <class T>
T SampledSoftmax<T>::corrected_bias(Index of_class) const {
  return weights_.values()[biases_.offset + of_class] - std::log(static_cast<T>(chances_[of_class]));
}

template <class T>
void SampledSoftmax<T>::draw(std::uint64_t seed) {
  sample_.clear();
  sampled_biases_.clear();
  slot_of_class_.assign(chances_.size(), kNotSampled);
  for (Index of_class = 0; of_class < chances_.size(); ++of_class) {
    if (uniform(split_mix(seed, of_class)) >= chances_[of_class]) continue;
    slot_of_class_[of_class] = sample_size();
    sample_.push_back(of_class);
    sampled_biases_.push_back(corrected_bias(of_class));
  }
  const auto vectors = vectors_.of(weights_.values());
  first_rows(sampled_vectors_, sample_size(), vectors.cols());
  for (Index slot = 0; slot < sample_size(); ++slot) sampled_vectors_.row(slot) = vectors.row(sample_[slot]);
}

template <class T>
MatrixView<T> SampledSoftmax<T>::forward(const Chunk& chunk, const ConstMatrixView<T>& features) {
  const Index size = sample_size(), stride = spread_stride<T>(size + 1);
  logits_.resize(std::max<std::size_t>(logits_.size(), chunk.size() * stride));
  MatrixView<T> logits = Matrix<T>::Map(logits_.data(), chunk.size(), stride).leftCols(size + 1);
  packed_.pack_transposed(sampled_vectors_.topRows(size));
  multiply(features, packed_, logits.leftCols(size));

  const auto vectors = vectors_.of(weights_.values());
  for (Index index = 0; index < chunk.size(); ++index) {
    const Index target = chunk.targets[index];
    T* of_position = &logits(index, 0);
    add_to(of_position, sampled_biases_.data(), size);
    of_position[size] =
        dot(features.row(index).data(), vectors.row(target).data(), vectors.cols()) + corrected_bias(target);
    if (kind_ == Predicts::column) apply_sampled_cells(chunk.inputs[index], target, of_position);
    if (slot_of_class_[target] != kNotSampled) of_position[slot_of_class_[target]] = kMasked;
  }
  return logits;
}

template <class T>
void SampledSoftmax<T>::apply_sampled_cells(Symbol row, Index target, T* logits) const {
  for (const std::int32_t column : empty_columns_[row]) {
    if (slot_of_class_[column] != kNotSampled) logits[slot_of_class_[column]] = kMasked;
  }
  if (!weights_.shape().word_bias) return;
  const T* word_bias = weights_.values() + weights_.layout().word_bias.offset;
  const Word* words = table_.words_in(row);
  for (Index slot = 0; slot < sample_size(); ++slot) {
    if (const Word word = words[sample_[slot]]; word != kEmpty) logits[slot] += word_bias[word];
  }
  logits[sample_size()] += word_bias[words[target]];
}

template <class T>
double SampledSoftmax<T>::take_losses(const Chunk& chunk, MatrixView<T> logits, T* gradient) {
  const Index size = sample_size();
  const bool has_word_bias = kind_ == Predicts::column && weights_.shape().word_bias;
  T* d_biases = gradient + biases_.offset;
  d_sampled_biases_.assign(size + 1, 0);
  double loss = 0;
  for (Index index = 0; index < chunk.size(); ++index) {
    const Index target = chunk.targets[index];
    const double sampled_loss = cross_entropy(&logits(index, 0), size + 1, size, d_sampled_biases_.data());
    // Without the target's own correction, this estimates the odds against it among all classes.
    const double odds_against = std::expm1(std::max(sampled_loss, 0.0)) / chances_[target];
    loss += std::log1p(odds_against);
    d_biases[target] += logits(index, size);
    if (has_word_bias) add_word_bias_gradient(chunk.inputs[index], target, &logits(index, 0), gradient);
  }
  for (Index slot = 0; slot < size; ++slot) d_biases[sample_[slot]] += d_sampled_biases_[slot];
  return loss;
}

template <class T>
void SampledSoftmax<T>::add_word_bias_gradient(Symbol row, Index target, const T* d_logits,
                                               T* gradient) const {
  T* d_word_bias = gradient + weights_.layout().word_bias.offset;
  const Word* words = table_.words_in(row);
  for (Index slot = 0; slot < sample_size(); ++slot) {
    if (const Word word = words[sample_[slot]]; word != kEmpty) d_word_bias[word] += d_logits[slot];
  }
  d_word_bias[words[target]] += d_logits[sample_size()];
}

template <class T>
void SampledSoftmax<T>::backward(const Chunk& chunk, const ConstMatrixView<T>& features,
                                 const ConstMatrixView<T>& d_logits, MatrixView<T> d_features, T* gradient) {
  const Index size = sample_size(), width = features.cols();
  packed_.pack(sampled_vectors_.topRows(size));
  multiply(d_logits.leftCols(size), packed_, d_features);
  packed_.pack(features);
  multiply_transposed(d_logits.leftCols(size), packed_, first_rows(d_sampled_vectors_, size, width));

  const auto vectors = vectors_.of(weights_.values());
  auto d_vectors = vectors_.of(gradient);
  for (Index slot = 0; slot < size; ++slot) {
    add_to(&d_vectors(sample_[slot], 0), &d_sampled_vectors_(slot, 0), width);
  }
  for (Index index = 0; index < chunk.size(); ++index) {
    const Index target = chunk.targets[index];
    const T slope = d_logits(index, size);
    add_scaled(&d_features(index, 0), slope, vectors.row(target).data(), width);
    add_scaled(&d_vectors(target, 0), slope, features.row(index).data(), width);
  }
}

template class SampledSoftmax<float>;
template class SampledSoftmax<double>;

}  // namespace lightkern::lightrnn
