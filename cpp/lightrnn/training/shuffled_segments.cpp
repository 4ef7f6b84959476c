#include "lightrnn/training/shuffled_segments.hpp"

#include <algorithm>
#include <numeric>

#include "common/split_mix.hpp"

namespace lightkern::lightrnn {

ShuffledSegments::ShuffledSegments(const Text& text, Index length, std::uint64_t seed)
    : text_(text), length_(length), seed_(seed) {
  require(text.size > 0 && length > 0, "training needs a text, and segments of at least one word");
  order_.resize(ceil_div(text.size, length) + 1);
}

Index ShuffledSegments::boundary(Index index) const {
  const Index first = index * length_ - shift_;
  if (first <= 0 || first >= text_.size) return std::clamp<Index>(first, 0, text_.size);
  const Word* last = text_.words + std::min(first + length_, text_.size);
  const Word* mark = std::find(text_.words + first - 1, last, kEndMark);
  return mark == last ? first : mark + 1 - text_.words;
}

void ShuffledSegments::shuffle(std::int64_t pass) {
  pass_ = pass;
  const std::uint64_t seed = split_mix(seed_, pass);
  shift_ = static_cast<Index>(split_mix(seed, 0) % length_);
  std::iota(order_.begin(), order_.end(), 0);
  for (std::size_t last = order_.size() - 1; last > 0; --last) {
    std::swap(order_[last], order_[split_mix(seed, last) % (last + 1)]);
  }
}

Segment ShuffledSegments::next(std::int64_t& n_dealt) {
  const auto count = static_cast<Index>(order_.size());
  for (;;) {
    if (n_dealt / count != pass_) shuffle(n_dealt / count);
    const Index index = order_[n_dealt++ % count];
    const Index begin = boundary(index), end = boundary(index + 1);
    if (begin < end) return {begin, end, begin};
  }
}

}  // namespace lightkern::lightrnn
