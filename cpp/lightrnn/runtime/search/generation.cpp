#include "lightrnn/runtime/search/generation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "lightrnn/runtime/search/word_search.hpp"

namespace lightkern::lightrnn {
namespace {

// Even a billion words, each e^-60 times as likely as the best, add nothing to a double.
constexpr double kNegligible = 60;

// An index, in proportion to exp(log_weight(index)). The standard distributions differ between
// libraries, so this one is spelled out.
template <class LogWeight>
Index draw(Index count, const LogWeight& log_weight, std::mt19937_64& random) {
  std::vector<double> sums(count);
  double sum = 0;
  for (Index index = 0; index < count; ++index) sums[index] = sum += std::exp(double{log_weight(index)});
  const double uniform = std::ldexp(static_cast<double>((random() >> 11) + 1), -53);  // in (0, 1]
  return std::lower_bound(sums.begin(), sums.end(), uniform * sum) - sums.begin();
}

// Exact only at temperature 1, as tempering does not factor over the two softmaxes.
Word draw_row_then_column(const Predictor& predictor, const Forecast& forecast, std::mt19937_64& random) {
  const WordTable& table = predictor.model().table();
  const Matrix<float>& of_row = forecast.row_log_probs;
  const auto row = static_cast<Symbol>(draw(of_row.size(), of_row, random));
  if (!table.expects_column(row)) return table.word_at(row, 0);
  const Matrix<float> of_column = predictor.column_log_probs(forecast, &row, 1);
  return table.word_at(row, draw(of_column.size(), of_column, random));
}

Word draw_word(const Predictor& predictor, WordSearch& search, const Candidates& allowed, double temperature,
               std::mt19937_64& random) {
  if (temperature == 0) return search.top_words(1, allowed).front().word;
  if (temperature == 1) {
    // Redrawing a banned word from the others, below, keeps their proportions.
    const Word word = draw_row_then_column(predictor, search.forecast(), random);
    if (allowed.has(word)) return word;
  }
  std::vector<ScoredWord> candidates;
  double best = -std::numeric_limits<double>::infinity();
  search.visit(allowed, [&](ScoredWord found) {
    candidates.push_back(found);
    best = std::max(best, found.log_prob);
    return best - kNegligible * temperature;
  });
  const auto tempered = [&](Index index) { return (candidates[index].log_prob - best) / temperature; };
  return candidates[draw(static_cast<Index>(candidates.size()), tempered, random)].word;
}

}  // namespace

std::vector<Word> sample_words(const Predictor& predictor, State state, const Sampling& sampling) {
  require(sampling.temperature >= 0 && std::isfinite(sampling.temperature), "temperature must be 0 or more");
  Candidates allowed = Candidates::all(predictor.model());
  if (sampling.skip_unknown) allowed.remove(kUnknownWord);
  std::mt19937_64 random(sampling.seed);
  std::vector<Word> words;
  while (static_cast<Index>(words.size()) < sampling.max_words) {
    WordSearch search(predictor, state);
    const Word word = draw_word(predictor, search, allowed, sampling.temperature, random);
    if (word == kEndMark) break;
    words.push_back(word);
    state = predictor.score(search.forecast(), word).second;
  }
  return words;
}

std::string generate(const LanguageModel& model, State state, const Sampling& sampling) {
  std::string line;
  std::string_view separator;
  for (const Word word : sample_words(Predictor(*model.network), std::move(state), sampling)) {
    line.append(separator).append(model.vocabulary->spelling(word));
    separator = model.tokenizer.separator();
  }
  return line;
}

}  // namespace lightkern::lightrnn
