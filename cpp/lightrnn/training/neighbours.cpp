#include "lightrnn/training/neighbours.hpp"

#include <algorithm>

#include "common/cancellation.hpp"
#include "common/split_mix.hpp"

namespace lightkern::lightrnn {
namespace {

// An open-addressing hash table; a count of zero marks a free slot.
class PairCounter {
 public:
  void add(std::uint64_t pair, std::int64_t count) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t index = split_mix(pair, 0) & mask;
    while (slots_[index].count != 0 && slots_[index].pair != pair) index = (index + 1) & mask;
    n_used_ += slots_[index].count == 0 ? 1 : 0;
    slots_[index] = {pair, slots_[index].count + count};
    if (3 * n_used_ > 2 * slots_.size()) grow();
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      if (index % 65536 == 0) check_cancelled();
      if (slots_[index].count != 0) visit(slots_[index].pair, slots_[index].count);
    }
  }

 private:
  struct Slot {
    std::uint64_t pair = 0;
    std::int64_t count = 0;
  };

  void grow() {
    PairCounter larger;
    larger.slots_.resize(2 * slots_.size());
    for_each([&](std::uint64_t pair, std::int64_t count) { larger.add(pair, count); });
    *this = std::move(larger);
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1024);
  std::size_t n_used_ = 0;
};

}  // namespace

std::vector<PairCount> count_neighbours(const Text& text) {
  PairCounter counter;
  Word previous = kEndMark;
  for (Index token = 0; token < text.size; previous = text.words[token++]) {
    if (token % 65536 == 0) check_cancelled();
    require(text.words[token] >= 0, "the text holds a negative word index");
    counter.add(static_cast<std::uint64_t>(previous) << 32 | static_cast<std::uint64_t>(text.words[token]),
                1);
  }
  std::vector<PairCount> pairs;
  counter.for_each([&](std::uint64_t pair, std::int64_t count) {
    pairs.push_back(
        {static_cast<std::int64_t>(pair >> 32), static_cast<std::int64_t>(pair & 0xFFFFFFFFU), count});
  });
  return pairs;
}

}  // namespace lightkern::lightrnn
