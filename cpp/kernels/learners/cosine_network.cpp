#include "kernels/learners/cosine_network.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "common/unroll.hpp"
#include "kernels/features/feature_map.hpp"
#include "kernels/features/sincos.hpp"

namespace lightkern {
namespace {

constexpr Index kRunLength = NetworkBlock::kRows;
constexpr Index kCosinesAtOnce = 16;  // their angles are still in the L1 cache when the cosines are taken
constexpr Index kBlocksPerTask = 16;

// One value for each row of a block, in registers: eight of them with AVX2.
class RowValues {
 public:
  static constexpr Index kLanes = Eigen::internal::packet_traits<float>::size;

  EIGEN_ALWAYS_INLINE explicit RowValues(float value) {
    LIGHTKERN_UNROLL
    for (Index p = 0; p < kPackets; ++p) packets_[p] = Eigen::internal::pset1<Packet>(value);
  }

  EIGEN_ALWAYS_INLINE void store(float* run) const {
    LIGHTKERN_UNROLL
    for (Index p = 0; p < kPackets; ++p) Eigen::internal::pstoreu(run + p * kLanes, packets_[p]);
  }

  // this += factor · run
  EIGEN_ALWAYS_INLINE void add(float factor, const float* run) {
    const Packet factors = Eigen::internal::pset1<Packet>(factor);
    LIGHTKERN_UNROLL
    for (Index p = 0; p < kPackets; ++p)
      packets_[p] = Eigen::internal::pmadd(factors, at(run, p), packets_[p]);
  }

  // run += factor · this
  EIGEN_ALWAYS_INLINE void add_to(float factor, float* run) const {
    const Packet factors = Eigen::internal::pset1<Packet>(factor);
    LIGHTKERN_UNROLL
    for (Index p = 0; p < kPackets; ++p)
      Eigen::internal::pstoreu(run + p * kLanes, Eigen::internal::pmadd(factors, packets_[p], at(run, p)));
  }

  EIGEN_ALWAYS_INLINE void multiply(const float* run) {
    LIGHTKERN_UNROLL
    for (Index p = 0; p < kPackets; ++p) packets_[p] = Eigen::internal::pmul(packets_[p], at(run, p));
  }

  // Writes one register of partial sums of this · run. Summing across a register has a long latency, so it is
  // left to add_lane_sums, where many such sums overlap.
  EIGEN_ALWAYS_INLINE void partial_dot(const float* run, float* lanes) const {
    Packet even = Eigen::internal::pmul(packets_[0], at(run, 0)),
           odd = Eigen::internal::pmul(packets_[1], at(run, 1));
    LIGHTKERN_UNROLL
    for (Index p = 2; p < kPackets; p += 2) {
      even = Eigen::internal::pmadd(packets_[p], at(run, p), even);
      odd = Eigen::internal::pmadd(packets_[p + 1], at(run, p + 1), odd);
    }
    Eigen::internal::pstoreu(lanes, Eigen::internal::padd(even, odd));
  }

  static void add_lane_sums(const float* lanes, Index count, float* sums) {
    for (Index i = 0; i < count; ++i) sums[i] += Eigen::internal::predux(at(lanes, i));
  }

 private:
  using Packet = Eigen::internal::packet_traits<float>::type;
  static constexpr Index kPackets = kRunLength / kLanes;

  static EIGEN_ALWAYS_INLINE Packet at(const float* run, Index p) {
    return Eigen::internal::ploadu<Packet>(run + p * kLanes);
  }

  std::array<Packet, kPackets> packets_;
};

bool all_below(const NetworkShape::Indexes& indexes, Index bound) {
  return std::all_of(indexes.begin(), indexes.end(),
                     [&](Index index) { return 0 <= index && index < bound; });
}

// Calls use(block, begin, count) after the forward pass over each block of rows.
template <class Use>
void for_each_forward_block(const NetworkShape& shape, const float* parameters,
                            const ConstMatrixView<float>& positions, int n_threads, const Use& use) {
  constexpr Index kTaskRows = kRunLength * kBlocksPerTask;
  parallel_for(ceil_div(positions.rows(), kTaskRows), n_threads, [&](Index task, int /*worker*/) {
    NetworkBlock block(shape);
    const Index end = std::min(positions.rows(), (task + 1) * kTaskRows);
    for (Index begin = task * kTaskRows; begin < end; begin += kRunLength) {
      check_cancelled();
      const Index count = std::min(kRunLength, end - begin);
      block.load_range(positions, begin, count);
      block.forward(parameters);
      use(block, begin, count);
    }
  });
}

}  // namespace

NetworkShape::NetworkShape(Indexes column_sizes, Indexes coordinate_columns, Indexes term_starts,
                           Indexes term_coordinates, Index n_outputs)
    : column_sizes_(std::move(column_sizes)),
      coordinate_columns_(std::move(coordinate_columns)),
      term_starts_(std::move(term_starts)),
      term_coordinates_(std::move(term_coordinates)),
      table_starts_{0},
      n_outputs_(n_outputs) {
  require(n_outputs > 0, "a network needs an output");
  require(std::all_of(column_sizes_.begin(), column_sizes_.end(), [](Index size) { return size >= 2; }),
          "a table needs two entries or more");
  require(all_below(coordinate_columns_, n_columns()) && all_below(term_coordinates_, n_coordinates()),
          "the network reads a column or a coordinate that it does not have");
  require(!term_starts_.empty() && term_starts_.front() == 0 &&
              std::is_sorted(term_starts_.begin(), term_starts_.end()) &&
              term_starts_.back() == static_cast<Index>(term_coordinates_.size()),
          "the cosines' first terms do not fit the terms");
  for (const Index column : coordinate_columns_)
    table_starts_.push_back(table_starts_.back() + column_size(column));
}

NetworkBlock::NetworkBlock(const NetworkShape& shape)
    : shape_(shape),
      entries_(shape.n_columns(), kRows),
      fractions_(shape.n_columns(), kRows),
      ungated_(shape.n_coordinates(), kRows),
      features_(shape.n_features(), kRows),
      sines_(shape.n_cosines(), kRows),
      outputs_(shape.n_outputs(), kRows),
      coordinate_slopes_(shape.n_coordinates(), kRows) {
  features_.row(shape.n_features() - 1).setOnes();
}

void NetworkBlock::load(const ConstMatrixView<float>& positions, const Index* rows, Index count) {
  require(positions.cols() == shape_.n_columns(), "the positions' width differs from the network's");
  const Index n_columns = shape_.n_columns();
  float* fractions = fractions_.data();
  for (Index r = 0; r < kRows; ++r) {
    const float* row = positions.data() + rows[r < count ? r : r % count] * positions.outerStride();
    for (Index column = 0; column < n_columns; ++column) fractions[column * kRows + r] = row[column];
  }
  for (Index column = 0; column < n_columns; ++column) {
    // Clamped as integers, no position reads outside its table.
    const auto last_start = static_cast<std::int32_t>(shape_.column_size(column) - 2);
    entries_.row(column) = fractions_.row(column).cast<std::int32_t>().max(0).min(last_start);
    fractions_.row(column) -= entries_.row(column).cast<float>();
  }
}

void NetworkBlock::load_range(const ConstMatrixView<float>& positions, Index begin, Index count) {
  std::array<Index, kRows> rows{};
  std::iota(rows.begin(), rows.end(), begin);
  load(positions, rows.data(), count);
}

void NetworkBlock::look_up_coordinates(const float* parameters) {
  for (Index c = 0; c < shape_.n_coordinates(); ++c) {
    const float* table = parameters + shape_.table(c);
    const std::int32_t* entries = &entries_(shape_.column_of(c), 0);
    const float* fractions = &fractions_(shape_.column_of(c), 0);
    float* values = &ungated_(c, 0);
    for (Index r = 0; r < kRows; ++r) {
      const float low = table[entries[r]];
      values[r] = low + fractions[r] * (table[entries[r] + 1] - low);
    }
    features_.row(shape_.n_cosines() + c) = parameters[shape_.gates() + c] * ungated_.row(c);
  }
}

inline void NetworkBlock::compute_angles(const float* parameters, Index cosine, float* turns) const {
  const float* frequencies = parameters + shape_.frequencies();
  RowValues angles(parameters[shape_.phases() + cosine]);
  for (Index t = shape_.first_term(cosine), end = shape_.first_term(cosine + 1); t < end; ++t)
    angles.add(frequencies[t], coordinate(shape_.coordinate_of(t)));
  angles.store(turns);
}

void NetworkBlock::forward(const float* parameters, bool for_backward) {
  look_up_coordinates(parameters);
  for (Index first = 0; first < shape_.n_cosines(); first += kCosinesAtOnce) {
    const Index count = std::min(kCosinesAtOnce, shape_.n_cosines() - first);
    for (Index k = first; k < first + count; ++k) compute_angles(parameters, k, &features_(k, 0));
    float* turns = &features_(first, 0);
    if (for_backward) {
      sincos_turns(turns, turns, &sines_(first, 0), count * kRows, 1.0F);
    } else {
      cos_turns(turns, turns, count * kRows, 1.0F);
    }
  }
  for (Index output = 0; output < shape_.n_outputs(); ++output) {
    const float* amplitudes = parameters + shape_.amplitudes(output);
    RowValues sums(0);
    for (Index f = 0, end = shape_.n_features(); f < end; ++f) sums.add(amplitudes[f], &features_(f, 0));
    sums.store(&outputs_(output, 0));
  }
}

void NetworkBlock::backward(const float* parameters, const Runs& slopes, float* gradient) {
  const Index n_cosines = shape_.n_cosines(), n_features = shape_.n_features(),
              n_outputs = shape_.n_outputs();
  constexpr Index kLanes = RowValues::kLanes;
  const Index n_terms = shape_.first_term(n_cosines);
  lane_sums_.resize(kLanes * (n_terms + n_features));
  float* lanes = lane_sums_.data();
  for (Index output = 0; output < n_outputs; ++output) {
    RowValues slope(0);
    slope.add(1, &slopes(output, 0));
    const float* features = features_.data();
    for (Index f = 0; f < n_features; ++f) slope.partial_dot(features + f * kRows, lanes + f * kLanes);
    RowValues::add_lane_sums(lanes, n_features, gradient + shape_.amplitudes(output));
  }

  const float* amplitudes = parameters + shape_.amplitudes();
  const auto slope_by_feature = [&](Index f, float factor) {
    RowValues sum(0);
    for (Index output = 0; output < n_outputs; ++output)
      sum.add(factor * amplitudes[output * n_features + f], &slopes(output, 0));
    return sum;
  };
  for (Index c = 0; c < shape_.n_coordinates(); ++c)
    slope_by_feature(n_cosines + c, 1).store(&coordinate_slopes_(c, 0));

  const float *frequencies = parameters + shape_.frequencies(), *ones = &features_(n_features - 1, 0);
  const std::int32_t* term_coordinates = shape_.term_coordinates();
  const float* coordinates = coordinate(0);
  float* by_coordinate = coordinate_slopes_.data();
  for (Index k = 0; k < n_cosines; ++k) {
    RowValues by_angle = slope_by_feature(k, -static_cast<float>(kRadiansPerTurn));
    by_angle.multiply(&sines_(k, 0));
    by_angle.partial_dot(ones, lanes + (n_terms + k) * kLanes);
    for (Index t = shape_.first_term(k), end = shape_.first_term(k + 1); t < end; ++t) {
      const Index run = term_coordinates[t] * kRows;
      by_angle.partial_dot(coordinates + run, lanes + t * kLanes);
      by_angle.add_to(frequencies[t], by_coordinate + run);
    }
  }
  RowValues::add_lane_sums(lanes, n_terms + n_cosines, gradient + shape_.frequencies());  // and the phases
  backward_through_tables(parameters, gradient);
}

void NetworkBlock::backward_through_tables(const float* parameters, float* gradient) const {
  for (Index c = 0; c < shape_.n_coordinates(); ++c) {
    gradient[shape_.gates() + c] += (coordinate_slopes_.row(c) * ungated_.row(c)).sum();
    const Eigen::Array<float, 1, kRows> whole = parameters[shape_.gates() + c] * coordinate_slopes_.row(c);
    const Eigen::Array<float, 1, kRows> upper = whole * fractions_.row(shape_.column_of(c));
    const std::int32_t* entries = &entries_(shape_.column_of(c), 0);
    float* by_entry = gradient + shape_.table(c);
    for (Index r = 0; r < kRows; ++r) {
      by_entry[entries[r]] += whole[r] - upper[r];
      by_entry[entries[r] + 1] += upper[r];
    }
  }
}

void NetworkBlock::add_shuffle_effects(const float* parameters, const float* weights, double* effects) const {
  using Run = Eigen::Array<float, 1, kRows>;
  const Index n_cosines = shape_.n_cosines(), n_outputs = shape_.n_outputs();
  Runs moves(shape_.n_coordinates(), kRows), changes = Runs::Zero(shape_.n_columns() * n_outputs, kRows);
  const auto add_change = [&](Index column, Index feature, const Run& change) {
    for (Index output = 0; output < n_outputs; ++output)
      changes.row(column * n_outputs + output) += parameters[shape_.amplitudes(output) + feature] * change;
  };
  for (Index c = 0; c < shape_.n_coordinates(); ++c) {
    for (Index r = 0; r < kRows; ++r) moves(c, r) = coordinate(c)[(r + kRows - 1) % kRows] - coordinate(c)[r];
    add_change(shape_.column_of(c), n_cosines + c, moves.row(c));
  }
  Run angles, moved;
  for (Index k = 0; k < n_cosines; ++k) {
    compute_angles(parameters, k, angles.data());
    // A cosine's terms of one column are neighbours.
    for (Index t = shape_.first_term(k), end = shape_.first_term(k + 1); t < end;) {
      const Index column = shape_.column_of(shape_.coordinate_of(t));
      for (moved = angles; t < end && shape_.column_of(shape_.coordinate_of(t)) == column; ++t)
        moved += parameters[shape_.frequencies() + t] * moves.row(shape_.coordinate_of(t));
      cos_turns(moved.data(), moved.data(), kRows, 1.0F);
      add_change(column, k, moved - features_.row(k));
    }
  }
  for (Index i = 0; i < changes.rows(); ++i)
    effects[i / n_outputs] += (changes.row(i).square() * Run::Map(weights)).sum();
}

void network_outputs(const NetworkShape& shape, const float* parameters,
                     const ConstMatrixView<float>& positions, MatrixView<float> out, int n_threads) {
  require(out.rows() == positions.rows() && out.cols() == shape.n_outputs(),
          "the output has the wrong shape");
  const auto copy = [&](const NetworkBlock& block, Index begin, Index count) {
    out.middleRows(begin, count) = block.outputs().leftCols(count).transpose().matrix();
  };
  for_each_forward_block(shape, parameters, positions, n_threads, copy);
}

NetworkFeatureRows::NetworkFeatureRows(NetworkShape shape, Vector<float> parameters,
                                       const Eigen::Map<const Matrix<float>>& positions,
                                       NetworkShape::Indexes features)
    : FeatureRows<float>(positions.rows(), static_cast<Index>(features.size())),
      shape_(std::move(shape)),
      parameters_(std::move(parameters)),
      positions_(positions),
      features_(std::move(features)) {
  require(parameters_.size() == shape_.n_parameters(), "the parameters do not fit the network");
  require(all_below(features_, shape_.n_features()), "a chosen feature does not exist");
}

void NetworkFeatureRows::map_rows(Index begin, MatrixView<float> out) const {
  std::vector<Index> rows(out.rows());
  std::iota(rows.begin(), rows.end(), begin);
  map_chosen(rows.data(), out);
}

void NetworkFeatureRows::map_chosen(const Index* chosen, MatrixView<float> out) const {
  NetworkBlock block(shape_);
  for (Index begin = 0; begin < out.rows(); begin += kRunLength) {
    check_cancelled();
    const Index count = std::min(kRunLength, out.rows() - begin);
    block.load(positions_, chosen + begin, count);
    block.forward(parameters_.data());
    for (Index r = 0; r < count; ++r) {
      const float* values = &block.features()(0, r);
      float* row = &out(begin + r, 0);
      for (const Index feature : features_) *row++ = values[feature * kRunLength];
    }
  }
}

Vector<double> shuffle_effects(const NetworkShape& shape, const float* parameters,
                               const ConstMatrixView<float>& positions,
                               const Eigen::Ref<const Vector<float>>& weights) {
  require(weights.size() == positions.rows(), "each row needs a weight");
  Vector<double> effects = Vector<double>::Zero(shape.n_columns());
  const auto add = [&](const NetworkBlock& block, Index begin, Index count) {
    std::array<float, kRunLength> padded{};
    std::copy_n(weights.data() + begin, count, padded.begin());
    block.add_shuffle_effects(parameters, padded.data(), effects.data());
  };
  for_each_forward_block(shape, parameters, positions, 1, add);
  return effects;
}

}  // namespace lightkern
