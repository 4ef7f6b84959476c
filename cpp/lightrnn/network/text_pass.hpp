#pragma once

#include <vector>

#include "lightrnn/network/batch.hpp"
#include "lightrnn/network/model.hpp"

namespace lightkern::lightrnn {

// Long pieces of a text, each of which first reads the `warm_up` words before it.
std::vector<Segment> split_pieces(const Text& text, Index length, Index warm_up);

// Among how many threads these segments are worth sharing.
Index count_shares(const Text& text, const std::vector<Segment>& segments, int n_threads);

// The forward pass over one thread's share of a text's segments, a batch at a time.
class TextPass {
 public:
  TextPass(const Model& model, const Text& text, const std::vector<Segment>& segments, Index share,
           Index n_shares);

  // Reads the next batch. Returns false once there is none.
  bool read_batch();
  const Batch& batch() const { return batch_; }
  // The top layer's output at each of that batch's positions, N × H.
  ConstMatrixView<float> hidden() const { return outputs_.topRows(batch_.size()); }

 private:
  // Reads `count` positions, which are whole steps, and replaces the lower layer's outputs by its own.
  void run_layer(Index layer, Index first, Index count);

  const Model& model_;
  Text text_;
  std::vector<Segment> segments_;
  SegmentSource source_;
  std::vector<Lane> lanes_;
  Batch batch_;
  std::vector<Symbol> symbols_;
  Matrix<float> states_, outputs_, from_input_, from_state_;
};

}  // namespace lightkern::lightrnn
